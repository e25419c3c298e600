from celery import shared_task

from backend.campaigns.models import Campaign
from backend.core.queues import WEIGHT_SCHEDULE_TASK
from backend.jobs.registry import JobName
from backend.jobs.services import enqueue_job
from backend.labels.weights import find_changed_weights


@shared_task(name=WEIGHT_SCHEDULE_TASK)
def schedule_weight_updates() -> None:
    for campaign in filter(find_changed_weights, Campaign.objects.all()):
        enqueue_job(JobName.UPDATE_ANNOTATOR_WEIGHTS, f"reweigh {campaign.slug}", campaign_id=campaign.pk)
