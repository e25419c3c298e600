"""Joins the lab values of a place's samples to a horizon by depth."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple, TypedDict

from backend.spectra.sample_values import SampleValue, SampleValues

MIN_OVERLAP_FRACTION = 0.5


class SampledLayer(NamedTuple):
    """A sample's depths and lab values."""

    top_cm: float
    bottom_cm: float
    values: SampleValues


class HorizonValue(TypedDict):
    value: float
    unit: str
    method: str
    qualifier: str  # "<" or ">" if `value` is a limit
    source: str  # "lab"
    sample_count: int  # of the samples whose thickness-weighted mean is `value`
    top_cm: float  # of the shallowest of those samples
    bottom_cm: float  # of the deepest


class _Match(NamedTuple):
    layer: SampledLayer
    value: SampleValue
    weight: float


def join_values(top_cm: float, bottom_cm: float, layers: Sequence[SampledLayer]) -> dict[str, HorizonValue]:
    """Return the horizon's value of each property, from the samples that lie at least half within it.

    A property that none of those has comes from the samples that cover at least half of the horizon.
    """
    inner_matches = defaultdict(list)
    covering_matches = defaultdict(list)
    for layer in layers:
        overlap_cm = min(bottom_cm, layer.bottom_cm) - max(top_cm, layer.top_cm)
        is_point_inside = top_cm <= layer.top_cm == layer.bottom_cm < bottom_cm
        if overlap_cm <= 0 and not is_point_inside:
            continue
        for code, value in layer.values.items():
            match = _Match(layer, value, weight=overlap_cm or 1)
            if overlap_cm >= MIN_OVERLAP_FRACTION * (layer.bottom_cm - layer.top_cm):
                inner_matches[code].append(match)
            elif overlap_cm >= MIN_OVERLAP_FRACTION * (bottom_cm - top_cm):
                covering_matches[code].append(match)
    averages = {code: _average_matches(matches) for code, matches in (covering_matches | inner_matches).items()}
    return {code: average for code, average in averages.items() if average}


def _average_matches(matches: Sequence[_Match]) -> HorizonValue | None:
    """Average the matches that share the thickest one's method. A mean with a limit is a limit; with two, unknown."""
    thickest = max(matches, key=lambda match: match.weight).value
    matches = [match for match in matches if match.value["method"] == thickest["method"]]
    qualifiers = {match.value["qualifier"] for match in matches} - {""}
    if len(qualifiers) > 1:
        return None
    mean = fmean([match.value["value"] for match in matches], [match.weight for match in matches])
    return HorizonValue(
        value=float(f"{mean:.10g}"),  # without rounding noise
        unit=thickest["unit"],
        method=thickest["method"],
        qualifier="".join(qualifiers),
        source=thickest["source"],
        sample_count=len(matches),
        top_cm=min(match.layer.top_cm for match in matches),
        bottom_cm=max(match.layer.bottom_cm for match in matches),
    )
