"""Lab results. They belong to a sample's code, and become the label of each of its scans."""

from collections.abc import Collection, Iterable, Sequence
from itertools import batched
from typing import Any

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Case, QuerySet, TextChoices, Value, When
from django.db.models.functions import Upper

from backend.campaigns.models import Campaign, Term
from backend.core.bulk import build_row, insert_rows
from backend.kinds.imports.items import Measurement
from backend.kinds.spectrum import SPECTRUM
from backend.kinds.spectrum.catalogue import UNSTATED_MEDIUM, UNSTATED_PH
from backend.kinds.vocabulary import Property
from backend.labels.models import LabBatch, LabResult, Vote
from backend.labels.votes import cast_votes
from backend.observations.codes import get_code_keys
from backend.observations.metadata import normalise_code
from backend.observations.models import Observation, Sample
from backend.observations.state import request_backlog_predictions
from backend.spectra.lab_preview import BatchPreview, preview_batch
from backend.spectra.lab_samples import store_samples
from backend.spectra.lab_values import load_lab_labels
from backend.spectra.sample_analyses import refresh_analyses
from ml.types.labels import SpectrumLabel

INSERT_BATCH_SIZE = 5000
LABEL_BATCH_SIZE = 1000


class LabState(TextChoices):
    KEPT = "kept", "Not sent"
    OUT = "out", "Still out"
    ANALYSED = "analysed"


def annotate_lab_state(samples: QuerySet[Sample]) -> QuerySet[Any]:
    when_analysed = When(analysis__isnull=False, then=Value(LabState.ANALYSED))
    when_sent = When(sent_at__isnull=False, then=Value(LabState.OUT))
    return samples.annotate(lab_state=Case(when_analysed, when_sent, default=Value(LabState.KEPT)))


@transaction.atomic
def record_batch(
    campaign: Campaign,
    author: User | None,
    name: str,
    measurements: Sequence[Measurement],
    *,
    replaces: LabBatch | str = "",
    is_library: bool = False,
) -> tuple[LabBatch, BatchPreview]:
    """Store `measurements` as a batch, unless an identical one exists, and supersede the batch `replaces`.

    Their locations create or update samples and places. A library's import derives the analyses of its new samples
    once their scans are stored, so that each is written once.
    """
    lock_campaign(campaign.pk)
    preview = preview_batch(campaign, name, measurements, replaces)
    store_samples(campaign, preview.samples)
    batch = preview.duplicate_of
    if not batch:
        batch = LabBatch.objects.create(
            campaign=campaign, name=name[:200], author=author, is_library=is_library, digest=preview.digest
        )
        _insert_results(batch, preview.samples.measurements)
        _separate_unstated_ph(campaign)
        schedule_relabelling(campaign.pk, _select_existing_keys(batch) if is_library else batch.results.values("key"))
    if preview.supersedes:
        supersede_batch(preview.supersedes, batch)
    return batch, preview


def _select_existing_keys(batch: LabBatch) -> set[str]:
    """Return the keys of the results of `batch` that have a sample or an analysis."""
    sample_keys = batch.campaign.samples.values_list(Upper("code"))
    existing_keys = sample_keys.union(batch.campaign.sample_analyses.values_list("key"))
    return set(batch.results.values_list("key", flat=True).intersection(existing_keys))


def supersede_batch(batch: LabBatch, successor: LabBatch | None = None) -> None:
    _set_state(batch, LabBatch.State.SUPERSEDED, superseded_by=successor)


@transaction.atomic
def withdraw_batch(batch: LabBatch) -> list[LabBatch]:
    """Take `batch` out of force. Reinstate the batches that it superseded, and return them."""
    lock_campaign(batch.campaign_id)
    batch.refresh_from_db()
    if batch.state == LabBatch.State.WITHDRAWN:
        return []
    predecessors = list(batch.superseded_batches.all())
    successor = batch.superseded_by
    _set_state(batch, LabBatch.State.WITHDRAWN)
    if successor:  # it was out of force already, and its successor also replaces its predecessors
        batch.superseded_batches.update(superseded_by=successor)
        return []
    for predecessor in predecessors:
        _set_state(predecessor, LabBatch.State.IN_FORCE)
    return predecessors


@transaction.atomic
def reinstate_batch(batch: LabBatch) -> None:
    """Put a superseded or withdrawn batch back in force. Newer batches still take precedence over it."""
    lock_campaign(batch.campaign_id)
    batch.refresh_from_db()
    if batch.state != LabBatch.State.IN_FORCE:
        _set_state(batch, LabBatch.State.IN_FORCE)


@transaction.atomic
def correct_code(result: LabResult, code: str) -> None:
    """Replace a sample code that the lab misread with `code`, in all results of the batch that have it."""
    result.batch.results.filter(key=result.key).update(code=normalise_code(code))
    result.batch.save(update_fields=["changed_at"])
    schedule_relabelling(result.batch.campaign_id, [result.key, *get_code_keys([normalise_code(code)])])


