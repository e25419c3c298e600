"""A sample's one value for each property: the lab's, or else the model's from its best scan."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any, Literal, TypedDict

from django.db.models import F, Func, JSONField, Q

from backend.campaigns.models import Member
from backend.kinds.spectrum import SPECTRUM
from backend.kinds.spectrum.property_values import get_reportable_estimates, is_reliable
from backend.observations.models import Observation, Sample, SoilState, build_sample_link_filter
from backend.observations.visibility import can_view_lab_results, get_visible_observations
from backend.spectra.models import SampleAnalysis
from ml.types.labels import LabValue


class SampleValue(TypedDict):
    value: float
    unit: str
    method: str  # the lab's, if it is known
    qualifier: str  # "<" or ">" if `value` is a limit
    source: Literal["lab", "model"]
    batch: str  # the name of the lab batch
    low: float | None  # of a prediction's 90% interval
    high: float | None
    flags: list[str]  # of the prediction: see `is_reliable`
    model: str  # the model version's name


type SampleValues = dict[str, SampleValue]  # by property code


def load_sample_values(member: Member | None, samples: Collection[Sample]) -> dict[int, SampleValues]:
    """Return the values that `member` may view, by the primary key of each of `samples`. None may view all."""
    values_by_sample: dict[int, SampleValues] = {sample.pk: {} for sample in samples}
    for sample_id, prediction in _select_best_predictions(member, values_by_sample.keys()).items():
        values_by_sample[sample_id] |= convert_prediction(prediction)

    readable_ids = [sample.pk for sample in samples if member is None or can_view_lab_results(member, sample)]
    analyses = SampleAnalysis.objects.filter(sample__in=readable_ids)
    for sample_id, lab_values in analyses.values_list("sample", "properties"):
        values_by_sample[sample_id] |= convert_lab_values(lab_values)
    return values_by_sample


def convert_lab_values(lab_values: Mapping[str, LabValue]) -> SampleValues:
    return {
        code: SampleValue(
            value=lab_value["value"],
            unit=lab_value["unit"],
            method=lab_value.get("method", ""),
            qualifier=lab_value.get("qualifier", ""),
            source="lab",
            batch=lab_value.get("batch", ""),
            low=None,
            high=None,
            flags=[],
            model="",
        )
        for code, lab_value in lab_values.items()
    }


def convert_prediction(prediction: Mapping[str, Any]) -> SampleValues:
    return {
        code: SampleValue(
            value=estimate["value"],
            unit=estimate["unit"],
            method="",
            qualifier="",
            source="model",
            batch="",
            low=estimate["low"],
            high=estimate["high"],
            flags=prediction.get("flags", []),
            model=prediction.get("model", ""),
        )
        for code, estimate in get_reportable_estimates(prediction).items()
    }


def _select_best_predictions(member: Member | None, sample_ids: Collection[int]) -> dict[int, Mapping[str, Any]]:
    """Return one prediction by sample ID. Reliable ones are preferred, then those of dried soil, then the newest."""
    observations = get_visible_observations(member) if member else Observation.objects.all()
    scans = observations.filter_accepted().filter(kind=SPECTRUM.name, sample__in=sample_ids, has_model_prediction=True)
    # A member's own scans always count. Otherwise a missing prediction would reveal that the code has results.
    is_counted = build_sample_link_filter()
    if member:
        is_counted |= Q(sender=member.user_id)
    prediction = Func(F("prediction"), template="%(expressions)s - 'curves'", output_field=JSONField())
    rows = scans.filter(is_counted).values_list("sample", "pk", "soil_state", prediction)

    candidates = defaultdict(list)
    for sample_id, scan_id, soil_state, scan_prediction in rows:
        if get_reportable_estimates(scan_prediction):
            rank = (is_reliable(scan_prediction), soil_state != SoilState.FIELD, scan_id)
            candidates[sample_id].append((rank, scan_prediction))
    return {sample_id: max(ranked)[1] for sample_id, ranked in candidates.items()}
