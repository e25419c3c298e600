"""The rows that a member may view."""

from collections.abc import Collection

from django.db.models import Q, QuerySet

from backend.campaigns.models import Member
from backend.campaigns.permissions import Action, has_permission
from backend.observations.models import Observation, ObservationQuerySet, Place, Sample


def get_visible_observations(member: Member) -> ObservationQuerySet:
    observations = member.campaign.observations.all()
    if has_permission(member, Action.CURATE):
        return observations
    is_sender = Q(sender=member.user_id)
    if has_permission(member, Action.VIEW_RESULTS):
        return observations.filter(is_sender | Q(excluded=""))
    return observations.filter(is_sender)


def get_visible_places(member: Member) -> QuerySet[Place]:
    places = member.campaign.places.all()
    return places if has_permission(member, Action.VIEW_POSITIONS) else places.filter(created_by=member.user_id)


def can_view_place(member: Member, place: Place) -> bool:
    """Return whether `get_visible_places` includes `place`."""
    return has_permission(member, Action.VIEW_POSITIONS) or place.created_by_id == member.user_id


def get_place_observations(member: Member, places: Collection[Place]) -> ObservationQuerySet:
    """Return what the records of visible `places` list. Having named a code first gives nobody else's observations."""
    observations = get_visible_observations(member).filter(place__in=places)
    return observations if has_permission(member, Action.VIEW_POSITIONS) else observations.filter(sender=member.user_id)


def get_place_samples(member: Member, places: Collection[Place]) -> QuerySet[Sample]:
    """Like `get_place_observations`, for samples."""
    samples = member.campaign.samples.filter(place__in=places)
    if has_permission(member, Action.VIEW_POSITIONS):
        return samples
    return samples.filter(Q(recorded_by=member.user_id) | Q(located_by=member.user_id))


def get_visible_samples(member: Member) -> QuerySet[Sample]:
    samples = member.campaign.samples.all()
    if has_permission(member, Action.VIEW_RESULTS):
        return samples
    return samples.filter(Q(recorded_by=member.user_id) | Q(located_by=member.user_id))


def restrict_to_visible_details(member: Member, observations: QuerySet[Observation]) -> QuerySet[Observation]:
    """Return the subset of `observations` for which `can_view_details` is true."""
    return observations if has_permission(member, Action.CURATE) else observations.filter(sender=member.user_id)


def restrict_to_visible_sample_codes(
    member: Member, samples: QuerySet[Sample], *, with_place: bool
) -> QuerySet[Sample]:
    """Return those of `samples` in which `redact_sample` leaves the code and, if `with_place`, the place."""
    if has_permission(member, Action.CURATE):
        return samples
    samples = samples.filter(recorded_by=member.user_id)
    if not with_place or has_permission(member, Action.VIEW_POSITIONS):
        return samples
    is_located_by_member = Q(position__isnull=False, located_by=member.user_id)
    return samples.filter(is_located_by_member | Q(position=None, place__created_by=member.user_id))
