"""The stable names of jobs, and the lookup of the function that handles each.

A `Job` row stores a name and keyword arguments, and may run under a later release or after a restore. So neither a
name nor a parameter of its handler may change without a data migration, and a new parameter needs a default.

To add a job, add a `JobName` and call `register_handler` in the `job_handlers` module of the app that it names.
"""

from collections.abc import Callable
from enum import StrEnum
from importlib import import_module
from typing import Concatenate

from django.apps import apps

from backend.core.queues import Queue
from backend.jobs.models import Job

# Called as `handler(job, **job.arguments)`. It returns the job's final message.
type JobHandler = Callable[Concatenate[Job, ...], str]


class JobName(StrEnum):
    """Each value starts with the label of the app that handles the job."""

    APPLY_BULK_CHANGE = "curation.apply_bulk_change"
    ERASE_PERSONAL_DATA = "curation.erase_personal_data"
    EXPORT_MODEL = "curation.export_model"
    FIND_DUPLICATES = "curation.find_duplicates"
    IMPORT_MODEL = "curation.import_model"
    IMPORT_UPLOAD = "curation.import_upload"
    PREVIEW_UPLOAD = "curation.preview_upload"
    WITHDRAW_IMPORT = "curation.withdraw_import"
    UPDATE_ANNOTATOR_WEIGHTS = "labels.update_annotator_weights"
    TRAIN_MODEL = "learning.train_model"
    RECOMPUTE_ASSUMED_TIMES = "observations.recompute_assumed_times"
    CREATE_BACKUP = "ops.create_backup"
    CREATE_DEMO_SURVEY = "ops.create_demo_survey"
    CREATE_SAMPLING_PLAN = "soilmaps.create_sampling_plan"
    CREATE_SOIL_MAP = "soilmaps.create_soil_map"
    SEPARATE_LAB_METHODS = "spectra.separate_lab_methods"


_DEDICATED_QUEUES = {
    JobName.EXPORT_MODEL: Queue.TRAINING,
    JobName.IMPORT_MODEL: Queue.TRAINING,
    JobName.TRAIN_MODEL: Queue.TRAINING,
    JobName.CREATE_DEMO_SURVEY: Queue.MAPS,
    JobName.CREATE_SAMPLING_PLAN: Queue.MAPS,
    JobName.CREATE_SOIL_MAP: Queue.MAPS,
}

_handlers: dict[JobName, JobHandler] = {}


def get_queue(name: JobName) -> Queue:
    return _DEDICATED_QUEUES.get(name, Queue.DEFAULT)


def register_handler(name: JobName, handler: JobHandler) -> None:
    _handlers[name] = handler


def load_handler(name: JobName) -> JobHandler:
    """Return the handler of `name`. Only its app's handlers are imported, since some load large libraries."""
    app_config = apps.get_app_config(name.partition(".")[0])
    import_module(f"{app_config.name}.job_handlers")
    return _handlers[name]
