"""The bounding box of a campaign's observations and samples, read from the rollups where possible."""

import math

from django.contrib.gis.db.models import Extent
from django.db.models import BigIntegerField, F, Func, Max, Min

from backend.campaigns.models import Member
from backend.campaigns.permissions import Action, has_permission
from backend.maps import rollups
from backend.maps.selection import select_records
from backend.observations.visibility import build_position_expression, has_only_coarse_positions

MIN_SQUARES_ACROSS = 8  # a finer rollup level is read until the extent spans this many squares


def get_visible_extent(member: Member) -> list[float] | None:
    """Return the west, south, east and north bounds of the positions that `member` can view, rounded outwards."""
    if not has_permission(member, Action.VIEW_RESULTS):
        return _compute_own_extent(member)

    column = Func(F("key"), function="deinterleave_bits", output_field=BigIntegerField())
    row = Func(F("key").bitrightshift(1), function="deinterleave_bits", output_field=BigIntegerField())
    levels = [rollups.CELL_LEVEL] if has_only_coarse_positions(member) else rollups.SQUARE_LEVELS
    for level in levels:
        squares = member.campaign.rollups.filter(measure="", level=level)
        bounds = squares.aggregate(west=Min(column), east=Max(column) + 1, north=Min(row), south=Max(row) + 1)
        if bounds["west"] is None:
            return None
        if max(bounds["east"] - bounds["west"], bounds["south"] - bounds["north"]) >= MIN_SQUARES_ACROSS:
            break

    grid_size = 2 ** rollups.get_key_zoom(level)
    return [
        _to_longitude(bounds["west"] / grid_size),
        _to_latitude(bounds["south"] / grid_size),
        _to_longitude(bounds["east"] / grid_size),
        _to_latitude(bounds["north"] / grid_size),
    ]


def _compute_own_extent(member: Member) -> list[float] | None:
    selection = select_records(member, {})
    extent = Extent(build_position_expression(member))
    extents = [records.aggregate(extent=extent)["extent"] for records in (selection.observations, selection.samples)]
    if not any(extents):
        return None
    west, south, east, north = zip(*filter(None, extents), strict=True)
    return [min(west), min(south), max(east), max(north)]


def _to_longitude(x_fraction: float) -> float:
    return 360 * x_fraction - 180


def _to_latitude(y_fraction: float) -> float:
    """Invert the Web Mercator projection. `y_fraction` is 0 at the northern edge and 1 at the southern edge."""
    return math.degrees(math.atan(math.sinh(math.pi * (1 - 2 * y_fraction))))
