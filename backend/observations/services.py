"""Amends and excludes stored observations, and records places."""

from datetime import datetime
from uuid import UUID

from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction
from django.utils.translation import gettext

from backend.campaigns.models import Member
from backend.campaigns.permissions import Action, get_curated_campaigns, has_permission
from backend.kinds import KINDS
from backend.observations.metadata import (
    get_position,
    load_stored_metadata,
    normalise_code,
    resolve_metadata,
    validate_metadata,
)
from backend.observations.models import Amendment, Observation, Place
from backend.observations.place_positions import propagate_place_position
from backend.observations.places import get_or_create_place
from backend.observations.state import update_derived_fields
from backend.observations.submission import ErasedError
from ml.metadata import ObservationMetadata


class PlaceDetails(ObservationMetadata, total=False):
    id: str | None  # the client-generated UUID
    farmer: str
    consented_at: datetime | None


@transaction.atomic
def amend_observation(
    observation: Observation,
    author: User | None,
    changes: ObservationMetadata,
    reason: str = "",
    uuid: UUID | None = None,
) -> None:
    """Record a correction and apply it. `author` is None for an import."""
    if not changes:
        raise ValidationError(
            "Name a position, time, place, sample, depth, description, instrument or soil state to correct."
        )
    if "accuracy_m" in changes and "latitude" not in changes:
        raise ValidationError({"accuracy_m": "Give it together with the position that it belongs to."})
    validate_metadata(changes)
    observation.lock()
    Amendment.objects.create(observation=observation, author=author, changes=changes, reason=reason, uuid=uuid)
    resolve_metadata(observation, *load_stored_metadata(observation))
    if "sample" in changes and author and get_curated_campaigns(author).filter(pk=observation.campaign_id).exists():
        confirm_sample(observation)
    update_derived_fields(observation)
    KINDS[observation.kind].hooks.after_amendment(observation)


def confirm_sample(observation: Observation) -> None:
    """Link the locked observation to the sample that it names, so that they share a location. Does not save."""
    observation.confirmed_sample_id = observation.sample_id
    resolve_metadata(observation, *load_stored_metadata(observation))


@transaction.atomic
def set_exclusion(observation: Observation, author: User | None, reason: str) -> None:
    """Exclude the observation, or include it again if `reason` is empty. `author` is None for an import."""
    observation.lock()
    if (
        author
        and observation.excluded
        and observation.excluded_by_id != author.pk
        and not get_curated_campaigns(author).filter(pk=observation.campaign_id).exists()
    ):
        raise PermissionDenied(
            gettext("A curator excluded this observation, or it is practice. Only they can change that.")
        )
    observation.excluded = reason
    observation.excluded_by = author if reason else None
    update_derived_fields(observation)
    KINDS[observation.kind].hooks.after_exclusion_change(observation)


def can_change_place(member: Member, place: Place) -> bool:
    return place.created_by_id == member.user_id or has_permission(member, Action.CURATE)


@transaction.atomic
def record_place(member: Member, code: str, details: PlaceDetails) -> tuple[Place, bool]:
    """Create a place, or update one that `member` created or curates. Return it, and whether it is new.

    The place is identified by `details["id"]` if that is given, and otherwise by `code`.
    """
    details = details | {"place": code}
    validate_metadata(details)
    code = normalise_code(code)
    place_id = details.get("id")
    place, is_new = get_or_create_place(member.campaign, code, place_id, None, member.user)
    if place_id and member.campaign.place_tombstones.filter(uuid=place_id).exists():
        raise ErasedError(gettext("This place has been erased on request, and is not stored again."))
    place.refresh_from_db(from_queryset=Place.objects.select_for_update())
    if not can_change_place(member, place):
        raise PermissionDenied(gettext("Someone else made this place, so only they or a curator can change it."))
    if "latitude" in details:
        place.position = get_position(details)
    place.farmer = details.get("farmer", place.farmer)
    place.consented_at = details.get("consented_at", place.consented_at)
    place.clean()
    place.save()
    if "latitude" in details:
        propagate_place_position(place)
    return place, is_new
