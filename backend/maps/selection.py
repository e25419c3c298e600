"""What the map shows: observations, and the analysed samples that no scan represents."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from django.db.models import Case, DateTimeField, F, FloatField, QuerySet, Value, When

from backend.campaigns.models import Member
from backend.kinds.spectrum.labels import SOIL
from backend.maps.filters import SAMPLE_KIND, apply_filters, filter_observations
from backend.observations.models import LONG_VALUES_FILTER, SHORT_VALUES_FILTER, Observation, Source, Status
from backend.observations.visibility import build_visible_results_filter


@dataclass(frozen=True)
class Selection:
    observations: QuerySet[Observation]
    samples: QuerySet[Any]  # from `get_visible_analyses`


def get_visible_analyses(member: Member) -> QuerySet[Any]:
    """Return the `SampleAnalysis` rows that `member` may view, annotated with the fields of an observation.

    The filters and the position rules of observations therefore apply. A sample's recorder stands for the sender.
    """
    analyses = member.campaign.sample_analyses.filter(build_visible_results_filter(member), is_included=True)
    return analyses.annotate(
        kind=Value(SAMPLE_KIND),
        status=Value(Status.ANSWERED.value),
        current_class=Value(SOIL),
        is_confirmed=Value(True),
        confidence=Value(None, FloatField()),
        observed_at=Value(None, DateTimeField()),
        position_source=Value(Source.SAMPLE.value),
        instrument=Value(""),
        soil_state=Value(""),
        place=F("sample__place"),
        sender=F("sample__recorded_by"),
        has_third_party_position=Case(When(locator_id=F("sample__recorded_by"), then=False), default=True),
    )


def select_records(member: Member, query: Mapping[str, str]) -> Selection:
    """Return the observations and samples that `member` may view and that match `query`, or raise ValidationError."""
    observations = filter_observations(member, query)
    samples = apply_filters(member, query, get_visible_analyses(member).filter(is_standalone=True))
    if query.get("nearest"):
        return _keep_nearest(observations, samples, int(float(query["nearest"])))
    return Selection(observations, samples)


def split_by_values_index(observations: QuerySet[Any]) -> list[QuerySet[Any]]:
    """Return those of `observations` that have soil property values, as a set for each of the two indexes on them."""
    return [observations.filter(SHORT_VALUES_FILTER), observations.filter(LONG_VALUES_FILTER)]


def _keep_nearest(observations: QuerySet[Any], samples: QuerySet[Any], count: int) -> Selection:
    """Keep `count` records in all. The filter has left that many in each set, with the alias `distance`."""
    candidates = [
        (distance.m, is_sample, pk)
        for is_sample, records in ((False, observations), (True, samples))
        for distance, pk in records.values_list(F("distance"), "pk")
    ]
    nearest = sorted(candidates)[:count]
    return Selection(
        observations.filter(pk__in=[pk for _, is_sample, pk in nearest if not is_sample]),
        samples.filter(pk__in=[pk for _, is_sample, pk in nearest if is_sample]),
    )
