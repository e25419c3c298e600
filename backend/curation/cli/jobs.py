"""Waiting in a command for a background job."""

import time
from concurrent.futures import Future, ThreadPoolExecutor

from django.db import connection

from backend.curation.cli.terminal import show_progress_bar
from backend.jobs.heartbeats import get_worker_liveness
from backend.jobs.models import Job
from backend.jobs.runner import run_next_job

WORKER_TIMEOUT_SECONDS = 3
POLL_INTERVAL_SECONDS = 0.2


def wait_for_job(job: Job) -> None:
    """Show the progress of `job` until it finishes. While its queue has no live worker, run that queue's jobs here."""
    next_check_time = time.monotonic() + WORKER_TIMEOUT_SECONDS
    local_run: Future[None] | None = None
    with show_progress_bar() as update_progress, ThreadPoolExecutor(max_workers=1) as executor:
        while not job.is_finished:
            default_activity = "Starting" if job.started_at else "Queued"
            update_progress(job.progress, job.message or default_activity)
            if time.monotonic() > next_check_time and (local_run is None or local_run.done()):
                local_run = executor.submit(_run_job_if_no_worker, job.queue)
                next_check_time = time.monotonic() + WORKER_TIMEOUT_SECONDS
            time.sleep(POLL_INTERVAL_SECONDS)
            job.refresh_from_db()


def _run_job_if_no_worker(queue: str) -> None:
    try:
        if not get_worker_liveness()[queue]:
            run_next_job([queue])
    finally:
        connection.close()  # Django opens a connection for each thread
