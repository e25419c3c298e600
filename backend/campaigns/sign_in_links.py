"""Single-use links with which an expert or curator gets access.

A link is a member's invitation with a signature. Every curator of the campaign can read the code, but not the link.
"""

from django.conf import settings
from django.contrib.auth.models import User
from django.core.signing import BadSignature, Signer
from django.db import transaction
from django.urls import reverse
from django.utils import timezone

from backend.campaigns.audit import record_audit_entry
from backend.campaigns.invitations import create_member_invitation
from backend.campaigns.models import Invitation, Member, Role
from backend.campaigns.permissions import get_curated_campaigns, get_reviewers


@transaction.atomic
def create_link(member: Member, curator: User) -> tuple[Invitation, str]:
    """Return a new invitation for `member` and its URL. Their unused links and rejoin codes are revoked."""
    member.rejoin_codes.filter(revoked_at=None, uses=0).update(revoked_at=timezone.now())
    invitation = create_member_invitation(member, curator, "Sign-in link")
    return invitation, settings.PUBLIC_URL + reverse("welcome", args=[_create_signer().sign(invitation.code)])


def find_invitation(signed_code: str) -> Invitation | None:
    """Return the link's invitation, used or not, unless it has expired or its member or author has lost their role."""
    try:
        code = _create_signer().unsign(signed_code)
    except BadSignature:
        return None
    invitation = Invitation.objects.filter(code=code, revoked_at=None, expires_at__gt=timezone.now()).first()
    if not invitation or not invitation.created_by:
        return None
    is_author_curator = get_curated_campaigns(invitation.created_by).filter(pk=invitation.campaign_id).exists()
    is_reviewer = get_reviewers(invitation.campaign).filter(rejoin_codes=invitation).exists()
    return invitation if is_author_curator and is_reviewer else None


def can_set_password(member: Member, author: User | None) -> bool:
    """Return whether a link by `author` may give `member` a first password.

    The author can use the link too, so the password must open no campaign that they do not curate.
    """
    user = member.user
    if not author or member.role != Role.CURATOR or user.has_usable_password():
        return False
    if author.is_superuser:
        return True
    return not user.is_superuser and not user.memberships.exclude(campaign__in=get_curated_campaigns(author)).exists()


@transaction.atomic
def use_link(invitation: Invitation, member: Member, password: str | None) -> bool:
    """Use up the link, and set `password`, which requires `can_set_password`. Return False if it was already used."""
    if not Invitation.objects.filter(pk=invitation.pk, uses=0).update(uses=1):
        return False
    if password:
        member.user.set_password(password)
        member.user.save(update_fields=["password"])
        Member.objects.filter(pk=member.pk).update(password_issued_by=invitation.created_by)
    record_audit_entry(member.campaign_id, member.user, member, "Used the sign-in link.")
    return True


def _create_signer() -> Signer:
    """A signer needs the secret key, which is not yet set when some commands import this module."""
    return Signer(salt="sign-in link", sep=".")
