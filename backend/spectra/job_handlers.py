"""This app's jobs. The handlers' parameter names are stored in rows: see backend/jobs/registry.py."""

from backend.jobs.registry import JobName, register_handler
from backend.spectra.lab_methods import separate_stored_methods

register_handler(JobName.SEPARATE_LAB_METHODS, separate_stored_methods)
