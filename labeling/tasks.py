from celery import shared_task

from backend.campaigns.models import Campaign
from backend.core.queues import ADVICE_VALIDATION_TASK, REVIEW_SYNC_TASK, SERVER_SYNC_TASK
from labeling.blind_review import validate_advice
from labeling.forms import FORMS
from labeling.models import ReviewProject


@shared_task(name=REVIEW_SYNC_TASK)
def sync_all_servers() -> None:
    """Send a task for each server, so that a Label Studio that hangs blocks only the campaigns that use it."""
    installation_campaign_ids = list(Campaign.objects.filter(own_label_studio=None).values_list("pk", flat=True))
    sync_server.apply_async([installation_campaign_ids], expires=60)
    for campaign_id in Campaign.objects.exclude(pk__in=installation_campaign_ids).values_list("pk", flat=True):
        sync_server.apply_async([[campaign_id]], expires=60)


@shared_task(name=SERVER_SYNC_TASK)
def sync_server(campaign_ids: list[int]) -> None:
    from labeling.label_studio.sync import sync_project  # the SDK takes 100 MB, which inference workers do not need

    for campaign in Campaign.objects.filter(pk__in=campaign_ids):
        for kind in FORMS:
            sync_project(campaign, kind)


@shared_task(name=ADVICE_VALIDATION_TASK)
def validate_all_advice() -> None:
    """Validate every model's advice. It is a separate task, so that it also runs while Label Studio is unreachable."""
    for project in ReviewProject.objects.select_related("campaign").defer("ranking"):
        validate_advice(project)
