from typing import Any

from backend.core.messaging import send_task_on_commit
from backend.core.queues import JOB_RUNNER_TASKS
from backend.jobs.models import Job
from backend.jobs.registry import JobName, get_queue


def enqueue_job(name: JobName, subject: str, /, **arguments: Any) -> Job:
    """Queue a job with JSON-serializable `arguments`, replacing those of a job already queued for `subject`."""
    queue = get_queue(name)
    job, _ = Job.objects.update_or_create(
        subject=subject,
        status=Job.Status.QUEUED,
        defaults={"name": name, "arguments": arguments, "queue": queue},
    )
    send_task_on_commit(JOB_RUNNER_TASKS[queue])
    return job


def requeue_job(job: Job) -> Job:
    """Queue a new job with the name, subject and arguments of `job`."""
    return enqueue_job(JobName(job.name), job.subject, **job.arguments)
