"""Looks up or creates the place that a request names."""

from uuid import UUID

from django.contrib.auth.models import User
from django.contrib.gis.geos import Point
from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction

from backend.campaigns.models import Campaign
from backend.observations.models import CODE_LENGTH, Place

SUFFIX_LENGTHS = (4, 8, 32)


def get_or_create_place(
    campaign: Campaign, code: str, place_id: str | None, position: Point | None, author: User | None
) -> tuple[Place, bool]:
    """Return the place with the UUID `place_id`, or without one the place with `code`, and whether it is new.

    `position` and `author` apply only to a new place. A new UUID whose code is taken gets a suffixed code.
    """
    defaults = {"position": position, "created_by": author}
    if not place_id:
        return campaign.places.get_or_create(code__iexact=code, defaults=defaults | {"code": code})
    for candidate in _list_candidate_codes(code, UUID(place_id)):
        try:
            with transaction.atomic():
                return campaign.places.get_or_create(uuid=place_id, defaults=defaults | {"code": candidate})
        except IntegrityError:
            continue  # the code is taken; get_or_create handles a concurrent insert of the same UUID
    raise ValidationError({"code": f"{code!r} is taken, also with each suffix of id {place_id}. Use a new id."})


def _list_candidate_codes(code: str, uuid: UUID) -> list[str]:
    """The suffix comes from the UUID. A counter would reveal how many places share the code, and match real codes."""
    suffixes = [f"-{uuid.hex[:length].upper()}" for length in SUFFIX_LENGTHS]
    return [code, *(code[: CODE_LENGTH - len(suffix)] + suffix for suffix in suffixes)]
