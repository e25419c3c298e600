"""Selects the rollup rows that stand for the records that a member may view and that pass the filters."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from django.db.models import Expression, F, FloatField, Func, IntegerField, QuerySet, Sum, Value
from django.db.models.functions import Cast

from backend.campaigns.models import Member
from backend.campaigns.permissions import Action, has_permission
from backend.maps import rollups
from backend.maps.filters import ObservationFilter, apply_filters, get_active_filters
from backend.observations.visibility import has_only_coarse_positions

KEY_FILTERS = frozenset({"kind", "exclude_kind", "classes", "confirmed"})  # on columns that every rollup has
RANGE_FILTERS = frozenset({"min_confidence", "datetime"})  # each has a sorted rollup
UNIX_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class CountSource:
    """Rows with `map_key`, `current_class` and `shown_confirmed`, and the aggregates of a group of them."""

    rows: QuerySet[Any]
    key_zoom: int  # of `map_key`
    row_count: Expression
    value_sum: Expression


def select_total_rollups(member: Member, query: Mapping[str, str]) -> QuerySet[Any] | None:
    """Return the campaign's totals that match `query`, or None if `member` or `query` needs the records."""
    filters = get_active_filters(query)
    if not _can_read_rollups(member) or not filters.keys() <= KEY_FILTERS:
        return None
    return apply_filters(member, filters, member.campaign.rollups.filter(measure="", level=rollups.TOTAL_LEVEL))


def select_square_rollups(
    member: Member, query: Mapping[str, str], measure: str, square_zoom: int
) -> CountSource | None:
    """Return the coarsest rollups that resolve `square_zoom` and the valid `query`, or None if there are none."""
    filters = get_active_filters(query)
    range_names = filters.keys() - KEY_FILTERS
    if not _can_read_rollups(member) or not range_names <= RANGE_FILTERS or len(range_names) + bool(measure) > 1:
        return None
    levels = rollups.SORTED_SQUARE_LEVELS if range_names else rollups.SQUARE_LEVELS
    level = _select_level(member, square_zoom, levels)
    if level is None:
        return None

    rows: QuerySet[Any] = member.campaign.rollups.filter(measure=measure)
    row_count = Sum("count")
    value_sum: Expression = Sum("total")
    for name in range_names:
        rows = member.campaign.sorted_rollups.filter(filter_name=name)
        minimum, maximum = _get_number_range(member, name, filters.pop(name))
        row_count = Sum(F("sign") * (_count_up_to(maximum) - _count_up_to(math.nextafter(minimum, -math.inf))))
        value_sum = Cast(Value(None), FloatField())
    rows = rows.filter(level=level).annotate(map_key=F("key"), shown_confirmed=F("is_confirmed"))
    return CountSource(apply_filters(member, filters, rows), rollups.get_key_zoom(level), row_count, value_sum)


def _can_read_rollups(member: Member) -> bool:
    return has_permission(member, Action.VIEW_RESULTS)  # the rollups count everyone's records


def _select_level(member: Member, square_zoom: int, square_levels: tuple[int, ...]) -> int | None:
    if has_only_coarse_positions(member):
        return rollups.CELL_LEVEL
    return next((level for level in square_levels if level >= square_zoom), None)


def _get_number_range(member: Member, name: str, text: str) -> tuple[float, float]:
    """Return the inclusive bounds of a range filter, as `maps_expand_sorted_delta` encodes its numbers."""
    filters = ObservationFilter({name: text}, member=member)
    value = filters.form.fields[name].clean(text)
    if name == "min_confidence":
        return float(value), math.inf
    start, end = filters.resolve_interval(value)
    return _to_microseconds(start) if start else -math.inf, _to_microseconds(end) if end else math.inf


def _to_microseconds(moment: datetime) -> float:
    return (moment - UNIX_EPOCH) / timedelta(microseconds=1)


def _count_up_to(maximum: float) -> Func:
    """Count the elements of `numbers` that are at most `maximum`, by binary search."""
    return Func(Value(maximum), F("numbers"), function="width_bucket", output_field=IntegerField())
