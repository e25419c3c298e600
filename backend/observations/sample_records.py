"""Records and deletes samples on a member's behalf.

Naming someone else's sample is refused, because two bags with one code would get each other's lab results. Codes can be
guessed, so the refusal shows only that the code is in use.
"""

from datetime import datetime
from typing import Any

from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction
from django.utils.translation import gettext

from backend.campaigns.models import Member
from backend.campaigns.permissions import Action, has_permission
from backend.observations import samples
from backend.observations.metadata import get_position, normalise_code, validate_metadata
from backend.observations.models import Sample
from backend.observations.places import get_or_create_place
from backend.observations.sample_recorders import claim_sample
from ml.metadata import ObservationMetadata

_PLAIN_FIELDS = ("top_cm", "bottom_cm", "sent_at")


class SampleDetails(ObservationMetadata, total=False):
    sent_at: datetime | None


@transaction.atomic
def record_sample(member: Member, code: str, details: SampleDetails) -> Sample:
    """Create a sample, or update it. Return it, or an unsaved one if `member` is practising.

    Its owners, experts and curators may fill empty fields. Only the member who located it and curators may overwrite.
    Practice is not stored, because it would make the member the recorder of a real bag.
    """
    validate_metadata(details | {"sample": code})
    code = normalise_code(code)
    changes: dict[str, Any] = {name: value for name, value in details.items() if name in _PLAIN_FIELDS}
    if member.is_practising:
        return Sample(campaign=member.campaign, code=code, **changes)
    if "latitude" in details:
        changes["position"] = get_position(details)
    if details.get("place"):
        place_code = normalise_code(details["place"])
        changes["place"], _ = get_or_create_place(
            member.campaign, place_code, details.get("place_id"), changes.get("position"), member.user
        )
    sample = samples.get_or_create_sample(member.campaign, code)
    claim_sample(sample, member.user)
    if not _can_apply_changes(member, sample, changes):
        raise PermissionDenied(gettext("Someone else recorded a bag with this code. Check the code, or use another."))
    _apply_changes(member, sample, changes)
    return sample


def _can_apply_changes(member: Member, sample: Sample, changes: dict[str, Any]) -> bool:
    if member.user_id not in sample.owner_ids and not has_permission(member, Action.REVIEW):
        return False
    # An equal value counts too. Otherwise the response would confirm a guess of the stored value.
    overwrites_field = any(getattr(sample, name) is not None for name in changes)
    return not overwrites_field or sample.located_by_id == member.user_id or has_permission(member, Action.CURATE)


def _apply_changes(member: Member, sample: Sample, changes: dict[str, Any]) -> None:
    is_recorder = sample.recorded_by_id == member.user_id
    if not sample.position and ("position" in changes or (not sample.located_by_id and is_recorder)):
        sample.located_by = member.user
    if "position" in changes:
        sample.is_located_by_scan = False
    for name, value in changes.items():
        setattr(sample, name, value)
    sample.save()
    samples.propagate_sample_change(sample)


@transaction.atomic
def delete_sample(member: Member, code: str) -> None:
    """Delete a sample that `member` recorded and located. Any other code, known or not, is ignored."""
    recorded_samples = member.campaign.samples.filter(
        recorded_by=member.user_id, located_by=member.user_id, awaits_confirmation=False
    )
    sample = recorded_samples.filter(code__iexact=normalise_code(code)).select_for_update().first()
    if not sample:
        return
    if sample.sent_at or sample.observations.exists() or hasattr(sample, "analysis"):
        raise ValidationError(
            {"code": gettext("It has scans or has been to the lab, so only a curator can delete it.")}
        )
    sample.delete()
