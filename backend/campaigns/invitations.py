"""Invitation codes, with which a person joins a campaign without an e-mail address or password."""

import re
from collections.abc import Sequence
from datetime import timedelta
from uuid import UUID

from django.conf import settings
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone
from django.utils.crypto import get_random_string, salted_hmac
from django.utils.text import slugify
from django.utils.translation import gettext as _

from backend.campaigns import services
from backend.campaigns.audit import record_audit_entry
from backend.campaigns.models import Invitation, Member, Role
from backend.core import mail

REJOIN_CODE_LIFETIME = timedelta(days=7)
USERNAME_SUFFIX_CHARACTERS = "abcdefghjkmnpqrstuvwxyz23456789"


def get_invitation_url(invitation: Invitation) -> str:
    """Return the field app's URL. The code is in the fragment, which browsers do not send, so no log contains it."""
    return f"{settings.PHONE_URL}/app/#join/{invitation}"


def send_invitation(invitation: Invitation, url: str, address: str) -> bool:
    """Send `url` to `address` by e-mail, and return whether the server accepted the message."""
    subject = f"Join {invitation.campaign} on Spadework"
    return mail.send_template(address, subject, "campaigns/invitation.txt", {"invitation": invitation, "url": url})


@transaction.atomic
def join_campaign(code: str, name: str, attempt: UUID, existing_tokens: Sequence[str] = ()) -> tuple[Member, str, bool]:
    """Return the member, their token, and whether the invitation created the member.

    A client that lost the response repeats its `attempt`, which does not count as a use. A person who is a member
    through one of `existing_tokens` keeps that membership and token.
    """
    code = _normalise_code(code)
    token = "sw_" + salted_hmac("join", f"{code} {attempt}", algorithm="sha256").hexdigest()[:40]
    invitation = Invitation.objects.select_for_update().filter(code=code).first()
    if invitation:
        membership = _resume_membership(invitation, existing_tokens)
        if membership:
            return *membership, False
        member = services.get_member_by_token(token)
        if member:
            return member, token, invitation.member is None
    if not invitation or not invitation.is_open or services.is_token_issued(token):
        raise _create_code_error()
    member = invitation.member or _create_member(invitation, name)
    change = "Rejoined." if invitation.member else "Joined by invitation."
    record_audit_entry(member.campaign_id, member.user, member, change)
    invitation.uses += 1
    invitation.save(update_fields=["uses"])
    return member, services.issue_token(member, token), invitation.member is None


def look_up_invitation(code: str, existing_tokens: Sequence[str] = ()) -> tuple[Invitation, str | None]:
    """Return the invitation, and the one of `existing_tokens` whose membership `join_campaign` would leave unchanged.

    Nothing is stored. A code that `join_campaign` would reject raises the same error.
    """
    invitation = Invitation.objects.select_related("campaign").filter(code=_normalise_code(code)).first()
    if not invitation:
        raise _create_code_error()
    for member, token in _list_memberships(invitation, existing_tokens):
        if member.is_practising == invitation.is_practice:
            return invitation, token
    if not invitation.is_open:
        raise _create_code_error()
    return invitation, None


def _normalise_code(code: str) -> str:
    return re.sub(r"[\W_]", "", code).upper()


def _create_code_error() -> ValidationError:
    return ValidationError({"code": _("This code is wrong, or no longer valid. Ask for a new one.")})


def _list_memberships(invitation: Invitation, tokens: Sequence[str]) -> list[tuple[Member, str]]:
    """Return each of `tokens` that is valid in the invitation's campaign, with its member. None for a rejoin code."""
    if invitation.member_id:
        return []
    memberships = [(services.get_member_by_token(token), token) for token in tokens]
    return [(member, token) for member, token in memberships if member and member.campaign_id == invitation.campaign_id]


def _resume_membership(invitation: Invitation, tokens: Sequence[str]) -> tuple[Member, str] | None:
    """Return the member of the invitation's campaign that one of `tokens` belongs to, and that token.

    An open real invitation ends a member's practice. A practice invitation never matches a real member, because their
    work would then be excluded.
    """
    memberships = _list_memberships(invitation, tokens)
    for member, token in memberships:
        if member.is_practising == invitation.is_practice:
            return member, token
    if not memberships or invitation.is_practice or not invitation.is_open:
        return None
    member, token = memberships[0]
    member.is_practising = False
    member.save(update_fields=["is_practising"])
    invitation.uses += 1
    invitation.save(update_fields=["uses"])
    record_audit_entry(member.campaign_id, member.user, member, "Ended practice by invitation.")
    return member, token


@transaction.atomic
def create_rejoin_invitation(member: Member, curator: User | None) -> Invitation:
    """Return a single-use invitation for a member who lost their phone, and revoke their tokens and earlier codes."""
    services.revoke_credentials(member)
    return create_member_invitation(member, curator, "Rejoin")


def create_member_invitation(member: Member, curator: User | None, purpose: str) -> Invitation:
    return Invitation.objects.create(
        campaign=member.campaign,
        title=f"{purpose}: {member.name}"[:100],
        member=member,
        max_uses=1,
        expires_at=timezone.now() + REJOIN_CODE_LIFETIME,
        created_by=curator,
    )


def _create_member(invitation: Invitation, name: str) -> Member:
    if not name:
        raise ValidationError({"name": _("Give your name.")})
    username = f"{slugify(name)[:40] or 'surveyor'}-{get_random_string(8, USERNAME_SUFFIX_CHARACTERS)}"
    member = services.add_member(invitation.campaign, username, Role.CONTRIBUTOR)
    member.user.first_name = name
    member.user.save(update_fields=["first_name"])
    member.is_practising = invitation.is_practice
    member.save(update_fields=["is_practising"])
    return member
