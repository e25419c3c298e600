"""This app's jobs. The handlers' parameter names are stored in rows: see backend/jobs/registry.py."""

from backend.jobs.registry import JobName, register_handler
from ops.backups.schedule import create_scheduled_backup
from ops.demo.survey import create_survey

register_handler(JobName.CREATE_BACKUP, create_scheduled_backup)
register_handler(JobName.CREATE_DEMO_SURVEY, create_survey)
