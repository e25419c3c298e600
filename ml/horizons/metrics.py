"""Segmentation metrics of predicted layouts against their labels."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ml.contract import Evaluation
from ml.evaluation.confusion import compute_confusion_matrix
from ml.evaluation.statistics import build_metric, compute_bootstrap_interval
from ml.horizons.layout import BACKGROUND_NAME, GRID_SIZE, HorizonLayout
from ml.types.metrics import HorizonClassMetrics, Metric, ProfileMetrics

LARGE_CELL_FRACTION = 0.05  # of a photo's labelled pixels


class _Scorer:
    """The scores of one predictor. Each method takes a weight for each example, for the bootstrap."""

    def __init__(
        self, predictions: Sequence[HorizonLayout], labels: Sequence[HorizonLayout], classes: Sequence[str]
    ) -> None:
        pairs = list(zip(predictions, labels, strict=True))
        self.confusion_matrices = np.array(
            [
                count_pixel_confusion(prediction.to_class_map(classes), label.to_class_map(classes), len(classes))
                for prediction, label in pairs
            ]
        )
        pixel_counts = np.maximum(self.confusion_matrices.sum(axis=(1, 2)), 1)
        self.pixel_errors = 1 - self.confusion_matrices.trace(axis1=1, axis2=2) / pixel_counts
        self.boundary_errors = np.array([_compute_boundary_error(prediction, label) for prediction, label in pairs])

    def sum_confusion_matrices(self, weights: np.ndarray) -> np.ndarray:
        return np.tensordot(weights, self.confusion_matrices, 1)

    def compute_mean_iou(self, weights: np.ndarray) -> float:
        return compute_mean_iou(self.sum_confusion_matrices(weights))

    def compute_pixel_accuracy(self, weights: np.ndarray) -> float:
        return 1 - np.average(self.pixel_errors, weights=weights)

    def compute_boundary_error(self, weights: np.ndarray) -> float:
        return np.average(self.boundary_errors, weights=weights)

    def compute_class_iou(self, weights: np.ndarray, class_index: int) -> float:
        return compute_ious(self.sum_confusion_matrices(weights))[class_index]

    def compute_class_recall(self, weights: np.ndarray, class_index: int) -> float:
        row = self.sum_confusion_matrices(weights)[class_index]
        return row[class_index] / max(row.sum(), 1)


def count_pixel_confusion(predicted_map: np.ndarray, label_map: np.ndarray, class_count: int) -> np.ndarray:
    """Return the confusion matrix of two class maps, the background first. Unnamed and ignored pixels do not count."""
    is_labelled = label_map <= class_count
    return compute_confusion_matrix(label_map[is_labelled], predicted_map[is_labelled], class_count + 1)


def compute_ious(confusion_matrix: np.ndarray) -> np.ndarray:
    """Return each class's intersection over union."""
    intersections = confusion_matrix.diagonal()
    return intersections / np.maximum(confusion_matrix.sum(axis=0) + confusion_matrix.sum(axis=1) - intersections, 1)


def compute_mean_iou(confusion_matrix: np.ndarray) -> float:
    """Average over the horizon classes that occur in the labels. The background is easy, and would inflate it."""
    is_present = confusion_matrix[1:].sum(axis=1) > 0
    return float(compute_ious(confusion_matrix)[1:][is_present].mean()) if is_present.any() else 0.0


def evaluate_layouts(
    predictions: Sequence[HorizonLayout],
    baseline_predictions: Sequence[HorizonLayout],
    labels: Sequence[HorizonLayout],
    groups: np.ndarray,
) -> Evaluation[ProfileMetrics]:
    """Return the metrics with bootstrap intervals. An example's loss is its fraction of misclassified pixels."""
    layouts = (*predictions, *baseline_predictions, *labels)
    classes = sorted({name for layout in layouts for name in layout.labels if name})
    model = _Scorer(predictions, labels, classes)
    baseline = _Scorer(baseline_predictions, labels, classes)
    unit_weights = np.ones(len(labels))

    def bootstrap_metric(compute_score: Callable[[_Scorer, np.ndarray], float]) -> Metric:
        interval = compute_bootstrap_interval(partial(compute_score, model), groups)
        return build_metric(compute_score(model, unit_weights), interval, compute_score(baseline, unit_weights))

    def evaluate_class(class_index: int, name: str) -> HorizonClassMetrics:
        example_count = int(model.confusion_matrices[:, class_index].any(axis=1).sum())
        if not example_count:
            return {"label": name, "examples": 0, "iou": None, "pixel_accuracy": None}
        return {
            "label": name,
            "examples": example_count,
            "iou": bootstrap_metric(partial(_Scorer.compute_class_iou, class_index=class_index)),
            "pixel_accuracy": bootstrap_metric(partial(_Scorer.compute_class_recall, class_index=class_index)),
        }

    metrics: ProfileMetrics = {
        "examples": len(labels),
        "groups": len(np.unique(groups)),
        "overall": {
            "mean_iou": bootstrap_metric(_Scorer.compute_mean_iou),
            "pixel_accuracy": bootstrap_metric(_Scorer.compute_pixel_accuracy),
            "boundary_error": bootstrap_metric(_Scorer.compute_boundary_error),
        },
        "classes": [evaluate_class(index, name) for index, name in enumerate([BACKGROUND_NAME, *classes])],
        "confusion": model.sum_confusion_matrices(unit_weights).astype(int).tolist(),
    }
    cells = [_find_large_cells(matrix) for matrix in model.confusion_matrices]
    return Evaluation(metrics, model.pixel_errors, baseline.pixel_errors, groups, confusion_cells=cells)


def _find_large_cells(confusion_matrix: np.ndarray) -> list[tuple[int, int]]:
    is_large = confusion_matrix > LARGE_CELL_FRACTION * confusion_matrix.sum()
    return [(row, column) for row, column in np.argwhere(is_large).tolist()]


def _compute_boundary_error(prediction: HorizonLayout, label: HorizonLayout) -> float:
    """Return the mean distance from each layout's inner boundaries to the other layout's nearest boundary.

    It is a fraction of the image's height.
    """
    distances = np.abs(prediction.boundaries[:, None] - label.boundaries).mean(axis=2) / GRID_SIZE
    nearest = np.concatenate([distances[1:-1].min(axis=1), distances[:, 1:-1].min(axis=0)])
    return float(nearest.mean()) if len(nearest) else 0.0
