"""Class fractions from a model's predictions, corrected by the blind labels of a random sample.

This is prediction-powered inference with power tuning (Angelopoulos, Duchi and Zrnic 2023, "PPI++"). Unlike
ppi-python's `ppi_mean_ci`, it has a score interval, which keeps its coverage for a class with few labels, it allows for
photos that show no class, and it needs only NumPy, so the web process may import it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ml.evaluation.intervals import Z_95, Interval, compute_wilson_interval

MIN_BLIND_LABEL_COUNT = 20
# Added to the sums of squares, as in a Wilson interval, so that no small sample makes the model look perfect.
PSEUDO_ERROR_COUNT = Z_95**2


@dataclass(frozen=True)
class ObservationGroup:
    """Observations with the same prediction, label and selection. The weights of a place's observations sum to 1.

    A code that is not one of the estimated classes means that the photo shows no class.
    """

    predicted_class: str | None  # None without a prediction by a model that has not trained on the observation
    label_class: str | None  # None without a label
    is_blind: bool  # labelled as part of the random sample
    is_self_representing: bool  # labelled, and never eligible for the random sample; it counts only for itself
    count: int
    weight: float  # the sum of the observations' weights
    squared_weight: float  # the sum of their squares


@dataclass(frozen=True)
class Prevalence:
    fraction: float
    interval: Interval  # 95%


def count_blind_labels(groups: Sequence[ObservationGroup], classes: Sequence[str]) -> int:
    return sum(group.count for group in groups if group.is_blind and group.label_class in classes)


def estimate_prevalences(groups: Sequence[ObservationGroup], classes: Sequence[str]) -> dict[str, Prevalence] | None:
    """Return the fraction of each of `classes`, or None with fewer than MIN_BLIND_LABEL_COUNT blind labels."""
    if count_blind_labels(groups, classes) < MIN_BLIND_LABEL_COUNT:
        return None
    known = [group for group in groups if group.is_self_representing]
    frame = [group for group in groups if not group.is_self_representing]
    frame_fractions, effective_sizes, class_rate = _estimate_frame(frame, classes)
    frame_place_count = class_rate * _get_weights(frame).sum()
    totals = frame_place_count * frame_fractions
    totals += _get_weights(known) @ _encode_classes([group.label_class for group in known], classes)
    place_count = totals.sum()

    prevalences = {}
    for index, code in enumerate(classes):
        fraction = float(totals[index] / place_count)
        # Two independent errors: the places are a sample of the area, and the blind labels a sample of their photos.
        survey_margins = _compute_margins(fraction, place_count)
        label_margins = _compute_margins(frame_fractions[index], effective_sizes[index])
        lower_margin, upper_margin = np.hypot(survey_margins, label_margins * frame_place_count / place_count).tolist()
        prevalences[code] = Prevalence(fraction, (max(0, fraction - lower_margin), min(1, fraction + upper_margin)))
    return prevalences


def _estimate_frame(frame: Sequence[ObservationGroup], classes: Sequence[str]) -> tuple[np.ndarray, np.ndarray, float]:
    """Estimate the labels of the observations from which the blind sample was drawn.

    Returns:
        Each class's fraction; for each class, the size of a simple random sample with the same variance; and the
        fraction of `frame` that shows any class.
    """
    sample = [group for group in frame if group.is_blind]
    weights = _get_weights(sample) / _get_weights(sample).sum()
    labels = _encode_classes([group.label_class for group in sample], classes)
    deviations = _compute_deviations(frame, classes)[[group.is_blind for group in frame]]
    corrected_labels = labels - _tune_power(labels, deviations, weights) * deviations
    rates = np.maximum(0, weights @ corrected_labels)
    fractions = rates / rates.sum()

    squared_weights = np.array([group.squared_weight for group in sample])
    sample_count = sum(group.count for group in sample)
    counts = sample_count * squared_weights / squared_weights.sum()
    corrected_squares = _sum_squared_errors(corrected_labels, weights, counts)
    label_squares = _sum_squared_errors(labels, weights, counts)
    variance_ratios = np.minimum(1, (corrected_squares + PSEUDO_ERROR_COUNT) / (label_squares + PSEUDO_ERROR_COUNT))
    kish_size = (_get_weights(sample) @ labels.sum(axis=1)) ** 2 / (squared_weights @ labels.sum(axis=1))
    unsampled_fraction = 1 - sample_count / sum(group.count for group in frame)
    with np.errstate(divide="ignore"):  # a frame that is labelled in full has no sampling error
        effective_sizes = kish_size / (variance_ratios * unsampled_fraction)
    return fractions, effective_sizes, float(rates.sum())


def _compute_deviations(frame: Sequence[ObservationGroup], classes: Sequence[str]) -> np.ndarray:
    """Return `(groups, classes)`: the one-hot predictions minus their mean, and zeros where there is no prediction."""
    predictions = _encode_classes([group.predicted_class for group in frame], classes)
    has_prediction = np.array([group.predicted_class is not None for group in frame])
    if has_prediction.any():
        weights = _get_weights(frame)[has_prediction]
        predictions[has_prediction] -= np.average(predictions[has_prediction], axis=0, weights=weights)
    return predictions


def _tune_power(labels: np.ndarray, deviations: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return each class's coefficient with the least variance: from 0, which ignores the predictions, to 1."""
    centred_deviations = deviations - weights @ deviations
    covariances = weights @ (centred_deviations * labels)
    variances = weights @ centred_deviations**2
    coefficients = np.divide(covariances, variances, out=np.zeros_like(variances), where=variances > 1e-12)
    return coefficients.clip(0, 1)


def _sum_squared_errors(values: np.ndarray, weights: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return, for each class, the sum of squares of the linearised errors of its ratio to the total of all classes."""
    means = weights @ values
    errors = values - np.outer(values.sum(axis=1), means / means.sum())
    return counts @ errors**2


def _compute_margins(fraction: float, sample_size: float) -> np.ndarray:
    """Return the distances from `fraction` to the two bounds of its Wilson interval."""
    if math.isinf(sample_size):
        return np.zeros(2)
    return np.abs(np.array(compute_wilson_interval(min(1, fraction), sample_size)) - fraction)


def _encode_classes(codes: Sequence[str | None], classes: Sequence[str]) -> np.ndarray:
    """Return `(codes, classes)` in one-hot form."""
    return np.array([[code == name for name in classes] for code in codes], float).reshape(-1, len(classes))


def _get_weights(groups: Sequence[ObservationGroup]) -> np.ndarray:
    return np.array([group.weight for group in groups])
