"""The campaigns on the console's first page."""

from typing import NamedTuple

from django.contrib.auth.models import User
from django.db.models import Q, Sum

from backend.campaigns.models import Campaign, Role
from backend.campaigns.permissions import get_curated_campaigns
from backend.kinds import KINDS
from backend.maps.rollups import TOTAL_LEVEL


class CampaignCard(NamedTuple):
    campaign: Campaign
    member_count: int
    observation_count: int
    confirmed_count: int


def list_campaign_cards(user: User) -> list[CampaignCard]:
    """Return the campaigns that `user` curates, newest first, with totals from the rollups."""
    cards = []
    for campaign in get_curated_campaigns(user).order_by("-pk"):
        totals = campaign.rollups.filter(measure="", level=TOTAL_LEVEL, kind__in=KINDS).aggregate(
            observation_count=Sum("count", default=0),
            confirmed_count=Sum("count", filter=Q(is_confirmed=True), default=0),
        )
        cards.append(CampaignCard(campaign, campaign.members.exclude(role=Role.REMOVED).count(), **totals))
    return cards
