"""Members, and the invitations and tokens that give them access."""

from datetime import datetime, timedelta

from django.contrib.auth.models import User
from django.contrib.gis.db import models
from django.core.exceptions import ValidationError
from django.db.models.functions import Lower
from django.utils import timezone

from backend.campaigns.models.campaigns import Campaign
from backend.core.codes import format_code, generate_code


class Role(models.TextChoices):
    CONTRIBUTOR = "contributor"
    EXPERT = "expert"
    CURATOR = "curator"
    VIEWER = "viewer"
    REMOVED = "removed"  # no access; the row stays so that the person's data can be downloaded and erased


ACTIVE_ROLES = [role for role in Role if role != Role.REMOVED]


class Member(models.Model):
    campaign = models.ForeignKey(Campaign, models.CASCADE, related_name="members")
    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=20, choices=Role)
    review_email = models.EmailField(
        "e-mail address", help_text="An expert's Label Studio sign-up address is derived from it. No mail is sent."
    )
    is_practising = models.BooleanField(default=False, help_text="What they send from now on is excluded.")
    sees_positions = models.BooleanField(
        "sees exact positions", default=False, help_text="Of everyone's observations and places, to find them again."
    )
    password_issued_by = models.ForeignKey(User, models.SET_NULL, null=True, editable=False, related_name="+")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["campaign", "user"], name="one_role_per_campaign"),
            models.UniqueConstraint(
                "campaign",
                Lower("review_email"),
                name="one_member_per_account",
                violation_error_message="Another member of this campaign has that e-mail address.",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.user} in {self.campaign.slug}"

    def clean(self) -> None:
        if self.role != Role.CURATOR and self.is_only_curator():
            raise ValidationError(f"{self.user} is the only curator of {self.campaign.slug}. Add another one first.")

    def is_only_curator(self) -> bool:
        """Return whether the stored row is the campaign's only active curator."""
        curators = Member.objects.filter(campaign=self.campaign_id, role=Role.CURATOR, user__is_active=True)
        return list(curators.values_list("pk", flat=True)[:2]) == [self.pk]

    @property
    def name(self) -> str:
        return self.user.get_full_name() or self.user.username


def generate_invitation_code() -> str:
    return generate_code(12)


def get_default_expiry() -> datetime:
    return timezone.now() + timedelta(days=30)


class Invitation(models.Model):
    """A code that creates a contributor or, if `member` is set, issues a new token for that member."""

    campaign = models.ForeignKey(Campaign, models.CASCADE, related_name="invitations")
    title = models.CharField(max_length=100, help_text="Whom it is for.")
    code = models.CharField(max_length=12, unique=True, default=generate_invitation_code, editable=False)
    is_practice = models.BooleanField("practice", default=False, help_text="Whatever those who join send is excluded.")
    member = models.ForeignKey(Member, models.CASCADE, null=True, editable=False, related_name="rejoin_codes")
    max_uses = models.PositiveIntegerField("limit", default=50, help_text="How many people may join with it.")
    uses = models.PositiveIntegerField(default=0, editable=False)
    expires_at = models.DateTimeField(default=get_default_expiry)
    revoked_at = models.DateTimeField(null=True, editable=False)
    created_by = models.ForeignKey(User, models.SET_NULL, null=True, editable=False, related_name="+")

    def __str__(self) -> str:
        return format_code(self.code)

    @property
    def is_open(self) -> bool:
        return not self.revoked_at and self.uses < self.max_uses and timezone.now() < self.expires_at


class Token(models.Model):
    """A bearer token for one member, valid only in that member's campaign. The secret is stored as a hash."""

    member = models.ForeignKey(Member, models.CASCADE, related_name="tokens")
    digest = models.CharField(max_length=64, unique=True, editable=False)
    prefix = models.CharField("starts with", max_length=12, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)
    revoked_at = models.DateTimeField(null=True, editable=False)

    def __str__(self) -> str:
        return f"{self.prefix}…"


class TokenTombstone(models.Model):
    """The hash of an erased member's token, so that their phone is told to delete its copy. It identifies nobody."""

    digest = models.CharField(max_length=64, primary_key=True)
