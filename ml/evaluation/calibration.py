"""Temperature scaling: the divisor of a classifier's logits that minimises its log loss."""

from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax, softmax

LOG_TEMPERATURE_BOUNDS = (-3, 4)


class TemperatureFit(NamedTuple):
    loss: float
    temperature: float


def fit_temperature(
    logits: np.ndarray, targets: np.ndarray, *, smooth_labels: bool = False, candidates: np.ndarray | None = None
) -> TemperatureFit:
    """Return the lowest mean log loss and its temperature.

    Args:
        logits: `(examples, classes)`, out of fold.
        targets: `(examples,)` class indices.
        smooth_labels: Use Platt's soft targets, so that a small sample without errors does not yield a probability
            of 1.
        candidates: The temperatures to compare. By default the search is continuous, within LOG_TEMPERATURE_BOUNDS.
    """
    example_count, class_count = logits.shape
    soft_targets = _smooth_labels(targets, class_count) if smooth_labels else None

    def compute_loss(temperature: float) -> float:
        if soft_targets is None:
            return -log_softmax(logits / temperature, axis=1)[np.arange(example_count), targets].mean()
        return -(soft_targets * np.log(softmax(logits / temperature, axis=1) + 1e-6)).sum(axis=1).mean()

    if candidates is not None:
        return min(TemperatureFit(float(compute_loss(candidate)), float(candidate)) for candidate in candidates)

    from scipy.optimize import minimize_scalar  # slow to import; inference does not need it

    optimum = minimize_scalar(lambda exponent: compute_loss(np.exp(exponent)), bounds=LOG_TEMPERATURE_BOUNDS)
    return TemperatureFit(float(optimum.fun), float(np.exp(optimum.x)))


def _smooth_labels(targets: np.ndarray, class_count: int) -> np.ndarray:
    """Return `(examples, classes)` target probabilities, with `1 / (examples + 2)` spread over the other classes."""
    smoothing = 1 / (len(targets) + 2)
    is_target = np.eye(class_count, dtype=bool)[targets]
    return np.where(is_target, 1 - smoothing, smoothing / (class_count - 1))
