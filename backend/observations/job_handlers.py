"""This app's jobs. The handlers' parameter names are stored in rows: see backend/jobs/registry.py."""

from backend.jobs.registry import JobName, register_handler
from backend.observations.time_zones import recompute_assumed_times

register_handler(JobName.RECOMPUTE_ASSUMED_TIMES, recompute_assumed_times)
