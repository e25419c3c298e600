"""Claims jobs, and runs each in a subprocess while renewing its lease."""

import fcntl
import logging
import os
import subprocess
import sys
from collections.abc import Sequence
from datetime import timedelta
from typing import IO

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import InterfaceError, OperationalError, connection, transaction
from django.db.models import Q
from django.utils import timezone

from backend.core.queues import JOB_QUEUES
from backend.jobs.models import Job
from backend.jobs.registry import JobName, load_handler

logger = logging.getLogger(__name__)

LEASE_DURATION = timedelta(seconds=30)
LEASE_RENEWAL_SECONDS = 5
MAX_ATTEMPTS = 5
TRANSIENT_ERRORS = (OSError, OperationalError, InterfaceError)
LOCK_FILE_NAME = "heavy-job.lock"
# A job shares its cores with the server. By default, an idle thread of OpenMP or OpenBLAS spins until it has work.
JOB_ENVIRONMENT = {"OMP_WAIT_POLICY": "PASSIVE", "OPENBLAS_THREAD_TIMEOUT": "4"}


def run_next_job(queues: Sequence[str] = JOB_QUEUES) -> bool:
    """Run one job to completion, unless another is running for this home directory. Return whether one ran."""
    settings.HOME.mkdir(parents=True, exist_ok=True)
    with (settings.HOME / LOCK_FILE_NAME).open("w") as lock_file:
        try:
            fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        job = claim_job(queues)
        if job is None:
            return False
        _run_in_subprocess(job, lock_file)
        return True


@transaction.atomic
def claim_job(queues: Sequence[str] = JOB_QUEUES) -> Job | None:
    """Lease the oldest job on `queues` that is ready to start or whose lease has expired."""
    now = timezone.now()
    running_subjects = Job.objects.filter(status=Job.Status.RUNNING).values("subject")
    is_ready = Q(status=Job.Status.QUEUED) & ~Q(subject__in=running_subjects)
    is_expired = Q(status=Job.Status.RUNNING, lease_until__lt=now)
    Job.objects.filter(is_expired, attempt_count__gte=MAX_ATTEMPTS).update(
        status=Job.Status.FAILED,
        finished_at=now,
        message=f"The job's process died in each of {MAX_ATTEMPTS} attempts. It may have run out of memory.",
    )
    claimable_jobs = Job.objects.filter(is_ready | is_expired, queue__in=queues)
    job = claimable_jobs.select_for_update(skip_locked=True).order_by("id").first()
    if job:
        job.status = Job.Status.RUNNING
        job.attempt_count += 1
        job.lease_until = now + LEASE_DURATION
        job.started_at = now
        job.save()
    return job


def execute_job(job: Job) -> None:
    """Call the handler of a claimed job in this process, and store the outcome."""
    try:
        handler = load_handler(JobName(job.name))
        message = handler(job, **job.arguments)
    except ValidationError as error:  # invalid input, which the message explains to the user
        _finish_job(job, Job.Status.FAILED, " ".join(error.messages))
    except Exception as error:
        logger.exception("Job %s failed", job, extra={"job": job.pk})
        if isinstance(error, TRANSIENT_ERRORS) and job.attempt_count < MAX_ATTEMPTS:
            _schedule_retry(job, error)
        else:
            _finish_job(job, Job.Status.FAILED, f"{type(error).__name__}: {error}")
    else:
        _finish_job(job, Job.Status.DONE, message)


def _finish_job(job: Job, status: Job.Status, message: str) -> None:
    logger.info("Job %s: %s", job, status, extra={"job": job.pk})
    job.update_if_leased(status=status, message=message, progress=1, finished_at=timezone.now())


def _schedule_retry(job: Job, error: Exception) -> None:
    """Make the lease expire after a quadratic backoff, so that a worker then claims the job again."""
    if not connection.in_atomic_block:
        connection.close()  # it may be broken; the next query reconnects
    backoff = job.attempt_count**2 * LEASE_DURATION
    job.update_if_leased(message=f"It will be tried again: {error}", lease_until=timezone.now() + backoff)


def _run_in_subprocess(job: Job, lock_file: IO[str]) -> None:
    """Run `job` in a new process, which can initialize CUDA and frees all its memory on exit.

    The subprocess inherits `lock_file`, so the lock stays held if it outlives this process.
    """
    django_command = [sys.executable, "-P", "-m", "django", "run_job", str(job.pk), "--settings=backend.settings"]
    command = ["nice", "-n", "15", *django_command]
    with subprocess.Popen(command, env=JOB_ENVIRONMENT | dict(os.environ), pass_fds=[lock_file.fileno()]) as process:
        while process.poll() is None:
            try:
                process.wait(LEASE_RENEWAL_SECONDS)
            except subprocess.TimeoutExpired:
                _set_lease(job, LEASE_DURATION)
    if process.returncode:  # it crashed: expire the lease, so that the job is retried immediately
        _set_lease(job, timedelta())


def _set_lease(job: Job, duration: timedelta) -> None:
    try:
        job.update_if_leased(lease_until=timezone.now() + duration)
    except TRANSIENT_ERRORS:
        connection.close()  # the next query reconnects
