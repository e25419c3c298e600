from celery import shared_task

from backend.core.messaging import send_task_on_commit
from backend.core.queues import JOB_RUNNER_TASKS, Queue
from backend.jobs.heartbeats import record_heartbeat
from backend.jobs.models import Job
from backend.jobs.runner import run_next_job


@shared_task(name=JOB_RUNNER_TASKS[Queue.DEFAULT])
def run_default_job() -> None:
    _poll_queue(Queue.DEFAULT)


@shared_task(name=JOB_RUNNER_TASKS[Queue.TRAINING])
def run_training_job() -> None:
    _poll_queue(Queue.TRAINING)


@shared_task(name=JOB_RUNNER_TASKS[Queue.MAPS])
def run_map_job() -> None:
    _poll_queue(Queue.MAPS)


def _poll_queue(queue: Queue) -> None:
    """Run the next job of `queue`, then notify the worker of the oldest queued job, which the lock may have blocked."""
    record_heartbeat(queue)
    if not run_next_job([queue]):
        return
    if next_job := Job.objects.filter(status=Job.Status.QUEUED).order_by("id").first():
        send_task_on_commit(JOB_RUNNER_TASKS[Queue(next_job.queue)])
