"""Whether a candidate replaces the current model, waits for a curator, or is refused. The test split is not used."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from backend.learning.comparison import (
    Comparison,
    compare_on_validation_split,
    compare_out_of_fold,
    compare_with_external,
)
from backend.learning.datasets import DatasetDraft
from backend.learning.label_changes import count_label_changes
from backend.learning.models import ModelVersion, Split
from backend.learning.serving import APPROVAL_PROMPT
from ml.contract import Evaluation
from ml.evaluation.statistics import compute_paired_p_value

SIGNIFICANCE_LEVEL = 0.05
MIN_VALIDATION_GROUPS = 30  # a smaller validation split has too little power to decide alone

PromotionStatus = ModelVersion.PromotionStatus


@dataclass(frozen=True)
class PromotionDecision:
    status: PromotionStatus
    reason: str


def decide_promotion(
    evaluations: Mapping[Split, Evaluation], draft: DatasetDraft, current: ModelVersion | None
) -> PromotionDecision:
    """`evaluations` are the candidate's, by split. That of the training split is its cross-validation."""
    cross_validation = evaluations[Split.TRAIN]
    p_value = compute_paired_p_value(cross_validation.losses, cross_validation.baseline_losses, cross_validation.groups)
    if p_value >= SIGNIFICANCE_LEVEL:
        reason = f"Cross-validation does not show it beating the trivial baseline (p = {p_value:.2f})."
        return PromotionDecision(PromotionStatus.REFUSED, reason)
    if current is None:
        return PromotionDecision(PromotionStatus.PROMOTED, "It beats the trivial baseline in cross-validation.")
    if current.source:
        return _decide_against_external(compare_with_external(evaluations, draft, current), current)

    comparisons = []
    validation = evaluations.get(Split.VALIDATION)
    if validation:
        comparison = compare_on_validation_split(validation, draft, current)
        if _is_worse(comparison):
            return PromotionDecision(
                PromotionStatus.REFUSED, f"A paired test shows it worse than {comparison.format_summary(current)}."
            )
        comparisons.append(comparison)

    # No comparison detects labels that were changed consistently, such as two swapped classes.
    label_changes = count_label_changes(current)
    if label_changes.needs_approval:
        return PromotionDecision(PromotionStatus.PENDING, f"{label_changes.format_summary(current)} {APPROVAL_PROMPT}")

    if not validation or len(np.unique(validation.groups)) < MIN_VALIDATION_GROUPS:
        out_of_fold = compare_out_of_fold(cross_validation, draft, current)
        if out_of_fold and _is_worse(out_of_fold):
            reason = (
                f"A paired test shows it worse than {out_of_fold.format_summary(current)}. Check the newest labels."
            )
            return PromotionDecision(PromotionStatus.PENDING, reason)
        if out_of_fold:
            comparisons.append(out_of_fold)

    if not comparisons:
        return PromotionDecision(
            PromotionStatus.PENDING, f"No observation has an out-of-sample prediction from both it and {current}."
        )
    descriptions = " or ".join(comparison.format_summary(current) for comparison in comparisons)
    return PromotionDecision(
        PromotionStatus.PROMOTED,
        f"It beats the trivial baseline in cross-validation, and a paired test does not show it worse than "
        f"{descriptions}.",
    )


def _decide_against_external(comparison: Comparison, current: ModelVersion) -> PromotionDecision:
    """A model from another campaign has usually learned from more data, so a tie does not replace it."""
    p_value = compute_paired_p_value(comparison.candidate_losses, comparison.current_losses, comparison.groups)
    summary = comparison.format_summary(current)
    if p_value < SIGNIFICANCE_LEVEL:
        return PromotionDecision(PromotionStatus.PROMOTED, f"A paired test shows it better than {summary}.")
    reason = (
        f"It must beat a model from another campaign to replace it, and a paired test does not show it better than "
        f"{summary}."
    )
    return PromotionDecision(PromotionStatus.REFUSED, reason)


def _is_worse(comparison: Comparison) -> bool:
    tolerated_losses = comparison.current_losses + comparison.margin
    return compute_paired_p_value(tolerated_losses, comparison.candidate_losses, comparison.groups) < SIGNIFICANCE_LEVEL
