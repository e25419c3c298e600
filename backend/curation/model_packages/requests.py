"""Queuing the export or the import of a package."""

from collections.abc import Mapping
from uuid import uuid4

from django.core.exceptions import ValidationError
from django.core.files import File
from django.core.files.storage import default_storage

from backend.campaigns.models import Campaign
from backend.jobs.models import Job
from backend.jobs.registry import JobName
from backend.jobs.services import enqueue_job
from backend.learning.models import ModelVersion

DEFAULT_LICENCE = "All rights reserved. Ask the campaign for permission to use or share this model."
MAX_LICENCE_LENGTH = 200


def select_licence(version: ModelVersion, requested_licence: str) -> str:
    """Return the licence for a package of `version`. An imported model keeps the one that it came with."""
    source_licence = version.source["licence"] if version.source else ""
    if source_licence and requested_licence not in ("", source_licence):
        raise ValidationError(f'{version} was imported under the licence "{source_licence}", which cannot be changed.')
    if len(requested_licence) > MAX_LICENCE_LENGTH:
        raise ValidationError(
            f"licence: expected at most {MAX_LICENCE_LENGTH} characters, got {len(requested_licence)}."
        )
    return source_licence or requested_licence or DEFAULT_LICENCE


def get_package_path(version: ModelVersion) -> str:
    """Return the storage path of the latest export from the admin. It is pruned with the version, and not backed up."""
    return version.get_storage_path("package.zip")


def request_model_export(version: ModelVersion, licence: str) -> Job:
    return enqueue_job(
        JobName.EXPORT_MODEL,
        _get_export_subject(version),
        campaign_id=version.campaign_id,
        version_id=version.pk,
        licence=select_licence(version, licence),
    )


def get_latest_export_job(version: ModelVersion) -> Job | None:
    return Job.objects.filter(subject=_get_export_subject(version)).order_by("id").last()


def parse_mapping_entry(text: str) -> tuple[str, str]:
    """Parse `OLD=NEW` into the package's term and the campaign's, or raise ValueError."""
    old_name, _, new_name = map(str.strip, text.partition("="))
    if not old_name or not new_name:
        raise ValueError(f'expected OLD=NEW, such as sulphur=sulfur, got "{text}"')
    return old_name, new_name


def request_model_import(campaign: Campaign, upload: File, mapping: Mapping[str, str]) -> Job:
    """Store `upload` unopened, and queue its import. `mapping` has the campaign's term for some of the package's."""
    upload_key = uuid4().hex
    return enqueue_job(
        JobName.IMPORT_MODEL,
        f"import model {campaign.slug} {upload_key[:8]}",
        campaign_id=campaign.pk,
        upload_path=default_storage.save(f"uploads/{upload_key}", upload),
        mapping=dict(mapping),
    )


def _get_export_subject(version: ModelVersion) -> str:
    return f"export model {version.campaign.slug} {version}"
