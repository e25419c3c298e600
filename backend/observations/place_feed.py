"""The changes to a member's places, for clients that cache them.

Removals leave no row to report. A client detects them from `count`: the feed misses no place, so a client that has
more places than that has removed ones, and then fetches the keys that remain.
"""

from dataclasses import dataclass
from typing import NamedTuple
from uuid import UUID

from django.db.models import FloatField, Func

from backend.campaigns.models import Member
from backend.campaigns.permissions import Action, has_permission
from backend.observations.change_feed import Cursor, read_page
from backend.observations.visibility import get_visible_places

PAGE_SIZE = 1000
COORDINATE_DECIMALS = 6  # 11 cm


class PlaceSummary(NamedTuple):
    key: int
    code: str
    uuid: UUID | None
    latitude: float | None
    longitude: float | None


@dataclass(frozen=True)
class PlaceChanges:
    places: list[PlaceSummary]
    count: int  # of all visible places
    next_cursor: Cursor
    has_more: bool
    is_reset: bool


def read_place_changes(member: Member, cursor: Cursor) -> PlaceChanges:
    """Return a page of the visible places that changed since `cursor`. The feed restarts if the member's access has."""
    places = get_visible_places(member)
    rows = places.annotate(latitude=_select_coordinate("ST_Y"), longitude=_select_coordinate("ST_X")).values_list(
        "pk", "change_xid", "code", "uuid", "latitude", "longitude", named=True
    )
    page = read_page(rows, cursor, PAGE_SIZE, scope=int(has_permission(member, Action.VIEW_POSITIONS)))
    summaries = [PlaceSummary(row.pk, row.code, row.uuid, row.latitude, row.longitude) for row in page.rows]
    return PlaceChanges(summaries, places.count(), page.next_cursor, page.has_more, page.is_reset)


def _select_coordinate(function: str) -> Func:
    template = f"round({function}(%(expressions)s)::numeric, {COORDINATE_DECIMALS})::float8"
    return Func("position", template=template, output_field=FloatField())


def list_key_ranges(member: Member) -> list[list[int]]:
    """Return the keys of the visible places as ascending, inclusive ranges."""
    ranges: list[list[int]] = []
    for key in get_visible_places(member).order_by("pk").values_list("pk", flat=True):
        if ranges and ranges[-1][1] == key - 1:
            ranges[-1][1] = key
        else:
            ranges.append([key, key])
    return ranges
