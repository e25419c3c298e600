"""The current model version: loading it, predicting with it, and replacing it."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from uuid import UUID

from django.core.exceptions import ValidationError
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import transaction
from django.utils import timezone

from backend.campaigns.models import Campaign
from backend.core import storage
from backend.kinds import KINDS
from backend.kinds.class_merges import apply_merges_to_prediction
from backend.kinds.registry import get_learner
from backend.learning.advice_evidence import revoke_other_lineages
from backend.learning.models import CurrentModel, ModelVersion
from backend.observations.models import Observation
from backend.observations.state import request_backlog_predictions
from ml.contract import Features, Model
from ml.types.predictions import AnyPrediction

APPROVAL_PROMPT = "Approve it if the new labels are right."

PromotionStatus = ModelVersion.PromotionStatus


def get_current_version(campaign_id: int, kind: str) -> ModelVersion | None:
    """Return the version that makes predictions. Workers call this for each batch, so a promotion needs no restart."""
    versions = ModelVersion.objects.filter(current__campaign=campaign_id, current__kind=kind)
    return versions.defer("metrics", "source").first()


def load_model(version: ModelVersion) -> Model:
    """Return the version's model, from a cache in each process."""
    return _load_model_by_key(version.key)


@lru_cache(maxsize=32)
def _load_model_by_key(key: UUID) -> Model:
    version = ModelVersion.objects.get(key=key)
    return get_learner(version.kind).get_model_class().load(read_model_files(version))


def read_model_files(version: ModelVersion) -> dict[str, bytes]:
    return {name: storage.read_bytes(version.get_storage_path(name)) for name in version.file_names}


def write_model_files(version: ModelVersion, files: Mapping[str, bytes]) -> None:
    """Store `files` for the unsaved `version`, and set its `file_names`."""
    version.file_names = list(files)
    for name, content in files.items():
        default_storage.save(version.get_storage_path(name), ContentFile(content))


def predict_with_merges(
    model: Model, features: Sequence[Features], campaign: Campaign, kind: str
) -> list[AnyPrediction]:
    """Return predictions in the campaign's current vocabulary, even if `model` was trained before a class merge."""
    merges = campaign.get_merges(kind)
    predictions = model.predict(features, [*campaign.get_vocabulary(kind), *merges])
    return [apply_merges_to_prediction(prediction, merges) for prediction in predictions]


def lock_models(campaign: Campaign) -> None:
    """Serialise the campaign's promotions and rollbacks until the transaction ends."""
    Campaign.objects.select_for_update(no_key=True).get(pk=campaign.pk)


def serve_version(version: ModelVersion, *, pinned: bool) -> None:
    """Make `version` the current one, and request the predictions that no model has made yet."""
    CurrentModel.objects.update_or_create(
        campaign=version.campaign, kind=version.kind, defaults={"version": version, "is_pinned": pinned}
    )
    ModelVersion.objects.filter(pk=version.pk).update(served_at=timezone.now())
    revoke_other_lineages(version)
    transaction.on_commit(lambda: request_missing_predictions(version.campaign_id, version.kind))
    KINDS[version.kind].hooks.after_promotion(version)


@transaction.atomic
def roll_back_to_version(version: ModelVersion) -> None:
    """Serve and pin a version that was promoted, or that a pin held back."""
    lock_models(version.campaign)
    version.refresh_from_db(fields=["promotion_status", "pruned_at"])
    if version.pruned_at:
        raise ValidationError(f"{version} cannot be served, because its files were pruned.")
    if version.promotion_status not in (PromotionStatus.PROMOTED, PromotionStatus.HELD):
        raise ValidationError(
            f"{version} cannot be served. Its status is: {version.get_promotion_status_display().lower()}."
        )
    serve_version(version, pinned=True)


@transaction.atomic
def approve_version(version: ModelVersion) -> None:
    """Promote a pending version, even over a pinned one."""
    _resolve_pending_version(version, PromotionStatus.PROMOTED, "A curator approved it.")
    add_new_terms(version)
    serve_version(version, pinned=False)


def add_new_terms(version: ModelVersion) -> None:
    """Add the classes or properties of an imported `version` that its campaign lacks."""
    for fields in version.new_terms:
        term, _ = version.campaign.terms.get_or_create(kind=version.kind, code=fields["code"], defaults=fields)
        if term.unit != fields["unit"]:
            raise ValidationError(
                f'{version} predicts {term.code} in "{fields["unit"]}", and the campaign now has it in "{term.unit}". '
                "Import the package again."
            )


@transaction.atomic
def refuse_version(version: ModelVersion) -> None:
    _resolve_pending_version(version, PromotionStatus.REFUSED, "A curator refused it.")


def _resolve_pending_version(version: ModelVersion, status: PromotionStatus, note: str) -> None:
    lock_models(version.campaign)
    version.refresh_from_db(fields=["promotion_status"])
    if version.promotion_status != PromotionStatus.PENDING:
        raise ValidationError(
            f"{version} is not waiting for a curator. Its status is: {version.get_promotion_status_display().lower()}."
        )
    version.promotion_status = status
    version.reason = f"{version.reason.removesuffix(APPROVAL_PROMPT).rstrip()} {note}"
    version.save(update_fields=["promotion_status", "reason"])


def unpin_version(version: ModelVersion) -> None:
    CurrentModel.objects.filter(version=version).update(is_pinned=False)


def request_missing_predictions(campaign_id: int, kind: str) -> None:
    """Request a prediction for each observation that has none from a trained model."""
    request_backlog_predictions(Observation.objects.filter(campaign=campaign_id, kind=kind, has_model_prediction=False))
