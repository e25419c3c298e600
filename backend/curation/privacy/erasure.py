"""Erasing a data subject. Files are deleted before their rows, so that a second attempt finds whatever remains."""

from dataclasses import replace
from uuid import UUID

from django.contrib.auth.models import User
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import Q, QuerySet

from backend.campaigns.audit import record_audit_entry
from backend.campaigns.models import Campaign, Member, Usage
from backend.campaigns.services import mark_tokens_erased, remove_member
from backend.core import storage
from backend.curation.imports.uploads import delete_uploads
from backend.curation.privacy import redaction
from backend.curation.privacy.ownership import DataSubject, PersonalData, get_personal_data
from backend.jobs.models import Job
from backend.jobs.registry import JobName
from backend.jobs.services import enqueue_job
from backend.learning.scheduling import request_training
from backend.maps import rollups
from backend.observations import files
from backend.observations.models import Observation, ObservationFile, Place, PlaceTombstone, Source, Tombstone
from backend.spectra.sample_analyses import refresh_analyses

BATCH_SIZE = 200
# The values of the job argument `table`.
MEMBER_TABLE = "member"
PLACE_TABLE = "place"


@transaction.atomic
def request_erasure(subject: DataSubject, author: User | None) -> Job:
    """Queue the erasure of `subject`. A member loses access immediately."""
    table = PLACE_TABLE
    if isinstance(subject, Member):
        table = MEMBER_TABLE
        remove_member(subject)
        mark_tokens_erased(subject)
    record_audit_entry(subject.campaign_id, author, f"{table} {subject.pk}", "Erasure requested.")
    return enqueue_job(
        JobName.ERASE_PERSONAL_DATA,
        f"erase {table} {subject.pk}",
        campaign_id=subject.campaign_id,
        table=table,
        pk=subject.pk,
    )


def run_erasure_job(job: Job, campaign_id: int, table: str, pk: int) -> str:
    """Erase the data of the member or place `pk`. Every step is idempotent."""
    model = Member if table == MEMBER_TABLE else Place
    subject: DataSubject | None = model.objects.filter(pk=pk).first()
    if subject is None:
        return "It was erased already."
    data = get_personal_data(subject)
    observation_count = data.observations.count()
    labelled_kinds = set(data.observations.filter(label__isnull=False).values_list("kind", flat=True))
    while uuids_by_id := dict(data.observations.values_list("pk", "uuid")[:BATCH_SIZE]):
        _erase_observations(data.campaign, uuids_by_id)
        job.report_progress(1 - data.observations.count() / (observation_count or 1), "Erasing")
    files.delete_orphaned_directories()
    import_count = _delete_retained_uploads(data.campaign)
    _erase_records(subject, data)
    rollups.merge_count_deltas()  # unmerged deltas hold the erased positions
    for kind in labelled_kinds:
        request_training(data.campaign, kind, only_if_changed=True)
    message = f"Erased, with {observation_count} observations."
    return f"{message} Failed imports deleted: {import_count}." if import_count else message


def _erase_observations(campaign: Campaign, uuids_by_id: dict[int, UUID]) -> None:
    """Replace observations by tombstones, which are committed first so that a concurrent resend is rejected."""
    tombstones = [Tombstone(uuid, campaign.pk) for uuid in uuids_by_id.values()]
    Tombstone.objects.bulk_create(tombstones, ignore_conflicts=True)
    with transaction.atomic():
        observations = Observation.objects.filter(pk__in=uuids_by_id)
        for uuid in list(observations.select_for_update().order_by("pk").values_list("uuid", flat=True)):
            storage.delete_directory(files.get_directory(uuid))
        file_names = ObservationFile.objects.filter(observation__in=uuids_by_id).values_list("name", flat=True)
        redaction.redact_import_reports(campaign.pk, set(file_names))
        redaction.delete_bulk_jobs(campaign.pk, uuids_by_id)
        observations.delete()
        # Stamp the tombstones with this transaction, so that the change feed reports the deletion.
        Tombstone.objects.filter(uuid__in=uuids_by_id.values()).update(
            change_xid=Tombstone._meta.get_field("change_xid").db_default
        )