def schedule_relabelling(campaign_id: int, keys: Collection[str] | QuerySet) -> None:
    """Update the analyses and the scans' labels of the upper-case sample codes `keys`, whose results have changed.

    Labelling runs on commit, so that it includes scans that arrive meanwhile. Workers repeat it if this process dies.
    """
    samples = Sample.objects.annotate(key=Upper("code")).filter(campaign=campaign_id, key__in=keys)
    scans = Observation.objects.filter(sample__in=samples, kind=SPECTRUM.name).filter_linked_to_sample()
    request_backlog_predictions(scans)
    refresh_analyses(campaign_id, keys)
    transaction.on_commit(lambda: _label_in_batches(scans))


def _label_in_batches(scans: QuerySet[Observation]) -> None:
    for ids in batched(scans.order_by("id").values_list("pk", flat=True), LABEL_BATCH_SIZE, strict=False):
        label_scans(list(Observation.objects.filter(pk__in=ids).order_by("id")))


def label_scans(scans: Sequence[Observation]) -> None:
    """Cast a lab vote on each of one campaign's `scans` whose label differs from its sample's results.

    A scan that does not pass `filter_linked_to_sample` is treated as if its sample had no results.
    """
    if not scans:
        return
    linked_scans = Observation.objects.filter(pk__in=[scan.pk for scan in scans]).filter_linked_to_sample()
    keys_by_scan = dict(linked_scans.filter(sample__is_standard=False).values_list("pk", Upper("sample__code")))
    lab_labels = load_lab_labels(scans[0].campaign_id, set(keys_by_scan.values()))
    votes = []
    for scan in {scan.pk: scan for scan in scans}.values():
        lab_label = lab_labels.get(keys_by_scan.get(scan.pk, ""))
        lab_values = lab_label["properties"] if lab_label else None
        if lab_values != (scan.label or {}).get("properties"):
            vote = build_lab_vote(scan.pk, lab_label)
            vote.observation = scan
            votes.append(vote)
    cast_votes(votes)


def build_lab_vote(scan_id: int, label: SpectrumLabel | None) -> Vote:
    return build_row(Vote, observation_id=scan_id, source=Vote.Source.LAB, reference="lab", value=label)


def get_or_create_terms(campaign: Campaign, properties: Iterable[Property]) -> dict[str, Term]:
    """Return the campaign's terms for `properties`, by code."""
    terms = {}
    for soil_property in dict.fromkeys(properties):
        defaults = {"name": soil_property.name, "unit": soil_property.unit}
        term, _ = campaign.terms.get_or_create(kind=SPECTRUM.name, code=soil_property.code, defaults=defaults)
        if term.unit != soil_property.unit:
            raise ValidationError(f'The campaign keeps "{term.code}" in {term.unit}, not in {soil_property.unit}.')
        terms[term.code] = term
    return terms


def _insert_results(batch: LabBatch, measurements: Sequence[Measurement]) -> None:
    terms = get_or_create_terms(batch.campaign, (measurement.property for measurement in measurements))
    for chunk in batched(measurements, INSERT_BATCH_SIZE, strict=False):
        insert_rows([_build_result(batch, terms[measurement.property.code], measurement) for measurement in chunk])


def _separate_unstated_ph(campaign: Campaign) -> None:
    """Move pH values without a medium to the property `ph_unstated`, once the campaign has values in water."""
    ph_results = LabResult.objects.filter(batch__campaign=campaign, property__code="ph")
    unstated_results = ph_results.filter(method=UNSTATED_MEDIUM)
    if unstated_results.exists() and ph_results.exclude(method=UNSTATED_MEDIUM).exists():
        keys = list(unstated_results.values_list("key", flat=True))
        term = get_or_create_terms(campaign, [UNSTATED_PH])[UNSTATED_PH.code]
        unstated_results.update(property=term)
        schedule_relabelling(campaign.pk, keys)


def lock_campaign(campaign_id: int) -> None:
    """Serialize changes to the campaign's batches, such as a sheet that is sent twice at once."""
    Campaign.objects.select_for_update(no_key=True).get(pk=campaign_id)


def _set_state(batch: LabBatch, state: str, superseded_by: LabBatch | None = None) -> None:
    batch.state = state
    batch.superseded_by = superseded_by
    batch.save()
    schedule_relabelling(batch.campaign_id, batch.results.values("key"))


def _build_result(batch: LabBatch, term: Term, measurement: Measurement) -> LabResult:
    return build_row(
        LabResult,
        batch_id=batch.pk,
        code=normalise_code(measurement.sample),
        property_id=term.pk,
        value=measurement.value,
        stated_value=measurement.stated_value,
        stated_unit=measurement.stated_unit,
        stated_text=measurement.stated_text,
        qualifier=measurement.qualifier,
        method=measurement.method,
    )
