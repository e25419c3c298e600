"""Scheduled backups, and their retention."""

import time
from pathlib import Path

from django.conf import settings
from django.utils import timezone

from backend.jobs.models import Job
from ops.backups.writing import write_backup

FILE_PATTERN = "spadework-????-??-??T??????.zip"
MAX_TEMPORARY_FILE_AGE_SECONDS = 3600


def list_backups() -> list[Path]:
    """Return the scheduled backups, oldest first."""
    return sorted(settings.BACKUPS.glob(FILE_PATTERN)) if settings.BACKUPS else []


def is_due(interval_count: float = 1) -> bool:
    """Return whether backups are scheduled, and the newest is older than `interval_count` intervals."""
    if not settings.BACKUPS:
        return False
    newest_time = max((path.stat().st_mtime for path in list_backups()), default=0)
    return time.time() - newest_time > interval_count * 3600 * settings.BACKUP_HOURS


def create_scheduled_backup(job: Job) -> str:
    """Write a backup, and only then delete those beyond the retention count."""
    if not (settings.BACKUPS and is_due()):
        return "There is a recent backup."
    for temporary_path in settings.BACKUPS.glob(".unfinished-*"):
        if time.time() - temporary_path.stat().st_mtime > MAX_TEMPORARY_FILE_AGE_SECONDS:
            temporary_path.unlink()
    message = write_backup(settings.BACKUPS / f"spadework-{timezone.now():%Y-%m-%dT%H%M%S}.zip", job.report_progress)
    for expired_path in list_backups()[: -settings.BACKUPS_KEPT]:
        expired_path.unlink()
    return message
