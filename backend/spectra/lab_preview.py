"""What recording a batch of lab results would do: its duplicates, overlaps and the batch that it supersedes."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from django.core.exceptions import ValidationError
from django.db.models import Count, QuerySet
from django.db.models.functions import Upper

from backend.campaigns.models import Campaign
from backend.core.hashing import compute_digest as hash_value
from backend.kinds.imports.items import Measurement
from backend.kinds.spectrum.methods import separate_methods
from backend.labels.models import LabBatch, LabResult
from backend.observations.codes import get_code_keys
from backend.observations.metadata import normalise_code
from backend.observations.models import CODE_LENGTH
from backend.spectra.lab_samples import SamplePlan, plan_samples
from backend.spectra.lab_values import load_stored_methods

MAX_LISTED_CODES = 20


@dataclass(frozen=True)
class BatchPreview:
    """What recording a batch does."""

    name: str
    samples: SamplePlan  # with the measurements as they are stored
    digest: str
    result_count: int
    properties: dict[str, int]  # result counts, by name and unit
    new_properties: list[str]
    matched_count: int  # samples
    unmatched_codes: list[str]
    supersedes: LabBatch | None
    duplicate_of: LabBatch | None  # a stored batch with the same results
    dropped_codes: list[str]  # codes that have results in `supersedes` and none in this batch
    overlaps: list[LabBatch]  # batches that stay in force, annotated with `shared_count`

    @property
    def has_effect(self) -> bool:
        moves_samples = bool(self.samples.new_locations or self.samples.changes)
        return not self.duplicate_of or self.supersedes is not None or moves_samples

    def format_lines(self) -> list[str]:
        lines = self._describe_duplicate(self.duplicate_of) if self.duplicate_of else self._describe_results()
        lines += _describe_samples(self.samples)
        if self.supersedes:
            lines.append(f"It supersedes the batch {self.supersedes.reference}.")
        if self.dropped_codes:
            lines.append(
                f"Samples that lose that batch's results and get none here: {_format_codes(self.dropped_codes)}."
            )
        return lines

    def _describe_duplicate(self, batch: LabBatch) -> list[str]:
        lines = [f'These results are recorded already, as "{batch}".']
        if batch.state == LabBatch.State.SUPERSEDED:
            lines.append(f"That batch is superseded. Reinstate {batch.reference} to make its results count.")
        return lines

    def _describe_results(self) -> list[str]:
        counts = ", ".join(f"{name} {count}" for name, count in self.properties.items())
        lines = [f"{self.result_count} results: {counts}."]
        if self.new_properties:
            lines.append(f"New to the campaign: {', '.join(self.new_properties)}.")
        lines.append(f"Samples that the campaign has: {self.matched_count}.")
        if self.unmatched_codes:
            lines.append(f"Codes that match no sample yet, and are kept: {_format_codes(self.unmatched_codes)}.")
        lines += [
            f"Samples shared with the batch {batch.reference}, which stays in force: {vars(batch)['shared_count']}. "
            "Where both give a property, this sheet's value counts."
            for batch in self.overlaps
        ]
        return lines


def _describe_samples(plan: SamplePlan) -> list[str]:
    codes_by_title = {
        "Layers that share a code in the sheet, and are separate samples": plan.layer_codes,
        "New samples": list(plan.new_locations),
        "Samples that get another place, depth or position": [sample.code for sample, _ in plan.changes],
        "Samples that keep the place, depth or position recorded by a member": plan.kept_codes,
    }
    return [f"{title}: {_format_codes(codes)}." for title, codes in codes_by_title.items() if codes]


def _format_codes(codes: Sequence[str]) -> str:
    ellipsis = ", …" if len(codes) > MAX_LISTED_CODES else ""
    return f"{len(codes)} ({', '.join(codes[:MAX_LISTED_CODES])}{ellipsis})"


def find_batch(batches: QuerySet[LabBatch], name_or_id: str, description: str) -> LabBatch:
    """Return the one of `batches` with that name, or else that ID. `description` names `batches` in errors."""
    matches = list(_filter_by_name_or_id(batches, name_or_id).order_by("id"))
    if not matches:
        raise ValidationError(f'No batch {description} has the name or ID "{name_or_id}".')
    if len(matches) > 1:
        choices = ", ".join(f"{batch.pk} (recorded {batch.created_at:%Y-%m-%d %H:%M} UTC)" for batch in matches)
        raise ValidationError(f'{len(matches)} batches {description} are named "{name_or_id}". Give an ID: {choices}.')
    return matches[0]


def _filter_by_name_or_id(batches: QuerySet[LabBatch], name_or_id: str) -> QuerySet[LabBatch]:
    matches = batches.filter(name__iexact=name_or_id)
    if re.fullmatch("[0-9]{1,18}", name_or_id) and not matches.exists():
        return batches.filter(pk=int(name_or_id))
    return matches


def _find_replaced_batch(campaign: Campaign, replaces: LabBatch | str, duplicate: LabBatch | None) -> LabBatch | None:
    """Return the batch to supersede. Return None if `duplicate`, an earlier upload of the sheet, has done so."""
    if isinstance(replaces, LabBatch):
        return None if replaces == duplicate else replaces
    if not replaces or (duplicate and _filter_by_name_or_id(duplicate.superseded_batches.all(), replaces).exists()):
        return None
    candidates = campaign.lab_batches.filter(state=LabBatch.State.IN_FORCE)
    if duplicate and _filter_by_name_or_id(candidates, replaces).exclude(pk=duplicate.pk).exists():
        candidates = candidates.exclude(pk=duplicate.pk)
    try:
        batch = find_batch(candidates, replaces, "in force")
    except ValidationError as error:
        raise ValidationError({"replaces": error.messages}) from error
    return None if batch == duplicate else batch


def preview_batch(
    campaign: Campaign, name: str, measurements: Sequence[Measurement], replaces: LabBatch | str = ""
) -> BatchPreview:
    """Describe what `record_batch` would do. Only `replaces`, a batch or its name or ID, supersedes anything."""
    existing_properties = campaign.get_properties()
    samples = plan_samples(campaign, measurements, is_replacement=bool(replaces))
    stored_methods = load_stored_methods(campaign.pk, {result.property.code for result in measurements})
    measurements = samples.measurements = separate_methods(samples.measurements, existing_properties, stored_methods)
    codes = list(dict.fromkeys(map(normalise_code, dict.fromkeys(result.sample for result in measurements))))
    if overlong_codes := [code for code in codes if len(code) > CODE_LENGTH]:
        raise ValidationError(f'The code "{overlong_codes[0][:80]}" has more than {CODE_LENGTH} characters.')
    keys = get_code_keys(codes)
    digest = compute_digest(measurements)
    identical_batches = campaign.lab_batches.filter(digest=digest).order_by("id")
    duplicate = identical_batches.filter(state=LabBatch.State.IN_FORCE).last()
    replaced_batch = _find_replaced_batch(campaign, replaces, duplicate)
    if not duplicate and not replaced_batch:  # a resend of the original must not override its correction
        duplicate = identical_batches.filter(state=LabBatch.State.SUPERSEDED).last()
    if duplicate and duplicate.state == LabBatch.State.SUPERSEDED:
        samples = SamplePlan(measurements)
    dropped_results = LabResult.objects.filter(batch=replaced_batch.pk if replaced_batch else None)
    overlaps = (
        campaign.lab_batches.filter(state=LabBatch.State.IN_FORCE, results__key__in=keys)
        .annotate(shared_count=Count("results__key", distinct=True))
        .order_by("id")
    )
    matched_keys = set(campaign.samples.annotate(key=Upper("code")).filter(key__in=keys).values_list("key", flat=True))
    counts = Counter(measurement.property for measurement in measurements)
    return BatchPreview(
        name=name,
        samples=samples,
        digest=digest,
        result_count=len(measurements),
        properties={f"{term.name} ({term.unit})" if term.unit else term.name: count for term, count in counts.items()},
        new_properties=[term.name for term in counts if term.code not in existing_properties],
        matched_count=len(matched_keys),
        unmatched_codes=[
            code
            for code, key in zip(codes, keys, strict=True)
            if key not in matched_keys and code not in samples.new_locations
        ],
        supersedes=replaced_batch,
        duplicate_of=duplicate,
        dropped_codes=sorted(set(dropped_results.exclude(key__in=keys).values_list("code", flat=True))),
        overlaps=[batch for batch in overlaps if batch not in (replaced_batch, duplicate)],
    )


def compute_digest(measurements: Sequence[Measurement]) -> str:
    codes = {sample: normalise_code(sample) for sample in {result.sample for result in measurements}}
    rows = [
        (codes[result.sample], result.property.code, result.value, result.qualifier, result.method)
        for result in measurements
    ]
    return hash_value(sorted(rows))
