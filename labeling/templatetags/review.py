from typing import Any

from django import template
from django.contrib.auth.models import User

from backend.campaigns.models import Campaign
from backend.campaigns.permissions import get_curated_campaigns
from labeling.sharing import get_sharing_requests

register = template.Library()


@register.inclusion_tag("labeling/sharing_requests.html")
def show_sharing_requests(user: User, campaign: Campaign | None = None) -> dict[str, Any]:
    """Ask the operator about each campaign that needs a Label Studio, and tell its curators why it waits."""
    campaigns = get_sharing_requests().filter(pk__in=get_curated_campaigns(user))
    if campaign:
        campaigns = campaigns.filter(pk=campaign.pk)
    return {"campaigns": campaigns, "is_operator": user.is_superuser}