def _delete_retained_uploads(campaign: Campaign) -> int:
    """Delete the failed imports and previewed uploads, which may hold anyone's data. Return the import count."""
    imports = Job.objects.filter(name=JobName.IMPORT_UPLOAD, arguments__campaign_id=campaign.pk)
    active_paths = {job.arguments["path"] for job in imports.exclude(status__in=redaction.FINISHED_STATUSES)}
    failed_imports = list(imports.filter(status=Job.Status.FAILED))
    for job in failed_imports:
        if job.arguments["path"] not in active_paths:
            default_storage.delete(job.arguments["path"])
        job.delete()
    delete_uploads(campaign.uploads.all())
    storage.delete_directory(f"lab-sheets/{campaign.pk}")  # where release 290d3ee kept its previews
    return len(failed_imports)


@transaction.atomic
def _erase_records(subject: DataSubject, data: PersonalData) -> None:
    """Erase all but the observations. A sample or place that others use is kept, without this person's position."""
    unused_data = replace(data, recorded_samples=data.recorded_samples.filter(observations=None))
    redaction.redact_logs(data.campaign.pk, [*data.places, *data.samples, *data.lab_results.select_related("property")])
    _erase_place_copies(subject, data.places)
    erased_keys = set(unused_data.lab_results.values_list("key", flat=True))
    unused_data.lab_results.delete()
    refresh_analyses(data.campaign.pk, erased_keys)
    unused_data.recorded_samples.exclude(_build_foreign_sample_filter(subject)).delete()
    if isinstance(subject, Member):
        located_samples = data.samples.filter(located_by=subject.user_id)
        _clear_inherited_positions(Observation.objects.filter(sample__in=located_samples))
        located_samples.update(position=None, located_by=None)
        data.recorded_samples.update(recorded_by=None, awaits_confirmation=False)
        _erase_member(subject)
    _erase_places(data.places)


def _build_foreign_sample_filter(subject: DataSubject) -> Q:
    """Match the samples that a member named after their results arrived, and that someone else had located."""
    if not isinstance(subject, Member):
        return Q(pk__in=[])
    has_foreign_position = Q(position__isnull=False) & ~Q(located_by=subject.user_id)
    has_foreign_place = Q(place__isnull=False) & ~Q(place__created_by=subject.user_id)
    return Q(awaits_confirmation=True) & (has_foreign_position | has_foreign_place)


def _erase_place_copies(subject: DataSubject, originals: QuerySet[Place]) -> None:
    """Erase the copies in later seasons, except where this person has taken part in that season too."""
    is_copy = Q(ancestor_ids__overlap=list(originals.values_list("pk", flat=True)))
    if isinstance(subject, Member):
        is_copy |= Q(created_by=subject.user_id, ancestor_ids__len__gt=0)  # the original may have been deleted
    copies = Place.objects.filter(is_copy, consented_at=None).exclude(campaign=subject.campaign_id)
    if isinstance(subject, Member):
        copies = copies.exclude(observations__sender=subject.user_id).exclude(samples__recorded_by=subject.user_id)
    for campaign_id in set(copies.values_list("campaign", flat=True)):
        redaction.redact_logs(campaign_id, copies.filter(campaign=campaign_id))
    _erase_places(copies)


def _erase_places(places: QuerySet[Place]) -> None:
    """Delete those of `places` that are unused, and clear the position and creator of the others."""
    unused_places = places.filter(observations=None, samples=None)
    keys = unused_places.exclude(uuid=None).values("campaign_id", "uuid")
    PlaceTombstone.objects.bulk_create([PlaceTombstone(**key) for key in keys], ignore_conflicts=True)
    unused_places.delete()
    _clear_inherited_positions(Observation.objects.filter(sample__place__in=places, sample__position=None))
    _clear_inherited_positions(Observation.objects.filter(place__in=places), Source.PLACE)
    places.update(position=None, created_by=None)


def _clear_inherited_positions(observations: QuerySet[Observation], source: Source = Source.SAMPLE) -> None:
    observations.filter(position_source=source).update(position=None, position_source="")


def _erase_member(member: Member) -> None:
    """Delete the membership, and anonymize the account unless it is in use elsewhere. Its expert votes are kept."""
    user = member.user
    redaction.redact_member(member)
    member.campaign.instruments.filter(holder=user).update(holder=None)
    Usage.objects.filter(campaign=member.campaign_id, sender=user).delete()
    member.delete()
    if user.is_superuser or user.memberships.exists():
        return
    redaction.redact_logs(member.campaign_id, [user])
    User.objects.filter(pk=user.pk).update(
        username=f"erased-{user.pk}",
        first_name="",
        last_name="",
        email="",
        password="!",
        is_active=False,
        is_staff=False,
    )
