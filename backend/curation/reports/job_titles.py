"""The names under which curators see jobs, and the pages that show their results."""

from collections import defaultdict
from typing import NamedTuple

from backend.curation.imports.requests import LAB_SHEET
from backend.jobs.models import Job
from backend.jobs.registry import JobName

TITLE_TEMPLATES: dict[str, str] = {  # formatted with the job's arguments
    JobName.APPLY_BULK_CHANGE: "Change observations: {change}",
    JobName.ERASE_PERSONAL_DATA: "Erase a person's data",
    JobName.EXPORT_MODEL: "Export a model package",
    JobName.FIND_DUPLICATES: "Look for near-duplicates",
    JobName.IMPORT_MODEL: "Import a model package",
    JobName.IMPORT_UPLOAD: "Import {name}",
    JobName.PREVIEW_UPLOAD: "Check an uploaded file",
    JobName.WITHDRAW_IMPORT: "Withdraw an import",
    JobName.UPDATE_ANNOTATOR_WEIGHTS: "Update the experts' weights",
    JobName.TRAIN_MODEL: "Train the {kind} model",
    JobName.RECOMPUTE_ASSUMED_TIMES: "Apply the new time zone",
    JobName.CREATE_DEMO_SURVEY: "Add the synthetic survey",
    JobName.CREATE_SAMPLING_PLAN: "Plan where to sample",
    JobName.CREATE_SOIL_MAP: "Make a soil map",
}


class ResultLink(NamedTuple):
    title: str
    url_name: str


MODELS_LINK = ResultLink("See the models", "admin:learning_modelversion_changelist")
LAB_BATCHES_LINK = ResultLink("See the lab batches", "admin:labels_labbatch_changelist")
RESULT_LINKS: dict[str, ResultLink] = {
    JobName.IMPORT_MODEL: MODELS_LINK,
    JobName.TRAIN_MODEL: MODELS_LINK,
    JobName.IMPORT_UPLOAD: ResultLink("See the imports", "admin:curation_import_changelist"),
    JobName.CREATE_SAMPLING_PLAN: ResultLink("See the plans", "admin:soilmaps_samplingplan_changelist"),
    JobName.CREATE_SOIL_MAP: ResultLink("See the soil maps", "admin:soilmaps_soilmap_changelist"),
}


def format_job_title(job: Job) -> str:
    """Return the title of `job`. Without a template, it is the job's name in words."""
    default = job.name.rpartition(".")[2].replace("_", " ").capitalize()
    return TITLE_TEMPLATES.get(job.name, default).format_map(defaultdict(str, job.arguments))


def get_result_link(job: Job) -> ResultLink | None:
    if job.status != Job.Status.DONE:
        return None
    if job.name == JobName.IMPORT_UPLOAD and job.arguments.get("kind") == LAB_SHEET:
        return LAB_BATCHES_LINK
    return RESULT_LINKS.get(job.name)
