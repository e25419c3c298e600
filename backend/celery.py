"""The Celery app. Messages only notify workers: work follows from rows, and periodic tasks cover lost messages."""

import os

from celery import Celery
from celery.signals import task_prerun
from django.db import close_old_connections

from backend.core.queues import (
    ADVICE_VALIDATION_TASK,
    BACKUP_TASK,
    INFERENCE_TASK,
    JOB_RUNNER_TASKS,
    PHONE_COPY_TASK,
    PRUNING_TASK,
    REVIEW_SYNC_TASK,
    ROLLUP_MERGE_TASK,
    TRAINING_SCHEDULE_TASK,
    WEIGHT_SCHEDULE_TASK,
    WINDOW_PREDICTION_TASK,
    Queue,
)

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "backend.settings")

# The interval of each periodic task, in seconds.
PERIODIC_TASKS = {
    REVIEW_SYNC_TASK: 5,
    ADVICE_VALIDATION_TASK: 10,
    WEIGHT_SCHEDULE_TASK: 60,
    INFERENCE_TASK: 10,
    TRAINING_SCHEDULE_TASK: 15,
    PHONE_COPY_TASK: 10,
    PRUNING_TASK: 60,
    ROLLUP_MERGE_TASK: 10,
    BACKUP_TASK: 15,
    **dict.fromkeys(JOB_RUNNER_TASKS.values(), 15),
}
# Every other task runs on the default queue.
TASK_QUEUES = {
    INFERENCE_TASK: Queue.INFERENCE,
    PHONE_COPY_TASK: Queue.INFERENCE,  # its workers hold the encoders' graphs
    WINDOW_PREDICTION_TASK: Queue.MAPS,
    **{task_name: queue for queue, task_name in JOB_RUNNER_TASKS.items()},
}

app = Celery("spadework")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.conf.update(
    beat_schedule={
        task_name: {"task": task_name, "schedule": interval, "options": {"expires": interval}}
        for task_name, interval in PERIODIC_TASKS.items()
    },
    task_default_queue=Queue.DEFAULT.value,
    task_routes={task_name: {"queue": queue.value} for task_name, queue in TASK_QUEUES.items()},
    task_ignore_result=True,
    task_publish_retry=False,
    broker_connection_max_retries=None,
    broker_transport_options={"socket_connect_timeout": 1, "socket_timeout": 5},
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    CELERY_DB_REUSE_MAX=1000,  # opening a PostGIS connection takes as long as a prediction
)
app.autodiscover_tasks()


@task_prerun.connect
def _close_broken_connection(**_: object) -> None:
    """Keep the worker's database connection between tasks, unless it has become unusable."""
    close_old_connections()
