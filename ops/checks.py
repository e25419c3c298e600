"""Health checks of an installation. Each returns a description of the problem and its remedy, or an empty string."""

import shutil
from collections.abc import Callable
from datetime import timedelta
from functools import cache
from urllib.request import urlopen
from uuid import uuid4

from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import Error, connection
from django.db.migrations.executor import MigrationExecutor
from django.utils import timezone
from kombu.exceptions import OperationalError

from backend.campaigns.models import Campaign
from backend.celery import app
from backend.core import storage
from backend.core.configuration import LABEL_STUDIO_ERROR_FILE
from backend.jobs.heartbeats import get_worker_liveness
from backend.jobs.models import Job
from backend.learning.models import ModelVersion
from backend.observations.models import Observation
from labeling.models import ReviewProject
from ops.backups import schedule

MIN_FREE_BYTES = 2**30
MAX_QUEUE_AGE = timedelta(minutes=5)
MAX_LISTED_PROBLEMS = 5


def check_database() -> str:
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_is_in_recovery()")
            (is_replica,) = cursor.fetchone()
    except Error as error:
        return f"It does not respond ({str(error).splitlines()[0]}). Run `spadework up`, or correct DATABASE_URL."
    return "It is read-only. Point DATABASE_URL at the primary." if is_replica else ""


def check_schema() -> str:
    try:
        _require_migrated_schema()
    except LookupError:
        return "Migrations are pending. Restart `spadework up`, or run `spadework prepare`."
    return ""


@cache  # caches only a success, since a failure raises. Loading the migrations takes 0.1 s
def _require_migrated_schema() -> None:
    if has_pending_migrations():
        raise LookupError


def has_pending_migrations() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def check_storage() -> str:
    try:
        path = default_storage.save(f"checks/{uuid4().hex}", ContentFile(b"check"))
        storage.read_bytes(path)
        default_storage.delete(path)
    except OSError as error:
        return f"A file cannot be stored ({error}). Free space, or correct the directory's owner or the S3 settings."
    return ""


def check_disk_space() -> str:
    directory = next(path for path in (settings.HOME, *settings.HOME.parents) if path.exists())
    free_bytes = shutil.disk_usage(directory).free
    if free_bytes < MIN_FREE_BYTES:
        return f"Only {free_bytes // 2**20} MB are free for {settings.HOME}. Free space, or move the files to S3."
    return ""


def check_broker() -> str:
    try:
        with app.connection_for_write(transport_options={"max_retries": 0}) as redis:
            redis.ensure_connection(max_retries=0)
    except OperationalError as error:
        return f"Redis does not respond ({error}), so workers get no tasks. Start it, or correct CELERY_BROKER_URL."
    return ""


def check_web_server() -> str:
    remedy = "Start the web server and its proxy, or correct SPADEWORK_URL."
    return _check_url(f"{settings.PUBLIC_URL}/healthz", remedy)


def check_workers() -> str:
    queue_names = [name for name, is_alive in get_worker_liveness().items() if not is_alive]
    if queue_names:
        return f"No recent heartbeat from: {', '.join(queue_names)}. Start these workers and beat, or read their logs."
    return ""


def check_prediction_backlog() -> str:
    waiting = Observation.objects.filter_awaiting_first_prediction()
    late_count = waiting.filter(received_at__lt=timezone.now() - MAX_QUEUE_AGE).count()
    if late_count:
        return f"{late_count:,} submissions have waited over five minutes. Add `answers` workers, or read their log."
    return ""


def check_failures() -> str:
    """Report failed observations, and each subject's latest job if it failed within a day."""
    problems = []
    # The condition on the campaign lets PostgreSQL use the index on (campaign, status).
    observations = Observation.objects.filter(campaign__in=Campaign.objects.all())
    failed_count = observations.filter_failed().filter_included().count()
    if failed_count:
        problems.append(f"{failed_count:,} observations could not be read.")
    latest_job_ids = Job.objects.order_by("subject", "-id").distinct("subject").values("pk")
    failed_jobs = Job.objects.filter(
        pk__in=latest_job_ids, status=Job.Status.FAILED, finished_at__gt=timezone.now() - timedelta(days=1)
    )
    problems += [f'The job "{job}" failed: {job.message[:200]}' for job in failed_jobs[:MAX_LISTED_PROBLEMS]]
    if problems:
        return " ".join([*problems, "Retry or exclude them from the campaign's home page."])
    return ""


def check_model_files() -> str:
    for version in ModelVersion.objects.filter(current__isnull=False).select_related("campaign"):
        if not all(default_storage.exists(version.get_storage_path(name)) for name in version.file_names):
            slug = version.campaign.slug
            return f"The files of {version} in {slug} are missing. Restore them, or roll back and train."
    return ""


def check_label_studio() -> str:
    if not settings.LABEL_STUDIO_URL:
        return "None is configured. Set LABEL_STUDIO_URL and LABEL_STUDIO_API_KEY."
    if health_problem := check_label_studio_health():
        return health_problem
    projects = ReviewProject.objects.exclude(last_error="")[:MAX_LISTED_PROBLEMS]
    return " ".join(f"{project}: {project.last_error} Correct its URL or access token." for project in projects)


def check_label_studio_health() -> str:
    """Return why Label Studio does not respond, with the cause that `up` recorded, or an empty string."""
    error_file = settings.HOME / LABEL_STUDIO_ERROR_FILE
    start_error = error_file.read_text().replace("\n", " ") if error_file.exists() else ""
    remedy = start_error or "Start it, or correct LABEL_STUDIO_URL."
    return _check_url(f"{settings.LABEL_STUDIO_URL}/health/", remedy)


def check_backups() -> str:
    if not schedule.is_due(interval_count=2) or not Campaign.objects.exists():
        return ""
    if not schedule.list_backups():
        return f"{settings.BACKUPS} has no backup yet. The first starts within a minute; see its job in the admin."
    return f"The newest in {settings.BACKUPS} is late. See the backup job in the admin."


def _check_url(url: str, remedy: str) -> str:
    try:
        urlopen(url, timeout=5).close()
    except (OSError, ValueError) as error:
        return f"{url} does not respond ({error}). {remedy}"
    return ""


# The names appear in the output of `doctor` and in the response of /readyz.
CHECKS: dict[str, Callable[[], str]] = {
    "database": check_database,
    "schema": check_schema,
    "files": check_storage,
    "disk": check_disk_space,
    "broker": check_broker,
    "web": check_web_server,
    "workers": check_workers,
    "answers": check_prediction_backlog,
    "failures": check_failures,
    "models": check_model_files,
    "label studio": check_label_studio,
    "backups": check_backups,
}
SUBMISSION_CHECKS = ("database", "schema", "files")


def run_check(name: str) -> str:
    try:
        return CHECKS[name]()
    except Error, OSError:
        return "It cannot be checked until the problems above are fixed."
