"""Vector tiles, with the layer `counts` when zoomed out and `observations` when zoomed in.

A position's Morton key interleaves the bits of its column and row on a fine Web Mercator grid. A tile is thus a single
range of keys, and the key of a coarser square is a prefix of the keys inside it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import psycopg
from django.db import connection
from django.db.models import Count, Expression, F, FloatField, Func, IntegerField, QuerySet, Sum, Value
from django.db.models.expressions import RawSQL
from django.db.models.fields.json import KT, KeyTransform
from django.db.models.functions import Cast
from django.db.models.lookups import Exact

from backend.campaigns.models import Member
from backend.maps.filters import get_active_filters
from backend.maps.flags import build_flags_expression
from backend.maps.rollup_queries import KEY_FILTERS, RANGE_FILTERS, CountSource, select_square_rollups
from backend.maps.selection import select_records, split_by_values_index
from backend.maps.subqueries import compile_subquery, inline_parameters, join_subqueries
from backend.observations.models import KEY_LEVEL
from backend.observations.visibility import (
    OBSERVATION_FIELDS,
    build_hidden_results_filter,
    build_key_expression,
    has_only_coarse_positions,
)

MAX_ZOOM = 20
TILE_EXTENT = 4096  # the width of a tile in its own coordinates
SQUARE_BITS = 4  # a tile of counts has 16 by 16 squares, each at least 32 px wide, which fits a count label
MIN_POINT_ZOOM = 11
MAX_POINT_COUNT = 2000
# The SQL of these filters holds no value from the database but the campaign's time zone, unlike that of `zone`.
REUSABLE_FILTERS = KEY_FILTERS | RANGE_FILTERS | {"status", "soil_state", "bbox", "polygon"}

# The SQL expression of each attribute of a point.
POINT_ATTRIBUTES = {
    "id": "uuid::text",
    "kind": "kind",
    "class": "current_class",
    "confirmed": "shown_confirmed",
    "confidence": "confidence",
    "value": "value",
    "flags": "nullif(shown_flags, '')",
}

# The centre of a grid square in tile coordinates. `mask` selects the bits of its key that vary within the tile.
_CENTRE_SQL = """ST_Point(
    floor((deinterleave_bits({key} & {mask}) + 0.5::float) * {width}::float),
    floor((deinterleave_bits(({key} & {mask}) >> 1) + 0.5::float) * {width}::float)
)"""
_POINTS_SQL = """
SELECT ST_AsMVT(points, 'observations') FROM (SELECT {centre} AS geom, {attributes} FROM ({rows}) AS visible) AS points
"""
_COUNTS_SQL = """
SELECT ST_AsMVT(squares, 'counts') FROM (
    SELECT {centre} AS geom, sum(row_count)::bigint AS count, shown_confirmed AS confirmed,
           (array_agg(current_class ORDER BY row_count DESC, current_class))[1] AS class,
           sum(value_sum) / sum(row_count) AS value, {zoom} AS zoom,
           (sum(sum(row_count)) OVER (PARTITION BY square))::bigint AS total
    FROM ({rows}) AS visible WHERE row_count > 0 GROUP BY square, shown_confirmed
) AS squares
"""
# PostgreSQL runs only the branch that it takes.
_POINTS_OR_COUNTS_SQL = """
SELECT CASE WHEN EXISTS (SELECT FROM ({keys}) AS visible OFFSET {max_point_count}) THEN ({counts}) ELSE ({points}) END
"""


@dataclass(frozen=True)
class TileStatement:
    """A query for any tile of one zoom. Its only parameter, `$1`, is the result of `compute_tile_key`."""

    sql: str
    is_reusable: bool  # the SQL holds nothing that may become stale, and one query plan suits every tile

    def render_tile(self, tile_key: int) -> bytes:
        connection.ensure_connection()
        with connection.wrap_database_errors, psycopg.RawCursor(connection.connection) as cursor:
            [(tile,)] = cursor.execute(self.sql, [tile_key], binary=True)
        return tile


def is_valid_tile(zoom: int, column: int, row: int, max_zoom: int = MAX_ZOOM) -> bool:
    return zoom <= max_zoom and max(column, row) < 2**zoom


def compute_tile_key(zoom: int, column: int, row: int) -> int:
    key = 0
    for bit in range(zoom):
        key |= (column >> bit & 1) << (2 * bit)
        key |= (row >> bit & 1) << (2 * bit + 1)
    return key


def compile_tile_statement(member: Member, query: Mapping[str, str], measure: str, zoom: int) -> TileStatement:
    """Return the query for Mapbox vector tiles of the observations and samples that match the filters in `query`.

    If `measure` names a soil property, only those with that property are included, and `value` holds it.
    """
    key = build_key_expression(member)
    observations, samples = (records.annotate(map_key=key) for records in _select_records(member, query, measure))
    observation_sets = split_by_values_index(observations) if measure else [observations]
    value = Cast(KT(f"values__{measure}__0") if measure else Value(None), FloatField())

    rollup_source = select_square_rollups(member, query, measure, zoom + SQUARE_BITS)
    record_sources = [
        CountSource(records, KEY_LEVEL, Count("*"), Sum(value)) for records in (*observation_sets, samples)
    ]
    sql = _compile_counts(zoom, [rollup_source] if rollup_source else record_sources)
    allows_points = zoom >= MIN_POINT_ZOOM and not has_only_coarse_positions(member)
    if allows_points:
        observation_sets = [_restrict_to_tile(records, zoom, KEY_LEVEL) for records in observation_sets]
        samples = _restrict_to_tile(samples, zoom, KEY_LEVEL)
        sql = _POINTS_OR_COUNTS_SQL.format(
            keys=_compile_union([records.values("map_key") for records in (*observation_sets, samples)]),
            max_point_count=MAX_POINT_COUNT,
            counts=sql,
            points=_compile_points(zoom, observation_sets, samples, value),
        )
    reads_few_rows = allows_points or rollup_source is not None
    return TileStatement(sql, is_reusable=reads_few_rows and get_active_filters(query).keys() <= REUSABLE_FILTERS)


def _select_records(member: Member, query: Mapping[str, str], measure: str) -> list[QuerySet[Any]]:
    """Return the observations and the samples, with `shown_confirmed`. For a `measure`, it means a lab's value."""
    confirmed = {"true": True, "false": False}.get(query.get("confirmed", "")) if measure else None
    if confirmed is not None:
        query = {name: text for name, text in query.items() if name != "confirmed"}
    selection = select_records(member, query)
    observations: QuerySet[Any] = selection.observations
    samples = selection.samples
    if not measure:
        return [records.annotate(shown_confirmed=F("is_confirmed")) for records in (observations, samples)]
    number_count = Func(KeyTransform(measure, "values"), function="jsonb_array_length", output_field=IntegerField())
    conditions = {} if confirmed is None else {"shown_confirmed": confirmed}
    return [
        records.annotate(shown_confirmed=Exact(number_count, 1)).filter(values__has_key=measure, **conditions)
        for records in (observations.exclude(build_hidden_results_filter(member)), samples)
    ]


