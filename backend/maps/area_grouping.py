"""The areas by which a summary groups its rows: grid squares, the zones of a layer, or the whole selection."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import Expression, F, FloatField, Func, QuerySet, Value

from backend.maps.models import ZoneLayer
from backend.maps.subqueries import compile_subquery

type AreaKey = int  # a zone's id, a grid square's column and row, or WHOLE_SELECTION

WHOLE_SELECTION = 0
GRID_ROW_COUNT = 10**6  # more than the finest grid has; a square's key is its column times this, plus its row


@dataclass(frozen=True)
class AreaGrouping:
    grid_degrees: float | None = None
    layer: ZoneLayer | None = None

    @property
    def is_whole_selection(self) -> bool:
        return not self.grid_degrees and not self.layer

    def compile_rows(
        self, rows: QuerySet[Any], position: Expression | F, columns: Sequence[str]
    ) -> tuple[str, Sequence[Any]]:
        """Return SQL that selects `columns` of `rows`, and as `area` the key of each area that contains `position`."""
        if self.is_whole_selection:
            return compile_subquery(rows.values(*columns, area=Value(WHOLE_SELECTION)))
        located_rows = rows.annotate(
            x=Func(position, function="ST_X", output_field=FloatField()),
            y=Func(position, function="ST_Y", output_field=FloatField()),
        )
        rows_sql, parameters = compile_subquery(located_rows.values(*columns, "x", "y"))
        source = f"AS area, located.* FROM ({rows_sql}) AS located"
        if self.layer:
            join = "JOIN maps_zone AS zone ON layer_id = %s AND ST_Intersects(shape, ST_Point(x, y, 4326))"
            return f"SELECT zone.id {source} {join}", [*parameters, self.layer.pk]
        sql = f"SELECT (floor(x / %s) * {GRID_ROW_COUNT} + floor(y / %s))::bigint {source} WHERE x IS NOT NULL"
        return sql, [self.grid_degrees, self.grid_degrees, *parameters]


def get_square_bounds(area: AreaKey, grid_degrees: float) -> list[float]:
    """Return the west, south, east and north bounds of a grid square."""
    column = round(area / GRID_ROW_COUNT)
    row = area - column * GRID_ROW_COUNT
    return [round(index * grid_degrees, 9) for index in (column, row, column + 1, row + 1)]
