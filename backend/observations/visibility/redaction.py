"""A member's access to one record, and the record with only what that access covers."""

from backend.campaigns.models import Member
from backend.campaigns.permissions import Action, has_permission
from backend.observations.models import Observation, Place, Sample, Source
from backend.observations.visibility.depths import can_view_sample_depths
from backend.observations.visibility.fields import (
    FILE_FIELDS,
    HORIZON_FIELDS,
    OBSERVATION_FIELDS,
    PLACE_FIELDS,
    SAMPLE_FIELDS,
    Access,
)
from backend.observations.visibility.positions import can_view_position, get_sample_position
from ml.contract import Json


def can_view_details(member: Member, observation: Observation) -> bool:
    return Access.DETAILS in get_access(member, is_owner=observation.sender_id == member.user_id)


def get_access(member: Member, *, is_owner: bool, is_position_exact: bool = False, names_place: bool = False) -> Access:
    """Return the member's access to a record.

    `is_owner` means that they sent or created it, and `names_place` that its owner supplied the place's code.
    """
    access = Access.POSITION if is_position_exact else Access.PUBLIC
    if is_owner or has_permission(member, Action.CURATE):
        access |= Access.DETAILS
        if is_position_exact or names_place:
            access |= Access.PLACE_CODE
    return access


def redact_observation(member: Member, observation: Observation, record: Json) -> Json:
    """Return the part of `record`, the API's representation of `observation`, that `member` may view."""
    is_exact = can_view_position(member, observation)
    access = get_access(
        member,
        is_owner=observation.sender_id == member.user_id,
        is_position_exact=is_exact,
        names_place=observation.position_source == Source.PLACE,
    )
    redacted = OBSERVATION_FIELDS.redact(record, access)
    redacted["files"] = [FILE_FIELDS.redact(file, access) for file in record["files"]]
    if record["label"] and not OBSERVATION_FIELDS.allows("note", access):
        redacted["label"] = record["label"] | {"note": OBSERVATION_FIELDS.restricted["note"].placeholder}
    if not is_exact and observation.position:
        redacted["latitude"] = observation.cell.y
        redacted["longitude"] = observation.cell.x
    if not can_view_sample_depths(member, observation):
        redacted |= dict.fromkeys(("top_cm", "bottom_cm", "horizon"))
    return redacted


def redact_horizon(member: Member, observation: Observation, record: Json) -> Json:
    """Return the part of `record`, a horizon of the profile `observation`, that `member` may view."""
    return HORIZON_FIELDS.redact(record, get_access(member, is_owner=observation.sender_id == member.user_id))


def redact_place(member: Member, place: Place, record: Json) -> Json:
    """Return the part of `record`, the API's representation of `place`, that `member` may view."""
    return PLACE_FIELDS.redact(record, get_access(member, is_owner=place.created_by_id == member.user_id))


def redact_sample(member: Member, sample: Sample, record: Json) -> Json:
    """Return the part of `record` that `member` may view, with the position of `sample` at their precision."""
    position, is_exact = get_sample_position(member, sample)
    access = get_access(member, is_owner=sample.recorded_by_id == member.user_id, is_position_exact=is_exact)
    position_fields = {
        "latitude": position.y if position else None,
        "longitude": position.x if position else None,
        "position_is_exact": is_exact,
    }
    return SAMPLE_FIELDS.redact(record | position_fields, access)
