"""Selects and averages the lab results that give a sample its one value for each property."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from django.db.models import Min, QuerySet

from backend.kinds.spectrum.analytes import get_method_key
from backend.labels.models import LabBatch, LabResult
from ml.types.labels import LabValue, SpectrumLabel

_RESULT_FIELDS = (
    *("key", "property__code", "property__unit", "value", "qualifier", "method"),
    *("batch", "batch__name", "batch__is_library"),
)


class _Result(NamedTuple):
    key: str
    code: str
    unit: str
    value: float
    qualifier: str
    method: str
    batch_id: int
    batch_name: str
    is_library: bool


def get_effective_results(campaign_id: int) -> QuerySet[LabResult]:
    return LabResult.objects.filter(batch__campaign=campaign_id, batch__state=LabBatch.State.IN_FORCE)


def load_lab_labels(campaign_id: int, keys: Collection[str]) -> dict[str, SpectrumLabel]:
    """Return the lab values by upper-case sample code.

    A property's value is from its newest batch. The campaign's batches take precedence over libraries. Only repeats
    are averaged: results with the same sample, and so the same depth, and the same property, batch and method.
    """
    repeats_by_key: dict[str, dict[str, list[_Result]]] = defaultdict(dict)
    results = get_effective_results(campaign_id).filter(key__in=keys).order_by("batch__is_library", "-batch", "id")
    for result in map(_Result._make, results.values_list(*_RESULT_FIELDS)):
        repeats = repeats_by_key[result.key].setdefault(result.code, [])
        if not repeats or _is_repeat(result, repeats[0]):
            repeats.append(result)
    return {key: _build_lab_label(repeats) for key, repeats in repeats_by_key.items()}


def load_stored_methods(campaign_id: int, codes: Collection[str]) -> dict[str, list[str]]:
    """Return the methods of the results in force of the properties `codes`, by code and oldest first."""
    results = get_effective_results(campaign_id).filter(property__code__in=codes)
    rows = results.values_list("property__code", "method").annotate(first_id=Min("id")).order_by("first_id")
    methods_by_code = defaultdict(list)
    for code, method, _ in rows:
        methods_by_code[code].append(method)
    return methods_by_code


def _is_repeat(result: _Result, first: _Result) -> bool:
    return result.batch_id == first.batch_id and get_method_key(result.method) == get_method_key(first.method)


def _build_lab_label(repeats_by_property: Mapping[str, Sequence[_Result]]) -> SpectrumLabel:
    values = {code: _average_repeats(repeats) for code, repeats in repeats_by_property.items()}
    label: SpectrumLabel = {"properties": values}
    if all(repeats[0].is_library for repeats in repeats_by_property.values()):
        label["is_library"] = True
    return label


def _average_repeats(repeats: Sequence[_Result]) -> LabValue:
    """Return the mean of the uncensored repeats, or the first one if all are censored."""
    results = [result for result in repeats if not result.qualifier] or repeats[:1]
    return {
        "value": round(fmean(result.value for result in results), 8),
        "unit": results[0].unit,
        "qualifier": results[0].qualifier,
        "method": results[0].method,
        "batch": results[0].batch_name,
    }
