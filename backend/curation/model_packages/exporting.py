"""Writing a model version as a package."""

import tempfile
from typing import IO

from django.core.exceptions import ValidationError
from django.core.files import File
from django.core.files.storage import default_storage

from backend.curation.model_packages.requests import get_package_path, select_licence
from backend.jobs.models import Job
from backend.learning import serving
from backend.learning.external_models import describe_source
from backend.learning.feature_cache import get_encoder
from backend.learning.models import ModelVersion
from ml.packages.building import build_package
from ml.packages.errors import PackageError


def write_package(version: ModelVersion, file: IO[bytes], licence: str = "") -> str:
    """Write the zip to `file`, and return a summary for the user."""
    if version.pruned_at:
        raise ValidationError(f"{version} cannot be exported, because its files were pruned.")
    source = describe_source(version).copy()
    source["licence"] = select_licence(version, licence)
    encoder = get_encoder(version.kind, serving.load_model(version).encoder)
    names_by_code = dict(version.campaign.terms.filter(kind=version.kind).values_list("code", "name"))
    try:
        build_package(version.kind, serving.read_model_files(version), encoder, names_by_code, source).write(file)
    except PackageError as error:
        raise ValidationError(f"{version} cannot be exported. {error}") from error
    return f"Exported {version} in {file.tell() / 10**6:.1f} MB. Licence: {source['licence']}"


def run_export_job(job: Job, campaign_id: int, version_id: int, licence: str) -> str:
    version = ModelVersion.objects.get(pk=version_id, campaign=campaign_id)
    with tempfile.TemporaryFile() as file:
        summary = write_package(version, file, licence)
        default_storage.save(get_package_path(version), File(file))
    return summary
