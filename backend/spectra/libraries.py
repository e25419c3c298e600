"""What an imported spectral library holds besides its scans: lab values and instruments."""

import re
from collections.abc import Collection, Iterable, Sequence

from backend.campaigns.models import Campaign
from backend.kinds.imports.items import ImportItem, ImportSourceError, Measurement, StoredLabValues
from backend.labels.models import Vote
from backend.observations.codes import get_code_keys
from backend.observations.metadata import normalise_code
from backend.observations.models import Observation
from backend.spectra import lab
from backend.spectra.lab_values import get_effective_results, load_lab_labels
from backend.spectra.models import SampleAnalysis
from backend.spectra.sample_analyses import refresh_analyses


def record_lab_values(
    campaign: Campaign, source_name: str, items: Iterable[ImportItem], replaced_batch_id: int | None
) -> StoredLabValues:
    """Store the distinct measurements of a library's `items` as one batch. Replicate scans repeat them."""
    measurements_by_content = {
        (result.sample, result.property.code, result.value, result.qualifier, result.method): result
        for item in items
        for result in item.measurements
    }
    measurements = list(measurements_by_content.values())
    _check_code_collisions(campaign, measurements, replaced_batch_id)
    return record_imported_values(campaign, source_name, measurements, replaced_batch_id, is_library=True)


def record_imported_values(
    campaign: Campaign,
    source_name: str,
    measurements: Sequence[Measurement],
    replaced_batch_id: int | None,
    *,
    is_library: bool = False,
) -> StoredLabValues:
    """Store an import's `measurements` as one batch, with the samples and places of their locations."""
    replaced_batch = campaign.lab_batches.filter(pk=replaced_batch_id or 0).first()
    if not measurements:
        if replaced_batch:
            lab.supersede_batch(replaced_batch)
        return StoredLabValues()
    number = 1 + campaign.lab_batches.filter(name__startswith=source_name).count()
    name = source_name if number == 1 else f"{source_name} ({number})"  # libraries often have the same file name
    batch, preview = lab.record_batch(
        campaign, None, name, measurements, replaces=replaced_batch or "", is_library=is_library
    )
    return StoredLabValues(preview.properties, batch.pk)


def build_lab_votes(scans: Sequence[Observation]) -> dict[int, Vote]:
    """Return the lab's vote on each of one campaign's imported `scans` whose sample has results, by scan ID."""
    codes = {scan.pk: scan.sample.code for scan in scans if scan.sample and not scan.sample.is_standard}
    keys = get_code_keys(codes.values())
    labels = load_lab_labels(scans[0].campaign_id, keys)
    return {pk: lab.build_lab_vote(pk, labels[key]) for pk, key in zip(codes, keys, strict=True) if key in labels}


def add_missing_analyses(campaign_id: int, keys: Collection[str] | None = None) -> None:
    """Derive the analyses that `record_batch` defers for a library: those of `keys`, or else all."""
    results = get_effective_results(campaign_id)
    analyses = SampleAnalysis.objects.filter(campaign=campaign_id)
    if keys is None:
        missing_keys = set(results.values_list("key", flat=True).difference(analyses.values_list("key")))
    else:
        missing_keys = set(keys).difference(analyses.filter(key__in=keys).values_list("key", flat=True))
    if missing_keys:
        refresh_analyses(campaign_id, missing_keys)


def _check_code_collisions(
    campaign: Campaign, measurements: Sequence[Measurement], replaced_batch_id: int | None
) -> None:
    """Reject codes that evidently denote other soils, as when two libraries both number their samples from 1."""
    new_values = {
        (normalise_code(result.sample).upper(), result.property.code): result.value for result in measurements
    }
    stored_results = get_effective_results(campaign.pk).exclude(batch=replaced_batch_id or 0)
    stored_rows = stored_results.values_list("key", "property__code", "value").iterator()
    overlapping_rows = [(key, code, value) for key, code, value in stored_rows if (key, code) in new_values]
    conflicting_keys = [key for key, code, value in overlapping_rows if new_values[key, code] != value]
    if len(conflicting_keys) > len(overlapping_rows) / 2:
        raise ImportSourceError(
            f'The campaign has other values for samples with these codes, such as "{conflicting_keys[0]}". If these '
            "are other soils, give their codes a prefix. If these values correct those, replace the earlier import.",
            option="prefix",
        )


def register_instruments(campaign: Campaign, items: Iterable[ImportItem]) -> None:
    """Create the instruments that `items` name. A code that ends in "reference" or "benchmark" is a reference."""
    for code in {normalise_code(item.metadata.get("instrument")) for item in items} - {""}:
        is_reference = bool(re.search("(?i)(reference|benchmark)$", code))
        campaign.instruments.get_or_create(code__iexact=code, defaults={"code": code, "is_reference": is_reference})
