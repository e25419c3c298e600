"""A place's soil test: one lab value of its topsoil for each property."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from django.db.models import F, QuerySet
from django.db.models.functions import Coalesce, Greatest

from backend.campaigns.models import Member
from backend.observations.models import Sample
from backend.observations.visibility import can_view_lab_results, can_view_place
from backend.places.ratings import SoilRater, SoilValue
from backend.spectra.sample_values import convert_lab_values

TOPSOIL_DEPTH_CM = 30


@dataclass
class SoilTest:
    values: dict[str, SoilValue] = field(default_factory=dict)  # by standard code
    # Of results that the member may not view, at a place that they may: the codes of the properties and analytes.
    hidden_codes: set[str] = field(default_factory=set)


def is_topsoil(sample: Sample) -> bool:
    return sample.top_cm is None or sample.top_cm < TOPSOIL_DEPTH_CM


def order_by_relevance(samples: QuerySet[Sample]) -> QuerySet[Sample]:
    """Order `samples` from the surface down, and then by the newest results. A sample with no depth is of topsoil."""
    depth_cm: Any = Greatest(Coalesce("top_cm", 0.0), 0.0)
    return samples.order_by(depth_cm, F("analysis__id").desc(nulls_last=True), "-id")


def list_matching_codes(value: SoilValue) -> set[str]:
    """Return the codes by which a condition on a level can refer to `value`."""
    return {value.code, value.standard_code, value.range.analyte if value.range else ""} - {""}


def load_soil_tests(member: Member, place_ids: Collection[int]) -> dict[int, SoilTest]:
    """Return the soil test of each place that has one, as `member` may view it, with at most two queries."""
    samples = order_by_relevance(Sample.objects.filter(place__in=place_ids, analysis__is_included=True))
    samples = samples.select_related("analysis", "place")
    if not samples:
        return {}
    rater = SoilRater(member.campaign)
    soil_tests: dict[int, SoilTest] = defaultdict(SoilTest)
    for sample in filter(is_topsoil, samples):
        assert sample.place
        soil_test = soil_tests[sample.place.pk]
        for code, measurement in convert_lab_values(sample.analysis.properties).items():
            value = rater.rate_value(code, measurement)
            if can_view_lab_results(member, sample):
                soil_test.values.setdefault(value.standard_code, value)
            elif can_view_place(member, sample.place):
                soil_test.hidden_codes |= list_matching_codes(value)
    return dict(soil_tests)
