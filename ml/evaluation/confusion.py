"""The confusion matrix, and the metrics that follow from it.

The results equal scikit-learn's. Its input validation is too slow for bootstrap resampling and for pixel masks.
"""

import numpy as np


def compute_confusion_matrix(
    targets: np.ndarray, predictions: np.ndarray, class_count: int, weights: np.ndarray | None = None
) -> np.ndarray:
    """Return `(class_count, class_count)` counts, or sums of `weights`. Rows are targets and columns are predictions.

    `targets` and `predictions` are class indices of the shape `(examples,)`.
    """
    cell_indices = targets.astype(int, copy=False) * class_count + predictions
    return np.bincount(cell_indices, weights, minlength=class_count**2).reshape(class_count, class_count)


def compute_chance_agreement(confusion_matrix: np.ndarray) -> float:
    """Return the accuracy of predictions that have the same class frequencies but are independent of the targets."""
    fractions = confusion_matrix / confusion_matrix.sum()
    return float(fractions.sum(axis=0) @ fractions.sum(axis=1))


def compute_kappa(confusion_matrix: np.ndarray) -> float:
    """Return Cohen's kappa, or 0 if all targets and predictions are one class."""
    accuracy = float(confusion_matrix.trace() / confusion_matrix.sum())
    chance = compute_chance_agreement(confusion_matrix)
    return (accuracy - chance) / (1 - chance) if chance < 1 - 1e-9 else 0.0


def compute_macro_f1(confusion_matrix: np.ndarray) -> float:
    """Return the mean F1 score of the classes that occur among the targets or the predictions."""
    totals = confusion_matrix.sum(axis=0) + confusion_matrix.sum(axis=1)
    return float((2 * confusion_matrix.diagonal()[totals > 0] / totals[totals > 0]).mean())
