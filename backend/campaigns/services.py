"""Changes to campaigns, their vocabularies and members, and the members' passwords and tokens."""

import hashlib
import re
import secrets
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet, Subquery
from django.utils import timezone
from django.utils.text import capfirst, slugify

from backend.campaigns.models import Campaign, Member, Question, Role, Term, Token, TokenTombstone
from backend.core.statements import Parameter, PreparedQuery
from backend.kinds import KINDS


@transaction.atomic
def create_campaign(slug: str, vocabularies: Mapping[str, Sequence[str]] | None = None, **fields: Any) -> Campaign:
    """Create a campaign with its terms and default questions.

    `vocabularies` maps a kind to a list of class names, or to a list with one preset's name. A kind that is missing
    gets its first preset.
    """
    campaign = Campaign(slug=slug, **{"name": slug} | fields)
    # Label Studio has no roles, so any campaign but the demo and the first real one needs the operator's approval.
    is_demo = campaign.is_synthetic and "shares_label_studio" not in fields
    campaign.shares_label_studio |= is_demo or not Campaign.objects.filter(is_synthetic=False).exists()
    campaign.full_clean()
    campaign.save()
    for kind_name in KINDS:
        _add_vocabulary(campaign, kind_name, (vocabularies or {}).get(kind_name, ()))
    Question.objects.bulk_create(
        Question(campaign=campaign, kind=kind.name, key=key, text=text)
        for kind in KINDS.values()
        for key, text in kind.default_questions.items()
    )
    return campaign


def _add_vocabulary(campaign: Campaign, kind_name: str, names: Sequence[str]) -> None:
    kind = KINDS[kind_name]
    names = names or list(kind.vocabulary.presets)[:1]
    preset_name = ",".join(names).lower()
    add_terms(campaign, kind_name, kind.vocabulary.presets.get(preset_name, names))
    for code, term_fields in kind.vocabulary.preset_fields.get(preset_name, {}).items():
        campaign.terms.filter(kind=kind_name, code=code).update(**term_fields)


def build_term_code(name: str) -> str:
    """Return the same code for "Brown Spot" and "brown_spot". Combining marks are vowels in many scripts, and stay."""
    normalized_name = unicodedata.normalize("NFKC", name).lower()
    code = "".join(character if unicodedata.category(character)[0] in "LMN" else "_" for character in normalized_name)
    return re.sub("_+", "_", code).strip("_")


def add_terms(campaign: Campaign, kind: str, names: Iterable[str]) -> None:
    for name in names:
        default_fields = {"code": build_term_code(name), "name": capfirst(name.replace("_", " ").strip())}
        term = Term(campaign=campaign, kind=kind, **default_fields | KINDS[kind].vocabulary.parse_term(name))
        try:
            term.full_clean()
        except ValidationError as error:
            raise ValidationError(f'The class "{name}": {" ".join(error.messages)}') from error
        term.save()


@transaction.atomic
def add_member(campaign: Campaign, username: str, role: str, email: str = "") -> Member:
    """Create the user and the membership if they do not exist, and set the member's `role`."""
    user = User.objects.filter(username=username).first()
    if user is None:
        user = User(username=username, email=email or (username if "@" in username else ""))
        user.set_unusable_password()
        user.full_clean()
        user.save()
    member = Member.objects.filter(campaign=campaign, user=user).first() or Member(campaign=campaign, user=user)
    if member.pk is None:
        _invalidate_exposed_password(user, campaign)
    member.role = role
    # Label Studio identifies users by e-mail address, but sends no mail.
    placeholder_email = f"{slugify(username) or f'user-{user.pk}'}@spadework.invalid"
    member.review_email = email or member.review_email or user.email or placeholder_email
    member.full_clean()
    save_member(member)
    return member


@transaction.atomic
def save_member(member: Member) -> None:
    """Save `member`, or raise ValidationError if that would leave the campaign without a curator."""
    # The lock serialises two curators who demote each other.
    list(member.campaign.members.filter(role=Role.CURATOR).order_by("pk").select_for_update())
    member.clean()
    member.save()
    if member.role == Role.REMOVED:
        revoke_credentials(member)
    if member.role == Role.CURATOR:
        User.objects.filter(pk=member.user_id).update(is_staff=True)


def remove_member(member: Member) -> None:
    """End all of the member's access, and keep their data."""
    member.role = Role.REMOVED
    save_member(member)


def is_password_exposed(user: User, campaign: Campaign | None = None) -> bool:
    """Return whether a curator from outside `campaign` created the login of `user`, and so may still hold it."""
    campaign_curators = Member.objects.filter(campaign=campaign, role=Role.CURATOR).values("user")
    issued_by_curator = user.memberships.filter(password_issued_by__is_superuser=False)
    return issued_by_curator.exclude(password_issued_by__in=campaign_curators).exists()


def _invalidate_exposed_password(user: User, campaign: Campaign) -> None:
    if is_password_exposed(user, campaign):
        user.set_unusable_password()
        user.save(update_fields=["password"])
        user.memberships.update(password_issued_by=None)


def issue_missing_password(user: User) -> str | None:
    """Return a new password if `user` curates a campaign and has none."""
    if not user.memberships.filter(role=Role.CURATOR).exists():
        return None
    return set_first_password(user)


def set_first_password(user: User) -> str | None:
    """Give a user with no password a random one, and return it."""
    if user.has_usable_password():
        return None
    password = secrets.token_urlsafe(12)
    user.set_password(password)
    user.save(update_fields=["password"])
    return password


def issue_token(member: Member, secret: str = "") -> str:
    """Store a token for `member`, and return its secret, which is random unless given."""
    secret = secret or f"sw_{secrets.token_hex(20)}"
    Token.objects.create(member=member, digest=_hash_secret(secret), prefix=secret[:9])
    return secret


def is_token_issued(secret: str) -> bool:
    return Token.objects.filter(digest=_hash_secret(secret)).exists()


def revoke_tokens(tokens: QuerySet[Token]) -> int:
    return tokens.filter(revoked_at=None).update(revoked_at=timezone.now())


def revoke_credentials(member: Member) -> None:
    """Revoke the member's tokens and rejoin codes."""
    revoke_tokens(member.tokens.all())
    member.rejoin_codes.filter(revoked_at=None).update(revoked_at=timezone.now())


def mark_tokens_erased(member: Member) -> None:
    tombstones = [TokenTombstone(digest) for digest in member.tokens.values_list("digest", flat=True)]
    TokenTombstone.objects.bulk_create(tombstones, ignore_conflicts=True)


def is_token_erased(secret: str) -> bool:
    return TokenTombstone.objects.filter(digest=_hash_secret(secret)).exists()


def get_member_by_token(secret: str) -> Member | None:
    return next(iter(_get_member_query().fetch_all(digest=_hash_secret(secret))), None)


def get_valid_tokens(secret: str) -> QuerySet[Token]:
    """Return the token with `secret`, if it grants access."""
    return _filter_valid_tokens(_hash_secret(secret))


def _filter_valid_tokens(digest: str | Parameter) -> QuerySet[Token]:
    tokens = Token.objects.filter(digest=digest, revoked_at=None, member__user__is_active=True)
    return tokens.exclude(member__role=Role.REMOVED)


@cache
def _get_member_query() -> PreparedQuery[Member]:
    member_id = Subquery(_filter_valid_tokens(Parameter("digest")).values("member")[:1])
    return PreparedQuery(Member.objects.filter(pk=member_id), ["user", "campaign"])


def _hash_secret(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()  # 160 random bits need no slow hash
