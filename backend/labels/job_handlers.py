"""This app's jobs. The handlers' parameter names are stored in rows: see backend/jobs/registry.py."""

from backend.jobs.registry import JobName, register_handler
from backend.labels.weights import update_annotator_weights

register_handler(JobName.UPDATE_ANNOTATOR_WEIGHTS, update_annotator_weights)
