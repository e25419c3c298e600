"""Statistics by area: each class's fraction of the places, and each soil property's distribution over the samples."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NotRequired, TypedDict

from django.db import connection

from backend.campaigns.models import Member
from backend.maps.area_grouping import WHOLE_SELECTION, AreaGrouping, AreaKey, get_square_bounds
from backend.maps.class_counts import ClassCount, count_classes
from backend.maps.class_summaries import ClassSummary, summarise_classes
from backend.maps.filters import SAMPLE_KIND
from backend.maps.selection import Selection, select_records, split_by_values_index
from backend.maps.subqueries import join_subqueries
from backend.observations.visibility import build_hidden_results_filter, build_position_expression

# An observation with no sample is a unit by itself. A value with no interval is a lab value, and takes precedence.
_PROPERTIES_SQL = """
WITH visible AS NOT MATERIALIZED (
    SELECT area, sample, code, numbers -> 1 IS NULL AS is_confirmed, (numbers -> 0)::float AS value
    FROM ({rows}) AS records, jsonb_each(records.values) AS each(code, numbers) WHERE numbers -> 1 IS NULL OR NOT %s
),
samples AS (
    SELECT area, code, is_confirmed, value FROM visible WHERE sample IS NULL
    UNION ALL
    SELECT area, code, bool_or(is_confirmed), coalesce(avg(value) FILTER (WHERE is_confirmed), avg(value))
    FROM visible WHERE sample IS NOT NULL GROUP BY sample, code, area
)
SELECT area, code, count(*), count(*) FILTER (WHERE is_confirmed), avg(value), stddev(value), min(value), max(value)
FROM samples GROUP BY area, code ORDER BY code COLLATE "C"
"""


class PropertySummary(TypedDict):
    property: str
    unit: str
    samples: int
    confirmed: int  # the samples with a lab value
    mean: float
    deviation: float | None  # None for a single sample
    lowest: float
    highest: float


class AreaSummary(TypedDict):
    bbox: NotRequired[list[float]]  # of a grid square
    zone: NotRequired[int]
    name: NotRequired[str]  # of the zone
    observations: int
    confirmed: int
    samples: int  # analysed, and represented by no scan
    classes: list[ClassSummary]
    properties: list[PropertySummary]


def summarise_observations(member: Member, query: Mapping[str, str], grouping: AreaGrouping) -> list[AreaSummary]:
    """Summarise what matches the filters in `query`: for each non-empty grid square or zone, or else as a whole."""
    selection = select_records(member, query)
    counts = count_classes(member, query, selection, grouping)
    classes_by_area = summarise_classes(member, query, selection.observations, grouping, counts)
    lab_values_only = query.get("confirmed") == "true"
    properties_by_area = _summarise_properties(member, selection, grouping, lab_values_only)

    counts_by_area: dict[AreaKey, list[ClassCount]] = {WHOLE_SELECTION: []} if grouping.is_whole_selection else {}
    for count in counts:
        counts_by_area.setdefault(count.area, []).append(count)
    zone_names = dict(grouping.layer.zones.values_list("pk", "name")) if grouping.layer else {}
    summaries = []
    for area, area_counts in sorted(counts_by_area.items()):
        summary = _summarise_area(area_counts, classes_by_area.get(area, []), properties_by_area.get(area, []))
        if grouping.grid_degrees:
            summary = {"bbox": get_square_bounds(area, grouping.grid_degrees), **summary}
        elif grouping.layer:
            summary = {"zone": area, "name": zone_names[area], **summary}
        summaries.append(summary)
    return summaries


def _summarise_properties(
    member: Member, selection: Selection, grouping: AreaGrouping, lab_values_only: bool
) -> dict[AreaKey, list[PropertySummary]]:
    observation_sets = split_by_values_index(selection.observations.exclude(build_hidden_results_filter(member)))
    position = build_position_expression(member)
    rows_sql, parameters = join_subqueries(
        [grouping.compile_rows(rows, position, ("values", "sample")) for rows in (*observation_sets, selection.samples)]
    )
    units = dict(member.campaign.terms.filter(merged_into=None).values_list("code", "unit"))
    summaries = defaultdict(list)
    with connection.cursor() as cursor:
        cursor.execute(_PROPERTIES_SQL.format(rows=rows_sql), [*parameters, lab_values_only])
        for area, code, sample_count, lab_sample_count, mean, deviation, minimum, maximum in cursor.fetchall():
            summary = PropertySummary(
                property=code,
                unit=units.get(code, ""),
                samples=sample_count,
                confirmed=lab_sample_count,
                mean=mean,
                deviation=deviation,
                lowest=minimum,
                highest=maximum,
            )
            summaries[area].append(summary)
    return summaries


def _summarise_area(
    counts: Sequence[ClassCount], classes: list[ClassSummary], properties: list[PropertySummary]
) -> AreaSummary:
    observation_counts = [count for count in counts if count.kind != SAMPLE_KIND]
    return {
        "observations": sum(count.row_count for count in observation_counts),
        "confirmed": sum(count.confirmed_count for count in observation_counts),
        "samples": sum(count.row_count for count in counts if count.kind == SAMPLE_KIND),
        "classes": [summary for summary in classes if summary["share"] or summary["raw_share"]],
        "properties": properties,
    }
