"""Split conformal prediction."""

import math

import numpy as np

COVERAGE = 0.9  # of every prediction set and prediction interval


def compute_conformal_quantile(
    scores: np.ndarray,
    level: float,
    *,
    group_count: int | None = None,
    interpolate: bool = False,
    bound: float | None = None,
) -> float:
    """Return the value that a new score stays below with probability `level`, given the calibration `scores`.

    Of n scores, that is the one of rank `level * (n + 1)`. The rank is rounded away from the median, which makes both
    a lower limit (`level` below 0.5) and an upper limit conservative.

    Args:
        group_count: The number of independent groups among `scores`. It replaces n in the finite-sample correction.
        interpolate: Interpolate between the two nearest ranks, in place of rounding. This ignores the other options.
        bound: The result if there are too few scores for `level`. By default it is the most extreme score.
    """
    if interpolate:
        return float(np.quantile(scores, level, method="weibull"))
    sample_size = group_count or len(scores)
    exact_rank = level * (sample_size + 1)
    rank = math.floor(exact_rank) if level < 0.5 else math.ceil(exact_rank)
    if bound is not None and not 1 <= rank <= sample_size:
        return bound
    rank = min(max(rank, 1), sample_size)
    if group_count:
        return float(np.quantile(scores, rank / group_count, method="inverted_cdf"))
    return float(np.sort(scores)[rank - 1])
