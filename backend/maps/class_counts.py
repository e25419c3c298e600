"""The records of each area and class, counted singly and weighted by place."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from django.db import connection
from django.db.models import F, Value

from backend.campaigns.models import Campaign, Member
from backend.maps.area_grouping import AreaGrouping, AreaKey
from backend.maps.rollup_queries import select_total_rollups
from backend.maps.selection import Selection
from backend.maps.subqueries import join_subqueries
from backend.observations.visibility import build_position_expression

_TOTALS_SQL = """
SELECT area, kind, current_class, is_confirmed, sum(row_count) AS row_count FROM ({rows}) AS visible GROUP BY 1, 2, 3, 4
"""
# Repeated photos of a place are not independent, so each place has a weight of 1, which is divided among its classes.
# An observation with no place is a unit by itself, so the totals suffice for it. Most places have the same classes as
# many others, and each such list is expanded once.
_COUNTS_SQL = """
WITH places AS (
    SELECT area, kind, array_agg(current_class) AS classes FROM ({placed_rows}) AS visible
    WHERE kind || '/' || current_class = ANY(%s) GROUP BY place, kind, area
),
class_lists AS (SELECT area, kind, classes, count(*) AS place_count FROM places GROUP BY 1, 2, 3),
placed AS (
    SELECT area, kind, current_class,
           sum(place_count) AS row_count, sum(place_count::float / cardinality(classes)) AS weight
    FROM class_lists, unnest(classes) AS current_class GROUP BY 1, 2, 3
),
totals AS (
    SELECT area, kind, current_class, sum(row_count) AS row_count,
           coalesce(sum(row_count) FILTER (WHERE is_confirmed), 0) AS confirmed_count
    FROM ({totals}) AS totals GROUP BY 1, 2, 3
)
SELECT area, kind, current_class, totals.row_count::bigint, confirmed_count::bigint,
       (totals.row_count - coalesce(placed.row_count, 0))::float + coalesce(weight, 0)
FROM totals LEFT JOIN placed USING (area, kind, current_class) WHERE totals.row_count > 0
"""


class ClassCount(NamedTuple):
    area: AreaKey
    kind: str
    code: str
    row_count: int
    confirmed_count: int
    weight: float  # in places; valid only for a class of the vocabulary


def count_classes(
    member: Member, query: Mapping[str, str], selection: Selection, grouping: AreaGrouping
) -> list[ClassCount]:
    """Count `selection`, which is the result of `query`."""
    position = build_position_expression(member)
    rollups = select_total_rollups(member, query) if grouping.is_whole_selection else None
    if rollups is None:
        row_sets = [records.annotate(row_count=Value(1)) for records in (selection.observations, selection.samples)]
    else:
        row_sets = [rollups.annotate(row_count=F("count"))]
    columns = ("kind", "current_class", "is_confirmed", "row_count")
    subqueries = [grouping.compile_rows(rows, position, columns) for rows in row_sets]
    totals_sql, totals_parameters = join_subqueries(
        [(_TOTALS_SQL.format(rows=sql), values) for sql, values in subqueries]
    )

    placed_rows = selection.observations.filter(place__isnull=False)
    placed_sql, placed_parameters = grouping.compile_rows(placed_rows, position, ("kind", "current_class", "place"))
    class_keys = [f"{kind}/{code}" for kind, codes in get_classes_by_kind(member.campaign).items() for code in codes]
    with connection.cursor() as cursor:
        sql = _COUNTS_SQL.format(placed_rows=placed_sql, totals=totals_sql)
        cursor.execute(sql, [*placed_parameters, class_keys, *totals_parameters])
        return [ClassCount(*row) for row in cursor.fetchall()]


def get_classes_by_kind(campaign: Campaign) -> dict[str, list[str]]:
    classes_by_kind = defaultdict(list)
    for term in campaign.get_active_terms():
        if not term.get_property():
            classes_by_kind[term.kind].append(term.code)
    return classes_by_kind
