"""The job that validates an uploaded package and adds its model to a campaign."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

from django.core.exceptions import ValidationError
from django.core.files.storage import default_storage
from django.db import transaction

from backend.campaigns.models import Campaign
from backend.core import storage
from backend.curation.model_packages.term_mapping import describe_mapping, map_terms
from backend.curation.reports.metrics import build_split_reports, format_headline
from backend.jobs.models import Job
from backend.learning.external_models import add_external_version, describe_source
from backend.learning.feature_cache import get_encoder
from backend.learning.models import ModelVersion
from backend.learning.scheduling import request_training
from ml.contract import Encoder
from ml.packages.archive import ModelPackage
from ml.packages.card import ModelCard, PackageTerm
from ml.packages.errors import PackageError
from ml.packages.kinds import get_package_kind
from ml.packages.trial import run_trial


def run_import_job(job: Job, campaign_id: int, upload_path: str, mapping: Mapping[str, str]) -> str:
    """Import the package that is stored at `upload_path`, and delete the upload unless an outage intervenes."""
    if version := ModelVersion.objects.filter(job=job).first():  # an earlier attempt died after its commit
        default_storage.delete(upload_path)
        return _summarise_version(version)
    if not default_storage.exists(upload_path):
        raise ValidationError("The uploaded package is no longer stored. Upload it again.")
    with tempfile.TemporaryDirectory() as directory:
        path = storage.copy_to_disk(upload_path, Path(directory, "package.zip"))
        try:
            summary = _import_package(job, Campaign.objects.get(pk=campaign_id), path, mapping)
        except (PackageError, ValidationError) as error:
            default_storage.delete(upload_path)
            raise ValidationError(getattr(error, "messages", str(error))) from error
    default_storage.delete(upload_path)
    return summary


def _import_package(job: Job, campaign: Campaign, path: Path, mapping: Mapping[str, str]) -> str:
    package = ModelPackage.read(path)
    card = package.card
    kind = get_package_kind(card.kind)
    _check_metrics(card)
    terms = map_terms(campaign, card.kind, card.vocabulary, mapping)
    job.report_progress(0.2, "Checking the model in a trial run")
    run_trial(path, card.kind, _get_encoder(card))

    # Saving the loaded model drops any file that it does not use.
    files = kind.rename_terms(
        kind.load_model(package).save(),
        {code: PackageTerm(code=term.code, name=term.name, unit=term.unit) for code, term in terms.items()},
    )
    new_terms = [term for term in terms.values() if not term.pk]
    reason = f"Imported from {card.source['campaign']}, where it was {card.source['version']}."
    with transaction.atomic():
        version = add_external_version(campaign, card.kind, files, card.source, reason, job, new_terms)
        if campaign.observations.filter(kind=card.kind, label__isnull=False).exists():
            request_training(campaign, card.kind, only_if_changed=True)  # which measures it on those labels
    is_pending = version.promotion_status == ModelVersion.PromotionStatus.PENDING
    mapping_lines = describe_mapping(card.vocabulary, terms, is_pending=is_pending)
    return "\n".join([_summarise_version(version), *mapping_lines])


def _get_encoder(card: ModelCard) -> Encoder:
    try:
        return get_encoder(card.kind, card.encoder)
    except ValueError as error:
        raise PackageError(
            f"This package is from a later release: it has encoder {card.encoder}. Upgrade Spadework."
        ) from error


def _check_metrics(card: ModelCard) -> None:
    """Refuse metrics that the campaign's pages could not show."""
    version = ModelVersion(metrics={}, source=card.source)
    try:
        format_headline(version)
        for report in build_split_reports(version):
            list(report.plots)
    except (ArithmeticError, LookupError, ValueError) as error:
        raise PackageError("card.json: source.metrics: the tables are incomplete or inconsistent.") from error


def _summarise_version(version: ModelVersion) -> str:
    is_served = version.promotion_status == ModelVersion.PromotionStatus.PROMOTED
    state = "is now the current model" if is_served else "waits for a curator"
    licence = describe_source(version)["licence"]
    return f"{version} {state}. {version.reason}\n{format_headline(version)}\nLicence: {licence}"
