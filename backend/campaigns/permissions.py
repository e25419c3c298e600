"""Role-based permissions. In addition, every member can view, amend and exclude the observations that they sent."""

from enum import Enum, auto

from django.contrib.auth.models import AnonymousUser, User
from django.db.models import QuerySet

from backend.campaigns.models import Campaign, Member, Role


class Action(Enum):
    SUBMIT = auto()
    VIEW_RESULTS = auto()  # everyone's observations, with coarse positions and images stripped of metadata
    VIEW_POSITIONS = auto()  # the same with exact positions, and all places
    REVIEW = auto()
    CURATE = auto()  # originals, farmers' names, and the admin


ALLOWED_ROLES = {
    Action.SUBMIT: {Role.CONTRIBUTOR, Role.EXPERT, Role.CURATOR},
    Action.VIEW_RESULTS: {Role.VIEWER, Role.EXPERT, Role.CURATOR},
    Action.VIEW_POSITIONS: {Role.CURATOR},
    Action.REVIEW: {Role.EXPERT, Role.CURATOR},
    Action.CURATE: {Role.CURATOR},
}


def has_permission(member: Member, action: Action) -> bool:
    is_granted_individually = member.sees_positions and action in (Action.VIEW_RESULTS, Action.VIEW_POSITIONS)
    return member.role in ALLOWED_ROLES[action] or is_granted_individually


def get_active_memberships(user: User | AnonymousUser) -> QuerySet[Member]:
    return Member.objects.filter(user=user.pk).exclude(role=Role.REMOVED)


def get_member_campaigns(user: User | AnonymousUser) -> QuerySet[Campaign]:
    if user.is_superuser:
        return Campaign.objects.all()
    return Campaign.objects.filter(pk__in=get_active_memberships(user).values("campaign"))


def get_membership(user: User, slug: str) -> Member | None:
    """Return the user's active membership, or None. A superuser gets an unsaved curator membership."""
    if not user.is_superuser:
        return get_active_memberships(user).select_related("campaign", "user").filter(campaign__slug=slug).first()
    campaign = Campaign.objects.filter(slug=slug).first()
    return Member(campaign=campaign, user=user, role=Role.CURATOR) if campaign else None


def get_curated_campaigns(user: User | AnonymousUser) -> QuerySet[Campaign]:
    if user.is_superuser:
        return Campaign.objects.all()
    curator_memberships = Member.objects.filter(user=user.pk, role__in=ALLOWED_ROLES[Action.CURATE])
    return Campaign.objects.filter(pk__in=curator_memberships.values("campaign"))


def get_reviewers(campaign: Campaign) -> QuerySet[Member]:
    """Return the members whose annotations count."""
    return campaign.members.filter(role__in=ALLOWED_ROLES[Action.REVIEW], user__is_active=True)
