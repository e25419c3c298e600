"""Assigns each sample's recorder: the only contributor who can view its lab results, because codes can be guessed.

For the same reason, a scan takes its sample's results only if the recorder sent it, or if it is confirmed here.
"""

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import F, QuerySet, Value
from django.db.models.functions import Upper

from backend.campaigns.models import Role
from backend.campaigns.permissions import get_reviewers
from backend.observations.models import Observation, Sample
from backend.observations.samples import propagate_sample_change


def claim_sample(sample: Sample, user: User | None, observation: Observation | None = None) -> None:
    """Make `user` the sample's recorder, unless it was in use before `observation` or their request named it.

    A contributor's claim awaits a curator's confirmation if a batch, in any state, has results for the code already.
    Such a late claim is refused if the sample has a stored location, which its recorder could view.
    """
    if not user or sample.recorded_by_id or sample.is_standard or sample.sent_at:
        return
    other_observations = sample.observations.filter_included().exclude(pk=observation.pk if observation else 0)
    if sample.located_by_id not in (None, user.pk) or other_observations.exists():
        return
    has_results = sample.campaign.lab_batches.filter(results__key=Upper(Value(sample.code))).exists()
    is_late = has_results and sample.campaign.members.filter(user=user, role=Role.CONTRIBUTOR).exists()
    if is_late and user.pk not in sample.owner_ids and _has_stored_location(sample, observation):
        return
    Sample.objects.filter(pk=sample.pk, recorded_by=None).update(recorded_by=user, awaits_confirmation=is_late)
    sample.refresh_from_db(fields=["recorded_by", "awaits_confirmation"])


def _has_stored_location(sample: Sample, observation: Observation | None) -> bool:
    """Return whether `sample` has a position, a depth, or a place that `observation` does not name."""
    has_other_place = sample.place_id not in (None, observation.place_id if observation else None)
    return has_other_place or any(value is not None for value in (sample.position, sample.top_cm, sample.bottom_cm))


def confirm_if_sender_is_trusted(scan: Observation) -> None:
    """Confirm the scan's sample if an expert, a curator or the holder of its instrument sent it. Does not save."""
    if not scan.sample_id or not scan.sender_id:
        return
    held_instruments = scan.campaign.instruments.filter(holder=scan.sender_id, code__iexact=scan.instrument)
    is_reviewer = get_reviewers(scan.campaign).filter(user=scan.sender_id).exists()
    if is_reviewer or (scan.instrument and held_instruments.exists()):
        scan.confirmed_sample_id = scan.sample_id


@transaction.atomic
def confirm_recorders(samples: QuerySet[Sample]) -> int:
    """Show the results of `samples` to their recorders. Return how many awaited confirmation."""
    sample_ids = list(samples.filter(awaits_confirmation=True).values_list("pk", flat=True))
    Sample.objects.filter(pk__in=sample_ids).update(awaits_confirmation=False)
    for sample in Sample.objects.filter(pk__in=sample_ids):
        propagate_sample_change(sample)
    announce_access_change(sample_ids)
    return len(sample_ids)


def announce_access_change(sample_ids: list[int]) -> None:
    """Put the samples' observations in the change feed, whose trigger fires on any write to `label`."""
    Observation.objects.filter(sample__in=sample_ids).update(label=F("label"))
