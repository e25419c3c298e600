"""Files that a curator uploads in the admin: their preview, and their import as a job."""

import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import TypedDict
from uuid import uuid4

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.core.files import File
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from backend.campaigns.models import Campaign
from backend.core import storage
from backend.core.commands import format_validation_error
from backend.curation.imports.pipeline import run_import
from backend.curation.imports.requests import MAX_ACCOUNTS, ImportRequest, format_result, shorten_problems
from backend.curation.models import Upload
from backend.jobs.models import Job
from backend.jobs.registry import JobName
from backend.jobs.services import enqueue_job
from backend.kinds.imports.items import ImportOptions, ImportSourceError
from ml.io.account import SourceAccountJson
from ml.io.errors import InputError

RETENTION = timedelta(days=7)  # of an upload that is not confirmed
# The limits of a preview in the web process. The first is the size after decompression.
MAX_INLINE_BYTES = 2**20
MAX_INLINE_STORED_COUNT = 10_000


class Preview(TypedDict):
    accounts: list[SourceAccountJson]
    columns: dict[str, str]  # the requested and remembered mappings that applied
    notes: list[str]
    lines: list[str]
    problems: list[str]
    has_effect: bool
    error: str
    error_option: str  # the option that resolves `error`


def create_upload(campaign: Campaign, kind: str, file: File, options: ImportOptions | None = None) -> Upload:
    """Store `file` until its import is confirmed."""
    delete_uploads(Upload.objects.filter(created_at__lt=timezone.now() - RETENTION))
    path = default_storage.save(f"uploads/{uuid4().hex}", file)
    file_name = Path(file.name or "upload").name
    return campaign.uploads.create(kind=kind, file_name=file_name, path=path, options=options or {})


def delete_uploads(uploads: QuerySet[Upload]) -> None:
    for upload in uploads:
        default_storage.delete(upload.path)
        upload.delete()


def request_preview(upload: Upload) -> None:
    """Save `upload` with its current options. Preview it at once if it is small, and otherwise queue a job."""
    upload.preview = None
    upload.job = None
    if _is_small(upload):
        upload.preview = _build_preview(upload)
    with transaction.atomic():
        if upload.preview is None:
            subject = f"preview upload {upload.pk}"
            upload.job = enqueue_job(
                JobName.PREVIEW_UPLOAD, subject, campaign_id=upload.campaign_id, upload_id=upload.pk
            )
        upload.save()


def run_preview_job(job: Job, campaign_id: int, upload_id: int) -> str:
    uploads = Upload.objects.filter(campaign=campaign_id, pk=upload_id)
    upload = uploads.first()
    if upload is None:
        return "The upload has been deleted."
    preview = _build_preview(upload, job)
    uploads.filter(options=upload.options, add_classes=upload.add_classes).update(preview=preview)
    return "The preview is ready."


@transaction.atomic
def confirm_upload(upload: Upload, author: User | None, *, is_preview: bool = False) -> Job:
    """Queue the import of `upload`, or only its report if `is_preview`. The job takes over its file."""
    job = enqueue_job(
        JobName.IMPORT_UPLOAD,
        f"import {upload.campaign.slug} {Path(upload.path).name[:8]}",
        campaign_id=upload.campaign_id,
        kind=upload.kind,
        path=upload.path,
        name=upload.file_name,
        add_classes=upload.add_classes,
        options=upload.options,
        author_id=author.pk if author else None,
        is_preview=is_preview,
    )
    upload.delete()
    return job


def run_import_job(
    job: Job,
    campaign_id: int,
    kind: str,
    path: str,
    name: str,
    add_classes: bool,
    options: ImportOptions,
    author_id: int | None = None,
    is_preview: bool = False,
) -> str:
    """Import the upload that is stored at `path`, under its original file `name`, and return the report.

    The upload is deleted only on success, so that a failed job can be retried.
    """
    try:
        with _copy_upload(path, name) as local_path:
            request = ImportRequest(
                Campaign.objects.get(pk=campaign_id),
                kind,
                local_path,
                options,
                User.objects.filter(pk=author_id or 0).first(),
                add_classes=add_classes,
                is_preview=is_preview,
                progress=lambda fraction: job.report_progress(fraction, "Importing"),
            )
            request.source.is_upload = True
            summary = run_import(request)
    except InputError as error:
        raise ValidationError(f"{error} Nothing was imported.") from error
    default_storage.delete(path)
    return format_result(summary, request.source)


@contextmanager
def _copy_upload(path: str, name: str) -> Iterator[Path]:
    """Yield a temporary copy of the stored file `path`, under the `name` by which messages refer to it."""
    if not default_storage.exists(path):
        raise ImportSourceError("The uploaded file is no longer stored. Upload it again.")
    with tempfile.TemporaryDirectory() as directory:
        yield storage.copy_to_disk(path, Path(directory, name))


def is_small_table(file: File, file_name: str) -> bool:
    """Return whether `file` is a table that the web process may read."""
    if file.size > MAX_INLINE_BYTES or file.read(2) == b"\x1f\x8b":  # gzip
        return False
    with suppress(zipfile.BadZipFile):
        unpacked_bytes = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
        return unpacked_bytes <= MAX_INLINE_BYTES and file_name.lower().endswith(".xlsx")
    return True


def _is_small(upload: Upload) -> bool:
    """Return whether the upload is a table that is quick to read, and to match to earlier imports."""
    if not default_storage.exists(upload.path):
        return False
    with default_storage.open(upload.path) as file:
        if not is_small_table(file, upload.file_name):
            return False
    stored = upload.campaign.observations.filter_imported().filter(kind=upload.kind)
    return not stored[MAX_INLINE_STORED_COUNT:].exists()


def _build_preview(upload: Upload, job: Job | None = None) -> Preview:
    def report_progress(fraction: float) -> None:
        if job:
            job.report_progress(fraction, "Checking")

    preview = Preview(
        accounts=[], columns={}, notes=[], lines=[], problems=[], has_effect=False, error="", error_option=""
    )
    request = None
    try:
        with _copy_upload(upload.path, upload.file_name) as path:
            request = ImportRequest(
                upload.campaign,
                upload.kind,
                path,
                upload.options,
                add_classes=upload.add_classes,
                is_preview=True,
                progress=report_progress,
            )
            request.source.is_upload = True
            summary = run_import(request)
    except InputError as error:
        preview.update({"error": str(error), "error_option": error.option})
    except ValidationError as error:
        preview["error"] = format_validation_error(error)
    else:
        preview.update({"lines": summary.lines, "problems": shorten_problems(summary.problems)})
        preview.update({"has_effect": summary.has_effect, "error": summary.error})
    if request:
        source = request.source
        preview["accounts"] = [account.to_json() for account in source.accounts[:MAX_ACCOUNTS]]
        preview["notes"] = source.list_notes()
        for columns in source.applied_columns.values():
            preview["columns"] |= columns
    return preview
