"""The metrics of a validation. Confidence intervals and tests treat a block as the independent unit."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.stats import rankdata

from ml.evaluation.conformal import COVERAGE
from ml.evaluation.confusion import compute_confusion_matrix, compute_kappa
from ml.evaluation.statistics import (
    build_metric,
    compute_bootstrap_interval,
    compute_paired_p_value,
    compute_proportion_interval,
)
from ml.soilmaps.estimators.calibration import Calibration
from ml.soilmaps.estimators.validation import ValidationResult
from ml.soilmaps.metrics import ClassMetrics, EditEffect, ValidationMetrics
from ml.types.metrics import Metric


def compute_metrics(result: ValidationResult, calibration: Calibration | None = None) -> ValidationMetrics:
    """Score `result`. Without `calibration`, each fold's prediction intervals are calibrated on the other folds."""
    dataset = result.dataset
    has_classes = bool(dataset.classes)
    metrics: ValidationMetrics = {
        "points": len(dataset),
        "blocks": len(np.unique(dataset.blocks)),
        "overall": _score_classification(result) if has_classes else _score_regression(result, calibration),
    }
    if has_classes:
        confusion = compute_confusion_matrix(dataset.targets, result.predictions.values, len(dataset.classes))
        metrics["classes"] = [_score_class(result, confusion, label) for label in range(len(dataset.classes))]
        metrics["confusion"] = confusion.tolist()
    return metrics


def compare_results(before: ValidationResult, after: ValidationResult) -> EditEffect:
    """Compare two classifiers on the same points. The p-value is None if there is only one block."""
    losses_before = before.compute_losses()
    losses_after = after.compute_losses()
    blocks = after.dataset.blocks
    p_value = None
    if len(np.unique(blocks)) > 1:
        improvement_p_value = compute_paired_p_value(losses_after, losses_before, blocks)
        deterioration_p_value = compute_paired_p_value(losses_before, losses_after, blocks)
        p_value = min(1.0, 2 * min(improvement_p_value, deterioration_p_value))
    return {
        "fixed": int((losses_after < losses_before).sum()),
        "broken": int((losses_after > losses_before).sum()),
        "p_value": p_value,
    }


def _score_classification(result: ValidationResult) -> dict[str, Metric]:
    dataset = result.dataset

    def compute_weighted_kappa(weights: np.ndarray | None) -> float:
        confusion = compute_confusion_matrix(dataset.targets, result.predictions.values, len(dataset.classes), weights)
        return compute_kappa(confusion)

    is_correct = 1 - result.compute_losses()
    accuracy_interval = compute_proportion_interval(is_correct, dataset.blocks)
    baseline_accuracy = (result.baseline_values == dataset.targets).mean()
    kappa_interval = compute_bootstrap_interval(compute_weighted_kappa, dataset.blocks)
    return {
        "accuracy": build_metric(is_correct.mean(), accuracy_interval, baseline_accuracy),
        "kappa": build_metric(compute_weighted_kappa(None), kappa_interval, 0),
    }


def _score_class(result: ValidationResult, confusion: np.ndarray, label: int) -> ClassMetrics:
    """Return the one-versus-rest metrics of the class `label`."""
    true_positive_count = confusion[label, label]
    predicted_count = confusion[:, label].sum()
    positive_count = int(confusion[label].sum())
    negative_count = len(result.dataset) - positive_count
    positive_ranks = rankdata(result.predictions.scores[:, label])[result.dataset.targets == label]
    mann_whitney_u = positive_ranks.sum() - positive_count * (positive_count + 1) / 2
    return {
        "name": result.dataset.classes[label],
        "points": positive_count,
        "precision": _compute_rate(true_positive_count, predicted_count),
        "tpr": _compute_rate(true_positive_count, positive_count),
        "fpr": _compute_rate(predicted_count - true_positive_count, negative_count),
        "auc": _compute_rate(mann_whitney_u, positive_count * negative_count),
    }


def _compute_rate(numerator: float, denominator: float) -> float | None:
    return round(float(numerator / denominator), 4) if denominator else None


def _score_regression(result: ValidationResult, calibration: Calibration | None) -> dict[str, Metric]:
    targets = result.dataset.targets
    blocks = result.dataset.blocks
    model_losses = result.compute_losses()
    baseline_losses = (result.baseline_values - targets) ** 2

    def compute_rmse(squared_errors: np.ndarray, weights: np.ndarray | None) -> float:
        return np.sqrt(np.average(squared_errors, weights=weights))

    def compute_r2(squared_errors: np.ndarray, weights: np.ndarray | None) -> float:
        variance = np.average((targets - np.average(targets, weights=weights)) ** 2, weights=weights)
        return 1 - compute_rmse(squared_errors, weights) ** 2 / variance if variance > 1e-18 else 0

    def bootstrap_metric(compute_value: Callable[[np.ndarray, np.ndarray | None], float]) -> Metric:
        interval = compute_bootstrap_interval(partial(compute_value, model_losses), blocks)
        return build_metric(compute_value(model_losses, None), interval, compute_value(baseline_losses, None))

    is_covered = np.empty(len(targets))
    for fold in np.unique(result.folds):
        is_in_fold = result.folds == fold
        fold_calibration = calibration or Calibration.fit_intervals(result, ~is_in_fold)
        _, lower, upper = fold_calibration.compute_intervals(result.predictions)
        is_covered[is_in_fold] = ((lower <= targets) & (targets <= upper))[is_in_fold]
    return {
        "rmse": bootstrap_metric(compute_rmse),
        "r2": bootstrap_metric(compute_r2),
        "coverage": build_metric(is_covered.mean(), compute_proportion_interval(is_covered, blocks), COVERAGE),
    }
