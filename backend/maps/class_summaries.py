"""Each class's fraction of the places in an area, corrected for the model's errors where blind labels allow it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

from django.db import connection
from django.db.models import Q, QuerySet

from backend.campaigns.models import Campaign, Member
from backend.kinds import KINDS
from backend.kinds.class_merges import apply_merges
from backend.learning import blind_sample
from backend.maps.area_grouping import AreaGrouping, AreaKey
from backend.maps.class_counts import ClassCount, get_classes_by_kind
from backend.observations.models import Observation
from backend.observations.visibility import build_position_expression
from ml.evaluation.intervals import compute_wilson_interval
from ml.evaluation.prevalence import ObservationGroup, count_blind_labels, estimate_prevalences

# The columns after `area` are the fields of an ObservationGroup.
_GROUP_SQL = """
WITH visible AS ({observations}),
weighted AS (SELECT *, 1::float / count(*) OVER (PARTITION BY area, coalesce(place, -id)) AS weight FROM visible)
SELECT area,
       CASE WHEN first.id IS NULL THEN current_class ELSE first.class END,
       CASE WHEN is_confirmed THEN current_class END,
       blind.id IS NOT NULL AND NOT is_self_representing,
       is_self_representing,
       count(*), sum(weight), sum(weight ^ 2)
FROM weighted
LEFT JOIN unnest(%s::bigint[], %s::text[]) AS first(id, class) ON first.id = weighted.id
LEFT JOIN unnest(%s::bigint[]) AS blind(id) ON blind.id = weighted.id
GROUP BY 1, 2, 3, 4, 5
"""


class ClassSummary(TypedDict):
    kind: str
    label: str
    places: int
    share: float  # the class's fraction of `places`
    low: float | None  # of the 95% interval; None if the basis is "predicted"
    high: float | None
    basis: Literal["confirmed", "corrected", "predicted"]
    raw_share: float  # with each prediction counted as if it were a label
    blind_labels: int  # of all classes of the kind


def _can_correct_selection(query: Mapping[str, str]) -> bool:
    """Return False if a filter in `query` reads the label, so that the blind labels that pass are no random sample."""
    return not (query.get("classes") or query.get("min_confidence"))


def summarise_classes(
    member: Member,
    query: Mapping[str, str],
    observations: QuerySet[Observation],
    grouping: AreaGrouping,
    counts: Sequence[ClassCount],
) -> dict[AreaKey, list[ClassSummary]]:
    """Return every class of the kinds that each area has, by kind and then the most frequent first.

    `observations` is the result of `query`, and `counts` that of `count_classes`.
    """
    classes_by_kind = get_classes_by_kind(member.campaign)
    weights: dict[tuple[AreaKey, str], dict[str, float]] = defaultdict(dict)
    keys_with_predictions = set()
    for count in counts:
        if count.code in classes_by_kind.get(count.kind, ()):
            weights[count.area, count.kind][count.code] = count.weight
            if count.confirmed_count < count.row_count:
                keys_with_predictions.add((count.area, count.kind))

    kinds_to_correct = {kind for _, kind in keys_with_predictions} if _can_correct_selection(query) else set()
    groups_by_kind = {kind: _load_groups(member, observations, grouping, kind) for kind in kinds_to_correct}
    summaries: dict[AreaKey, list[ClassSummary]] = defaultdict(list)
    for (area, kind), class_weights in sorted(weights.items()):
        rows = _summarise_weights(kind, class_weights, classes_by_kind[kind])
        if (area, kind) in keys_with_predictions:
            rows = _correct_classes(rows, groups_by_kind.get(kind, {}).get(area, []))
        summaries[area] += sorted(rows, key=lambda row: (-row["share"], row["label"]))
    return summaries


def _summarise_weights(kind: str, weights: Mapping[str, float], classes: Sequence[str]) -> list[ClassSummary]:
    """Return a summary for each of `classes` that treats every observation as confirmed."""
    place_count = round(sum(weights.values()))
    summaries = []
    for code in classes:
        fraction = min(1, weights.get(code, 0) / place_count)
        low, high = compute_wilson_interval(fraction, place_count)
        summaries.append(
            ClassSummary(
                kind=kind,
                label=code,
                places=place_count,
                share=fraction,
                low=low,
                high=high,
                basis="confirmed",
                raw_share=fraction,
                blind_labels=0,
            )
        )
    return summaries


def _correct_classes(rows: Sequence[ClassSummary], groups: Sequence[ObservationGroup]) -> list[ClassSummary]:
    """Return `rows` with corrected fractions or, if `groups` has too few blind labels, without their intervals."""
    classes = [row["label"] for row in rows]
    blind_count = count_blind_labels(groups, classes)
    prevalences = estimate_prevalences(groups, classes)
    if not prevalences:
        return [{**row, "basis": "predicted", "blind_labels": blind_count, "low": None, "high": None} for row in rows]
    corrected_rows: list[ClassSummary] = []
    for row in rows:
        fraction = prevalences[row["label"]].fraction
        low, high = prevalences[row["label"]].interval
        corrected_rows.append(
            {**row, "basis": "corrected", "blind_labels": blind_count, "share": fraction, "low": low, "high": high}
        )
    return corrected_rows


def _load_groups(
    member: Member, observations: QuerySet[Observation], grouping: AreaGrouping, kind: str
) -> dict[AreaKey, list[ObservationGroup]]:
    """Return the estimator's input for each area, or nothing if none of `observations` has a blind label."""
    observations = observations.filter(kind=kind).exclude(current_class="")
    blind_tasks = blind_sample.get_blind_tasks(member.campaign).filter(observation__in=observations)
    blind_ids = list(blind_tasks.values_list("observation", flat=True))
    if not blind_ids:
        return {}
    is_self_representing = blind_sample.build_self_representing_filter()
    # For any other observation, `current_class` is the class of the first prediction.
    is_superseded = Q(is_confirmed=True) | blind_sample.build_repredicted_filter(observations)
    first_classes = _load_first_classes(
        member.campaign, observations.filter(is_superseded, ~is_self_representing), kind
    )

    rows_sql, parameters = grouping.compile_rows(
        observations.annotate(is_self_representing=is_self_representing),
        build_position_expression(member),
        ("id", "current_class", "is_confirmed", "is_self_representing", "place"),
    )
    parameters = [*parameters, list(first_classes), list(first_classes.values()), blind_ids]
    groups = defaultdict(list)
    with connection.cursor() as cursor:
        cursor.execute(_GROUP_SQL.format(observations=rows_sql), parameters)
        for area, *fields in cursor.fetchall():
            groups[area].append(ObservationGroup(*fields))
    return groups


def _load_first_classes(campaign: Campaign, observations: QuerySet[Observation], kind: str) -> dict[int, str | None]:
    merges = campaign.get_merges(kind)
    return {
        pk: KINDS[kind].labels.get_class(apply_merges(prediction, merges)) if prediction else None
        for pk, prediction in blind_sample.iter_first_predictions(observations)
    }
