"""The names of the Celery queues and tasks. The launcher imports this module before Django is configured."""

from enum import StrEnum


class Queue(StrEnum):
    """Each queue can have dedicated workers, such as machines with a GPU for training.

    The values are public: they are the roles of `spadework serve` and the `queue` label of the metrics.
    """

    INFERENCE = "answers"
    DEFAULT = "chores"
    TRAINING = "training"
    MAPS = "maps"


# Task names must not change: an upgraded worker receives the messages that the previous release left in the broker.
BACKUP_TASK = "ops.back_up"
INFERENCE_TASK = "learning.answer"
TRAINING_SCHEDULE_TASK = "learning.sweep"
PHONE_COPY_TASK = "learning.write_phone_copies"
PRUNING_TASK = "learning.prune"
WEIGHT_SCHEDULE_TASK = "labels.reweigh"
ROLLUP_MERGE_TASK = "maps.settle"
WINDOW_PREDICTION_TASK = "soilmaps.predict"
REVIEW_SYNC_TASK = "labeling.synchronise"
SERVER_SYNC_TASK = "labeling.synchronise_server"
ADVICE_VALIDATION_TASK = "labeling.validate_advice"

# The queues whose workers run jobs, and the Celery task that makes a worker claim the next one.
JOB_RUNNER_TASKS = {Queue.DEFAULT: "jobs.chores", Queue.TRAINING: "jobs.training", Queue.MAPS: "jobs.maps"}
JOB_QUEUES = tuple(JOB_RUNNER_TASKS)
