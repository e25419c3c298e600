"""Paired losses of a candidate and the current model. Neither is scored on an example with the label it trained on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from django.conf import settings

from backend.kinds import KINDS
from backend.kinds.class_merges import apply_merges
from backend.kinds.registry import get_learner
from backend.learning import serving
from backend.learning.dataset_storage import ItemLosses, load_losses, save_losses
from backend.learning.datasets import DatasetDraft, load_dataset
from backend.learning.models import DatasetItem, ModelVersion, Split
from ml.contract import Evaluation, NotEnoughDataError, TrainingConfig

# As a fraction of the baseline's mean loss. Out-of-fold losses vary with the folds, which also train on less data.
OUT_OF_FOLD_MARGIN = 0.05
# Stored out-of-fold losses are optimistic once more than this fraction of their groups has been merged into others.
MAX_MERGED_GROUP_FRACTION = 0.1


@dataclass(frozen=True)
class Comparison:
    subject: str  # the examples compared, in words
    candidate_losses: np.ndarray
    current_losses: np.ndarray
    groups: np.ndarray
    margin: float = 0  # the increase in mean loss that is tolerated

    def format_summary(self, current: ModelVersion) -> str:
        return (
            f"{current} on {len(self.groups)} {self.subject} "
            f"(error {self.candidate_losses.mean():.3f} against {self.current_losses.mean():.3f})"
        )


def compare_on_validation_split(evaluation: Evaluation, draft: DatasetDraft, current: ModelVersion) -> Comparison:
    """`evaluation` is the candidate's on that split. Splits never change, so no version has trained on it."""
    current_model = serving.load_model(current)
    current_evaluation = current_model.score(draft.load_examples_for_model(current_model, Split.VALIDATION))
    return Comparison("held-out observations", evaluation.losses, current_evaluation.losses, evaluation.groups)


def compare_with_external(
    evaluations: Mapping[Split, Evaluation], draft: DatasetDraft, current: ModelVersion
) -> Comparison:
    """Pair the candidate's cross-validation and validation with `current`, which has trained on neither split."""
    model = serving.load_model(current)
    columns = []
    for split in (Split.TRAIN, Split.VALIDATION):
        if evaluation := evaluations.get(split):
            current_losses = model.score(draft.load_examples_for_model(model, split)).losses
            columns.append((evaluation.losses, current_losses[evaluation.get_indices()], evaluation.groups))
    candidate_losses, current_losses, groups = map(np.concatenate, zip(*columns, strict=True))
    return Comparison("of this campaign's observations", candidate_losses, current_losses, groups)


def compare_out_of_fold(cross_validation: Evaluation, draft: DatasetDraft, current: ModelVersion) -> Comparison | None:
    """Pair the candidate's `cross_validation` with `current` on the training split. None if no example has a pair."""
    current_losses = _estimate_current_losses(draft, current)[cross_validation.get_indices()]
    is_paired = np.isfinite(current_losses)
    if not is_paired.any():
        return None
    return Comparison(
        "training observations, out of fold",
        cross_validation.losses[is_paired],
        current_losses[is_paired],
        cross_validation.groups[is_paired],
        OUT_OF_FOLD_MARGIN * cross_validation.baseline_losses[is_paired].mean(),
    )


def _estimate_current_losses(draft: DatasetDraft, current: ModelVersion) -> np.ndarray:
    """Return the out-of-sample loss of `current` on each training item of `draft`, or NaN where there is none.

    That is its prediction's loss for a new group or a changed label, and otherwise its stored out-of-fold loss.
    """
    kind = KINDS[current.kind]
    merges = current.campaign.get_merges(current.kind)
    model = serving.load_model(current)
    items = draft.get_items(Split.TRAIN)
    evaluation = model.score(draft.load_examples_for_model(model, Split.TRAIN))
    trained_items = {item.observation_id: item for item in current.dataset.items.filter(split=Split.TRAIN)}
    stored_losses = _load_out_of_fold_losses(current, trained_items, items)
    trained_groups = {item.group for item in items if item.observation_id in trained_items}
    scale = _estimate_loss_scale(items, trained_items, stored_losses, evaluation.baseline_losses)

    def estimate_loss(item: DatasetItem, loss: float, baseline_loss: float) -> float:
        trained_item = trained_items.get(item.observation_id)
        if trained_item is None:
            return np.nan if item.group in trained_groups else loss
        trained_label = apply_merges(trained_item.label, merges)
        if kind.labels.is_changed(trained_label, item.label):
            return loss
        stored = stored_losses.get(item.observation_id)
        if stored is None:
            return np.nan
        if trained_label == item.label:
            return scale * stored.loss
        # The label was extended, as by another soil property. The model keeps its gain over the baseline.
        return baseline_loss - scale * (stored.baseline_loss - stored.loss)

    return np.array(list(map(estimate_loss, items, evaluation.losses, evaluation.baseline_losses, strict=True)))


def _estimate_loss_scale(
    items: Sequence[DatasetItem],
    trained_items: Mapping[int, DatasetItem],
    stored_losses: Mapping[int, ItemLosses],
    baseline_losses: np.ndarray,
) -> float:
    """Return the factor from stored losses to current ones. A regression loss is relative to its dataset's spread."""
    ratios = []
    for item, baseline_loss in zip(items, baseline_losses, strict=True):
        stored = stored_losses.get(item.observation_id)
        if stored and stored.baseline_loss and baseline_loss and trained_items[item.observation_id].label == item.label:
            ratios.append(baseline_loss / stored.baseline_loss)
    return float(np.median(ratios)) if ratios else 1.0


def _load_out_of_fold_losses(
    version: ModelVersion, trained_items: Mapping[int, DatasetItem], candidate_items: Sequence[DatasetItem]
) -> dict[int, ItemLosses]:
    """Return the losses of `version` by observation id, from folds that respect the groups of `candidate_items`."""
    new_groups = {item.observation_id: item.group for item in candidate_items}
    shared_ids = trained_items.keys() & new_groups.keys()
    old_group_count = len({trained_items[pk].group for pk in shared_ids})
    new_group_count = len({new_groups[pk] for pk in shared_ids})
    if new_group_count < (1 - MAX_MERGED_GROUP_FRACTION) * old_group_count:
        return _recompute_losses(version, new_groups)
    losses = load_losses(version.dataset)
    if trained_items and not losses:  # the version was stored without its losses
        losses = _recompute_losses(version, {})
        save_losses(version.dataset, losses)
    return losses


def _recompute_losses(version: ModelVersion, new_groups: Mapping[int, int]) -> dict[int, ItemLosses]:
    """Cross-validate the default recipe on the training items of `version`, with `new_groups` by observation id."""
    draft = load_dataset(version.dataset)
    for item in draft.items:
        item.group = new_groups.get(item.observation_id, item.group)
    config = TrainingConfig(weights_directory=settings.BACKBONE_WEIGHTS, spans_nm=draft.spans_nm)
    try:
        _, cross_validation = get_learner(version.kind).get_model_class().fit(draft.get_examples(Split.TRAIN), config)
    except NotEnoughDataError:  # erasure has removed too many of its examples
        return {}
    return draft.get_losses(cross_validation)
