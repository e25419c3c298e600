"""Which campaigns may send tasks. Only the operator may put two campaigns in one Label Studio."""

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet

from backend.campaigns.models import Campaign, Member, Role
from backend.observations.models import Observation
from labeling.models import OwnServer, ReviewProject


def can_send_tasks(campaign: Campaign) -> bool:
    own_server = getattr(campaign, "own_label_studio", None)
    if own_server:
        return not own_server.awaits_operator
    return campaign.shares_label_studio


def get_sharing_requests() -> QuerySet[Campaign]:
    """Return the campaigns that have experts or photos to review, and may not send tasks."""
    is_blocked = Q(own_label_studio__awaits_operator=True) | Q(own_label_studio=None, shares_label_studio=False)
    experts = Member.objects.filter(campaign=OuterRef("pk"), role=Role.EXPERT)
    reviewed_kinds = ReviewProject.objects.values("kind")
    unreviewed = Observation.objects.filter_included().filter(
        Q(label__isnull=True) | Q(is_review_requested=True),
        campaign=OuterRef("pk"),
        kind__in=reviewed_kinds,
    )
    return Campaign.objects.filter(is_blocked, Exists(experts) | Exists(unreviewed)).order_by("slug")


def describe_sharing_request(campaign: Campaign) -> str:
    """Return the question for the operator."""
    own_server = getattr(campaign, "own_label_studio", None)
    server_name = f"the Label Studio at {own_server.url}" if own_server else "this installation's Label Studio"
    return (
        f"{campaign.slug} sends no review tasks. May it share {server_name}? The experts and curators of all the "
        f"campaigns there could then see and delete each other's tasks. To allow it, run "
        f"`spadework share_label_studio {campaign.slug}`."
    )


@transaction.atomic
def allow_sharing(campaign: Campaign) -> None:
    """Approve the server that the campaign has named, or else the installation's. For the operator only."""
    if not OwnServer.objects.filter(campaign=campaign).update(awaits_operator=False):
        Campaign.objects.filter(pk=campaign.pk).update(shares_label_studio=True)


@transaction.atomic
def stop_sharing(campaign: Campaign) -> None:
    """Withdraw the approval. The next poll checks the campaign's own server again."""
    Campaign.objects.filter(pk=campaign.pk).update(shares_label_studio=False)
    OwnServer.objects.filter(campaign=campaign).update(server_id="")
