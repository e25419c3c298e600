"""The training job: build a dataset, fit a candidate model, and decide on its promotion."""

from collections.abc import Mapping

from django.conf import settings
from django.db import transaction

from backend.campaigns.models import Campaign
from backend.jobs.models import Job
from backend.kinds.registry import get_learner
from backend.learning import serving
from backend.learning.advice_evidence import inherit_evidence
from backend.learning.agreement import gives_same_advice
from backend.learning.confusion_examples import select_confusion_examples
from backend.learning.dataset_storage import save_dataset, save_losses
from backend.learning.datasets import DatasetDraft, build_dataset
from backend.learning.external_models import can_derive_from, measure_external_versions
from backend.learning.models import CurrentModel, ModelVersion, Split
from backend.learning.promotion import PromotionDecision, decide_promotion
from ml.contract import Evaluation, Model, NotEnoughDataError, TrainingConfig

PromotionStatus = ModelVersion.PromotionStatus

ENCODING_PROGRESS_FRACTION = 0.3  # of the job's progress; fitting is the rest


def train_model(
    job: Job, campaign_id: int, kind: str, only_if_changed: bool, recipe: str, seconds: float | None, backbone: str = ""
) -> str:
    """Run a training job, and return its result message. The parameter names are stored in job rows."""

    def report_encoding(fraction: float) -> None:
        job.report_progress(ENCODING_PROGRESS_FRACTION * fraction, "Reading files")

    def report_fitting(fraction: float) -> None:
        job.report_progress(ENCODING_PROGRESS_FRACTION + (1 - ENCODING_PROGRESS_FRACTION) * fraction, "Fitting")

    def load_current_model() -> Model | None:
        current = serving.get_current_version(campaign_id, kind)
        return serving.load_model(current) if current and can_derive_from(current) else None

    campaign = Campaign.objects.get(pk=campaign_id)
    draft = build_dataset(campaign, kind, report_encoding)
    measure_external_versions(draft)
    if only_if_changed and recipe == "quick":
        latest = campaign.model_versions.filter(kind=kind, source__isnull=True).order_by("number").last()
        if latest and latest.dataset.digest == draft.dataset.digest:
            return f"Nothing has changed since {latest}."

    config = TrainingConfig(
        recipe=recipe,
        seconds=seconds,
        weights_directory=settings.BACKBONE_WEIGHTS,
        progress=report_fitting,
        spans_nm=draft.spans_nm,
        backbone=backbone,
        load_current_model=load_current_model,
    )
    try:
        model, cross_validation = get_learner(kind).get_model_class().fit(draft.get_examples(Split.TRAIN), config)
    except NotEnoughDataError as error:
        return str(error)
    evaluations = {Split.TRAIN: cross_validation}
    for split in (Split.VALIDATION, Split.TEST):
        if examples := draft.get_examples(split):
            evaluations[split] = model.score(examples)

    metrics = {split: evaluation.metrics for split, evaluation in evaluations.items()}
    version = ModelVersion(campaign=campaign, kind=kind, job=job, metrics=metrics)
    version.training_count = len(draft.get_items(Split.TRAIN))
    version.confusion_examples = {
        split: select_confusion_examples(evaluation, draft.get_items(split))
        for split, evaluation in evaluations.items()
    }
    serving.write_model_files(version, model.save())

    version = _register_candidate(version, model, draft, evaluations)
    return f"{version}: {version.get_promotion_status_display().lower()}. {version.reason}"


def _register_candidate(
    version: ModelVersion, model: Model, draft: DatasetDraft, evaluations: Mapping[Split, Evaluation]
) -> ModelVersion:
    """Decide on the promotion of the unsaved `version` and save it, or return that of an earlier run of its job."""
    # The comparison is too slow to run under the lock, so it is repeated if the current version changes meanwhile.
    while True:
        current = serving.get_current_version(version.campaign_id, version.kind)
        decision = decide_promotion(evaluations, draft, current)
        is_promoted = decision.status == PromotionStatus.PROMOTED
        equivalent = current if current and is_promoted and gives_same_advice(model, current) else None
        with transaction.atomic():
            serving.lock_models(version.campaign)
            if existing_version := ModelVersion.objects.filter(job=version.job).first():
                return existing_version
            if serving.get_current_version(version.campaign_id, version.kind) == current:
                version.dataset = save_dataset(draft.dataset, draft.items)
                save_losses(version.dataset, draft.get_losses(evaluations[Split.TRAIN]))
                _store_version(version, decision, equivalent)
                return version


def _store_version(version: ModelVersion, decision: PromotionDecision, equivalent: ModelVersion | None) -> None:
    """Save `version` and apply `decision`. It inherits the advice evidence of `equivalent`. Requires `lock_models`."""
    versions = version.campaign.model_versions.filter(kind=version.kind)
    is_pinned = CurrentModel.objects.filter(campaign=version.campaign, kind=version.kind, is_pinned=True).exists()
    if decision.status != PromotionStatus.REFUSED:
        earlier_candidates = versions.filter(promotion_status=PromotionStatus.PENDING, source__isnull=True)
        earlier_candidates.update(promotion_status=PromotionStatus.SUPERSEDED)
    is_held = is_pinned and decision.status == PromotionStatus.PROMOTED
    version.promotion_status = PromotionStatus.HELD if is_held else decision.status
    version.reason = decision.reason
    version.number = versions.count() + 1
    version.save()
    if equivalent:
        inherit_evidence(version, equivalent)
    if version.promotion_status == PromotionStatus.PROMOTED:
        serving.serve_version(version, pinned=False)
