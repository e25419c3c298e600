"""Who may view an exact position, and the coarse one that others get."""

import math

from django.contrib.gis.db.models import PointField
from django.contrib.gis.geos import GEOSGeometry, Point
from django.db.models import Case, Expression, F, Q, QuerySet, Value, When

from backend.campaigns.models import Member
from backend.campaigns.permissions import Action, has_permission
from backend.observations.models import Observation, Sample, Source
from backend.observations.visibility.rows import (
    restrict_to_visible_details,
)

CELLS_PER_DEGREE = 5


def get_sample_position(member: Member, sample: Sample) -> tuple[Point | None, bool]:
    """Return the position of `sample`, or else of its place, as `member` may view it, and whether it is exact."""
    position = sample.effective_position
    if has_permission(member, Action.VIEW_POSITIONS) or sample.locator_id == member.user_id:
        return position, True
    return position and get_cell_centre(position), False


def get_cell_centre(position: Point) -> Point:
    """Return what the SQL function `coarse_cell` does."""
    column = math.floor(min(position.x, 179.9) * CELLS_PER_DEGREE)
    row = math.floor(min(position.y, 89.9) * CELLS_PER_DEGREE)
    return Point((column + 0.5) / CELLS_PER_DEGREE, (row + 0.5) / CELLS_PER_DEGREE, srid=4326)


def can_view_position(member: Member, observation: Observation) -> bool:
    """Return whether `member` gets the exact position. Naming someone else's sample or place does not give it."""
    return is_located_by(member, observation) or has_permission(member, Action.VIEW_POSITIONS)


def has_only_coarse_positions(member: Member) -> bool:
    """Return whether the member's map shows everyone's observations, but only by cell."""
    return has_permission(member, Action.VIEW_RESULTS) and not has_permission(member, Action.VIEW_POSITIONS)


def build_exact_position_filter(member: Member) -> Q | Value:
    """Return `can_view_position` as a query expression."""
    return Value(True) if has_permission(member, Action.VIEW_POSITIONS) else build_located_by_filter(member)


def restrict_to_visible_places(member: Member, observations: QuerySet[Observation]) -> QuerySet[Observation]:
    """Return the subset of `observations` for which the member has `Access.PLACE_CODE`."""
    observations = restrict_to_visible_details(member, observations)
    if has_permission(member, Action.VIEW_POSITIONS):
        return observations
    return observations.filter(build_located_by_filter(member) | Q(position_source=Source.PLACE))


def build_position_expression(member: Member) -> Expression | F:
    """Select the exact position where `member` may view it, and otherwise the centre of its cell."""
    if has_permission(member, Action.VIEW_POSITIONS):
        return F("position")
    return Case(When(build_located_by_filter(member), then="position"), default="cell", output_field=PointField())


def build_key_expression(member: Member) -> Expression | F:
    """Select the Morton key at which the member's tiles show an observation."""
    if has_permission(member, Action.VIEW_POSITIONS):
        return F("position_key")
    if has_only_coarse_positions(member):
        return F("cell_key")
    return Case(When(build_located_by_filter(member), then="position_key"), default="cell_key")


def build_area_filter(member: Member, shape: GEOSGeometry) -> Q:
    """Match the rows whose `build_position_expression` lies in `shape`, in a form that can use the spatial indexes."""
    if has_permission(member, Action.VIEW_POSITIONS):
        return Q(position__intersects=shape)
    is_exact = build_located_by_filter(member)
    return (is_exact & Q(position__intersects=shape)) | (~is_exact & Q(cell__intersects=shape))


def is_located_by(member: Member, observation: Observation) -> bool:
    return observation.sender_id == member.user_id and not observation.has_third_party_position


def build_located_by_filter(member: Member) -> Q:
    """Return `is_located_by` as a query expression."""
    return Q(sender=member.user_id, sender__isnull=False, has_third_party_position=False)
