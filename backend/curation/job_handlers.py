"""This app's jobs. The handlers' parameter names are stored in rows: see backend/jobs/registry.py."""

from backend.curation import bulk, duplicates
from backend.curation.imports import uploads, withdrawal
from backend.curation.model_packages import exporting, importing
from backend.curation.privacy import erasure
from backend.jobs.registry import JobName, register_handler

register_handler(JobName.APPLY_BULK_CHANGE, bulk.run_change_job)
register_handler(JobName.ERASE_PERSONAL_DATA, erasure.run_erasure_job)
register_handler(JobName.EXPORT_MODEL, exporting.run_export_job)
register_handler(JobName.IMPORT_MODEL, importing.run_import_job)
register_handler(JobName.FIND_DUPLICATES, duplicates.run_duplicate_search)
register_handler(JobName.IMPORT_UPLOAD, uploads.run_import_job)
register_handler(JobName.PREVIEW_UPLOAD, uploads.run_preview_job)
register_handler(JobName.WITHDRAW_IMPORT, withdrawal.run_withdrawal_job)
