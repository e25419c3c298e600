"""This app's jobs. The handlers' parameter names are stored in rows: see backend/jobs/registry.py."""

from backend.jobs.registry import JobName, register_handler
from backend.learning.training import train_model

register_handler(JobName.TRAIN_MODEL, train_model)
