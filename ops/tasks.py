from datetime import timedelta

from celery import shared_task
from django.utils import timezone

from backend.campaigns.models import Campaign
from backend.core.queues import BACKUP_TASK
from backend.jobs.models import Job
from backend.jobs.registry import JobName
from backend.jobs.services import enqueue_job
from ops.backups import schedule

RETRY_DELAY = timedelta(hours=1)


@shared_task(name=BACKUP_TASK)
def enqueue_backup_if_due() -> None:
    # An empty installation writes no backup, since it may be about to be restored from the same directory.
    if not schedule.is_due() or not Campaign.objects.exists():
        return
    unsuccessful_jobs = Job.objects.filter(subject="backup").exclude(status=Job.Status.DONE)
    if not unsuccessful_jobs.exclude(finished_at__lt=timezone.now() - RETRY_DELAY).exists():
        enqueue_job(JobName.CREATE_BACKUP, "backup")