def _restrict_to_tile(rows: QuerySet[Any], zoom: int, key_zoom: int) -> QuerySet[Any]:
    """Keep the rows whose `map_key`, which is at `key_zoom`, lies in the tile `$1`."""
    shift = 2 * (key_zoom - zoom)
    first_key = RawSQL("$1::bigint << %s", [shift])
    end_key = RawSQL("($1::bigint + 1) << %s", [shift])
    return rows.filter(map_key__gte=first_key, map_key__lt=end_key)


def _compile_points(
    zoom: int, observation_sets: Sequence[QuerySet[Any]], samples: QuerySet[Any], value: Expression
) -> str:
    columns = ("map_key", "uuid", "kind", "current_class", "shown_confirmed", "confidence")
    flags = build_flags_expression()
    row_sets = [observations.values(*columns, value=value, shown_flags=flags) for observations in observation_sets]
    row_sets.append(samples.values(*columns, value=value, shown_flags=Value("")))
    attributes = [f"{sql} AS {name}" for name, sql in POINT_ATTRIBUTES.items() if OBSERVATION_FIELDS.allows(name)]
    centre = _compile_centre("map_key", zoom, KEY_LEVEL)
    return _POINTS_SQL.format(centre=centre, attributes=", ".join(attributes), rows=_compile_union(row_sets))


def _compile_counts(zoom: int, sources: Sequence[CountSource]) -> str:
    square_zoom = zoom + SQUARE_BITS
    group_sets = []
    for source in sources:
        square = F("map_key").bitrightshift(2 * (source.key_zoom - square_zoom))
        rows = _restrict_to_tile(source.rows, zoom, source.key_zoom)
        groups = rows.values("current_class", "shown_confirmed", square=square)
        group_sets.append(groups.annotate(row_count=source.row_count, value_sum=source.value_sum))
    centre = _compile_centre("square", zoom, square_zoom)
    return _COUNTS_SQL.format(centre=centre, zoom=square_zoom, rows=_compile_union(group_sets))


def _compile_centre(key_column: str, zoom: int, key_zoom: int) -> str:
    squares_across = 2 ** (key_zoom - zoom)
    return _CENTRE_SQL.format(key=key_column, mask=squares_across**2 - 1, width=TILE_EXTENT / squares_across)


def _compile_union(row_sets: Sequence[QuerySet[Any, Any]]) -> str:
    """Return SQL with its values inline, so that a prepared plan can use the partial indexes."""
    return inline_parameters(*join_subqueries([compile_subquery(rows) for rows in row_sets]))
