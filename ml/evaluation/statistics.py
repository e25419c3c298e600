"""Confidence intervals and tests whose independent unit is the group. All arrays have the shape `(examples,)`."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import stats

from ml.evaluation.intervals import Interval, compute_wilson_interval
from ml.types.metrics import Metric

METRIC_DECIMALS = 4


def compute_proportion_interval(outcomes: np.ndarray, groups: np.ndarray) -> Interval:
    """Return the 95% Wilson interval of the mean of binary `outcomes`, on the groups' effective sample size."""
    proportion = outcomes.mean()
    standard_error, group_count = _compute_standard_error(outcomes, groups)
    if standard_error > 1e-9:
        sample_size = min(len(outcomes), proportion * (1 - proportion) / standard_error**2)
    else:
        sample_size = group_count
    return compute_wilson_interval(float(proportion), float(sample_size))


def compute_bootstrap_interval(
    compute_metric: Callable[[np.ndarray], float], groups: np.ndarray, resample_count: int = 400
) -> Interval:
    """Return the 95% percentile interval of `compute_metric(example_weights)` over resamples of whole groups."""
    group_ids, group_indices = np.unique(groups, return_inverse=True)
    group_count = len(group_ids)
    random = np.random.default_rng(0)
    values = []
    for _ in range(resample_count):
        group_weights = np.bincount(random.integers(group_count, size=group_count), minlength=group_count)
        values.append(compute_metric(group_weights[group_indices]))
    low, high = np.percentile(values, [2.5, 97.5])
    return float(low), float(high)


def compute_paired_p_value(losses: np.ndarray, other_losses: np.ndarray, groups: np.ndarray) -> float:
    """Return the p-value of a one-sided paired t-test. It is small if `losses` are lower than `other_losses`."""
    differences = losses - other_losses
    standard_error, group_count = _compute_standard_error(differences, groups)
    if group_count < 2 or differences.mean() >= 0:
        return 1.0
    if standard_error < 1e-9:
        return 0.5**group_count  # all groups have the same difference, so only a sign test applies
    return float(stats.t.cdf(differences.mean() / standard_error, df=group_count - 1))


def select_within_one_standard_error(losses: Sequence[np.ndarray], groups: np.ndarray) -> int:
    """Return the index of the first candidate whose mean loss is within one standard error of the lowest mean.

    `losses` has each candidate's cross-validated losses, the simplest candidate first.
    """
    best_losses = min(losses, key=np.mean)
    standard_error, _ = _compute_standard_error(best_losses, groups)
    return int(np.argmax(np.mean(losses, axis=1) <= best_losses.mean() + standard_error))


def build_metric(value: float, interval: Interval, baseline: float) -> Metric:
    """Return a metric in its stored form, rounded to METRIC_DECIMALS."""
    low, high = interval
    return {
        "value": round(float(value), METRIC_DECIMALS),
        "low": round(float(low), METRIC_DECIMALS),
        "high": round(float(high), METRIC_DECIMALS),
        "baseline": round(float(baseline), METRIC_DECIMALS),
    }


def _compute_standard_error(values: np.ndarray, groups: np.ndarray) -> tuple[float, int]:
    """Return the cluster-robust standard error of the mean of `values`, and the number of groups."""
    _, group_indices = np.unique(groups, return_inverse=True)
    residuals = np.bincount(group_indices, weights=values - values.mean())
    group_count = len(residuals)
    variance_of_sum = (residuals**2).sum() * group_count / max(group_count - 1, 1)
    return float(np.sqrt(variance_of_sum) / len(values)), group_count
