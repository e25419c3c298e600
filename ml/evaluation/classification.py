"""The metrics of a classifier, each with its sample size, its interval and the trivial baseline."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ml.contract import Evaluation
from ml.evaluation import confusion
from ml.evaluation.statistics import build_metric, compute_bootstrap_interval, compute_proportion_interval
from ml.types.metrics import ClassificationMetrics, ClassMetrics, Metric, OverallClassificationMetrics

CALIBRATION_BIN_COUNT = 10


def evaluate_classifier(
    probabilities: np.ndarray,
    frequencies: np.ndarray,
    classes: Sequence[str],
    labels: Sequence[str],
    groups: np.ndarray,
) -> Evaluation[ClassificationMetrics]:
    """Return the metrics and the zero-one losses of a classifier.

    Args:
        probabilities: `(examples, classes)`.
        frequencies: `(classes,)` in the training set. The baseline predicts them for every example.
        labels: Each example's true class. One that is not among `classes` counts as an error.
        groups: `(examples,)`.
    """
    all_classes = [*classes, *sorted(set(labels) - set(classes))]
    targets = np.array([all_classes.index(label) for label in labels])
    model = _Predictions(probabilities, targets, len(all_classes))
    baseline = _Predictions(np.tile(frequencies, (len(targets), 1)), targets, len(all_classes))
    metrics: ClassificationMetrics = {
        "examples": len(targets),
        "groups": len(np.unique(groups)),
        "overall": _compute_overall_metrics(model, baseline, groups),
        "classes": [
            _compute_class_metrics(model, baseline, groups, index, label) for index, label in enumerate(all_classes)
        ],
        "confusion": model.compute_confusion_matrix().tolist(),
    }
    cells = [[cell] for cell in zip(targets.tolist(), model.top_classes.tolist(), strict=True)]
    return Evaluation(metrics, 1 - model.is_correct, 1 - baseline.is_correct, groups, confusion_cells=cells)


def evaluate_prediction_sets(
    probabilities: np.ndarray,
    frequencies: np.ndarray,
    classes: Sequence[str],
    labels: Sequence[str],
    groups: np.ndarray,
    threshold: float,
) -> Metric:
    """Return the coverage of the sets of classes whose probability reaches `threshold`. No set is empty.

    The baseline's set holds the classes with the highest `frequencies`, as many as the model's sets do on average.
    """
    targets = np.array([classes.index(label) if label in classes else -1 for label in labels])
    set_sizes = np.maximum(1, (probabilities >= threshold).sum(axis=1))
    ranking = np.argsort(-probabilities, axis=1, kind="stable")
    is_in_set = np.arange(len(classes)) < set_sizes[:, None]
    is_covered = ((ranking == targets[:, None]) & is_in_set).any(axis=1).astype(float)
    baseline_set = np.argsort(-frequencies, kind="stable")[: round(set_sizes.mean())]
    return _build_proportion_metric(is_covered, groups, np.isin(targets, baseline_set))


class _Predictions:
    """A classifier's predictions with their targets. The metrics take a weight for each example, for the bootstrap."""

    def __init__(self, probabilities: np.ndarray, targets: np.ndarray, class_count: int) -> None:
        self.targets = targets
        self.class_count = class_count
        self.ranking = np.argsort(-probabilities, axis=1, kind="stable")
        self.top_classes = self.ranking[:, 0]
        self.confidences = probabilities.max(axis=1)
        self.is_correct = self.is_in_top(1)

    def is_in_top(self, rank_count: int) -> np.ndarray:
        """Return 1.0 for each example whose target is among its `rank_count` most probable classes, and else 0.0."""
        return (self.ranking[:, :rank_count] == self.targets[:, None]).any(axis=1).astype(float)

    def compute_confusion_matrix(self, weights: np.ndarray | None = None) -> np.ndarray:
        return confusion.compute_confusion_matrix(self.targets, self.top_classes, self.class_count, weights)

    def compute_kappa(self, weights: np.ndarray) -> float:
        return confusion.compute_kappa(self.compute_confusion_matrix(weights))

    def compute_macro_f1(self, weights: np.ndarray) -> float:
        return confusion.compute_macro_f1(self.compute_confusion_matrix(weights))

    def compute_calibration_error(self, weights: np.ndarray) -> float:
        """Return the mean absolute difference between confidence and accuracy, over equal bins of confidence."""
        bins = np.minimum((self.confidences * CALIBRATION_BIN_COUNT).astype(int), CALIBRATION_BIN_COUNT - 1)
        differences = np.bincount(bins, weights * (self.confidences - self.is_correct))
        return np.abs(differences).sum() / weights.sum()


def _compute_overall_metrics(
    model: _Predictions, baseline: _Predictions, groups: np.ndarray
) -> OverallClassificationMetrics:
    equal_weights = np.ones(len(groups))

    def bootstrap_metric(compute: Callable[[_Predictions, np.ndarray], float], low_if_perfect: float = 0) -> Metric:
        value = compute(model, equal_weights)
        if value > 1 - 1e-9:  # no resample contains an error, yet a larger sample might
            interval = (low_if_perfect, 1.0)
        else:
            interval = compute_bootstrap_interval(partial(compute, model), groups)
        return build_metric(value, interval, compute(baseline, equal_weights))

    min_accuracy, _ = compute_proportion_interval(model.is_correct, groups)
    chance = confusion.compute_chance_agreement(model.compute_confusion_matrix())
    min_kappa = (min_accuracy - chance) / max(1 - chance, 1e-9)
    return {
        "top_1": _build_proportion_metric(model.is_correct, groups, baseline.is_correct),
        "top_3": _build_proportion_metric(model.is_in_top(3), groups, baseline.is_in_top(3)),
        "kappa": bootstrap_metric(_Predictions.compute_kappa, min_kappa),
        "macro_f1": bootstrap_metric(_Predictions.compute_macro_f1, min_accuracy),
        "calibration_error": bootstrap_metric(_Predictions.compute_calibration_error),
    }


def _compute_class_metrics(
    model: _Predictions, baseline: _Predictions, groups: np.ndarray, class_index: int, label: str
) -> ClassMetrics:
    def compute_accuracy(mask: np.ndarray, baseline_mask: np.ndarray) -> Metric | None:
        if not mask.any():
            return None
        return _build_proportion_metric(model.is_correct[mask], groups[mask], baseline.is_correct[baseline_mask])

    is_target = model.targets == class_index
    is_predicted = model.top_classes == class_index
    return {
        "label": label,
        "examples": int(is_target.sum()),
        "answered": int(is_predicted.sum()),
        "recall": compute_accuracy(is_target, is_target),
        "precision": compute_accuracy(is_predicted, baseline.top_classes == class_index),
    }


def _build_proportion_metric(outcomes: np.ndarray, groups: np.ndarray, baseline_outcomes: np.ndarray) -> Metric:
    """Return the mean of binary `outcomes`. The baseline is 0 if it has no outcomes."""
    baseline = baseline_outcomes.sum() / max(1, len(baseline_outcomes))
    return build_metric(outcomes.mean(), compute_proportion_interval(outcomes, groups), baseline)
