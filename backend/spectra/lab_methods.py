"""Moves stored results that share a property although their methods differ, as earlier releases recorded them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from django.db import transaction

from backend.campaigns.audit import record_audit_entry
from backend.campaigns.models import Campaign
from backend.core.bulk import update_rows
from backend.jobs.models import Job
from backend.kinds.imports.items import Measurement
from backend.kinds.spectrum.catalogue import UNSTATED_MEDIUM
from backend.kinds.spectrum.headings import find_standard_code, parse_heading
from backend.kinds.spectrum.methods import separate_methods
from backend.kinds.spectrum.units import accepts_unit, convert_to_property_unit
from backend.kinds.vocabulary import Property
from backend.labels.models import LabBatch, LabResult
from backend.spectra import lab
from backend.spectra.lab_preview import compute_digest
from ml.spectra.limits import is_ph


def separate_stored_methods(job: Job, campaign_id: int) -> str:
    """Give the campaign's results the properties that their methods imply, and derive their labels again.

    Return a report. It names no sample, because erasure keeps jobs and the audit log.
    """
    campaign = Campaign.objects.get(pk=campaign_id)
    lines = []
    stored_methods: dict[str, list[str]] = defaultdict(list)
    batches = list(campaign.lab_batches.order_by("id"))
    for index, batch in enumerate(batches):
        job.report_progress(index / len(batches), "Checking lab results")
        lines += _separate_batch(campaign, batch, stored_methods)
    return "\n".join(lines) or "No lab results of different methods shared a property."


@transaction.atomic
def _separate_batch(campaign: Campaign, batch: LabBatch, stored_methods: dict[str, list[str]]) -> list[str]:
    """Move the results of `batch`, add its methods to `stored_methods` if it is in force, and return a report."""
    lab.lock_campaign(campaign.pk)
    properties = campaign.get_properties()
    old_results = _load_measurements(batch, properties)
    results = separate_methods(list(_identify_properties(old_results, properties)), properties, stored_methods)
    if batch.state == LabBatch.State.IN_FORCE:
        for code, method in dict.fromkeys((result.property.code, result.method) for result in results):
            stored_methods[code].append(method)
    moves = [(old, new) for old, new in zip(old_results, results, strict=True) if old.property != new.property]
    if not moves:
        return []
    terms = lab.get_or_create_terms(campaign, (new.property for _, new in moves))
    rows = [LabResult(pk=new.line, property=terms[new.property.code], value=new.value) for _, new in moves]
    update_rows(rows, ["property", "value"])
    batch.digest = compute_digest(results)
    batch.save(update_fields=["digest", "changed_at"])  # which starts a retraining
    lab.schedule_relabelling(campaign.pk, batch.results.values("key"))
    lines = _describe_moves(old_results, results)
    for line in lines:
        record_audit_entry(campaign.pk, None, f"Lab batch {batch.pk}", line)
    return [f"Lab batch {batch.reference}: {line}" for line in lines]


def _load_measurements(batch: LabBatch, properties: Mapping[str, Property]) -> list[Measurement]:
    """Return the results of `batch`, each with its primary key as its `line`."""
    fields = ("pk", "code", "property__code", "value", "stated_value", "stated_unit", "qualifier", "method")
    rows = batch.results.order_by("id").values_list(*fields).iterator()
    return [Measurement(pk, sample, code, properties[code], *values) for pk, sample, code, *values in rows]


def _identify_properties(results: Iterable[Measurement], properties: Mapping[str, Property]) -> Iterator[Measurement]:
    """Yield each result with the property that its property's code, its method and its unit denote together."""
    properties = dict(properties)
    identities: dict[tuple[Property, str, str], Property] = {}
    for result in results:
        key = (result.property, result.method, result.stated_unit)
        if key not in identities:
            identities[key] = _identify_property(result, properties)
            properties.setdefault(identities[key].code, identities[key])
        soil_property = identities[key]
        if soil_property == result.property:
            yield result
        else:
            value = convert_to_property_unit(result.stated_value, result.stated_unit, soil_property)
            yield replace(result, property=soil_property, value=result.value if value is None else value)


def _identify_property(result: Measurement, properties: Mapping[str, Property]) -> Property:
    if result.method in ("", UNSTATED_MEDIUM) or is_ph(result.property.code):
        return result.property
    heading = parse_heading(result.property.code, properties, result.method, result.stated_unit)
    if not heading or find_standard_code(heading.property) == find_standard_code(result.property):
        return result.property
    return heading.property if accepts_unit(heading.property, result.stated_unit) else result.property


def _describe_moves(old_results: Sequence[Measurement], new_results: Sequence[Measurement]) -> list[str]:
    """Return a line for each property that lost results, with the number of samples whose value had merged methods."""
    counts_by_code: dict[str, Counter[str]] = defaultdict(Counter)
    new_codes_by_value: dict[tuple[str, str], set[str]] = defaultdict(set)
    for old, new in zip(old_results, new_results, strict=True):
        new_codes_by_value[old.property.code, old.sample.upper()].add(new.property.code)
        if old.property != new.property:
            counts_by_code[old.property.code][new.property.code] += 1
    merged_counts = Counter(code for (code, _), new_codes in new_codes_by_value.items() if len(new_codes) > 1)
    return [
        f'Results moved from "{code}" to {", ".join(f"{new_code} ({count})" for new_code, count in counts.items())}. '
        f"Samples whose label had merged different methods: {merged_counts[code]}. Their labels are derived again."
        for code, counts in counts_by_code.items()
    ]
