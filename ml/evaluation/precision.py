"""Whether a sample of reviewed predictions shows a precision that is high enough for advice."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from statistics import fmean

MIN_PRECISION = 0.9
MIN_LOWER_BOUND = 0.8
ERROR_PROBABILITY = 0.05  # of each one-sided bound
WINDOW_SIZE = 100  # only the newest results count, so that earlier successes cannot hide a change in the field
MIN_GROUP_COUNT = math.ceil(math.log(ERROR_PROBABILITY, MIN_LOWER_BOUND))  # enough if every result is correct


@dataclass(frozen=True)
class ReviewResult:
    predicted_class: str
    is_correct: bool
    group: Hashable  # results in one group are not independent


def is_precision_shown(results: Sequence[ReviewResult]) -> bool:
    """Test the first WINDOW_SIZE of `results`, which are ordered newest first."""
    window = results[:WINDOW_SIZE]
    if not window or fmean(result.is_correct for result in window) < MIN_PRECISION:
        return False
    correct_count, group_count = _count_groups(window)
    return _compute_lower_bound(correct_count, group_count) > MIN_LOWER_BOUND


def count_missing_results(results: Sequence[ReviewResult]) -> int:
    """Return the fewest further results that satisfy `is_precision_shown`: all correct, each in a new group."""
    new_results: list[ReviewResult] = []
    while not is_precision_shown([*new_results, *results[:WINDOW_SIZE]]):
        new_results.append(ReviewResult("", is_correct=True, group=object()))
    return len(new_results)


def find_failing_classes(results: Sequence[ReviewResult]) -> list[str]:
    """Return the predicted classes whose own precision is significantly below MIN_PRECISION."""
    results_by_class = defaultdict(list)
    for result in results:
        results_by_class[result.predicted_class].append(result)
    failing_classes = []
    for predicted_class, class_results in sorted(results_by_class.items()):
        correct_count, group_count = _count_groups(class_results[:WINDOW_SIZE])
        if _compute_lower_bound(group_count - correct_count, group_count) > 1 - MIN_PRECISION:
            failing_classes.append(predicted_class)
    return failing_classes


def _count_groups(results: Sequence[ReviewResult]) -> tuple[float, int]:
    """Return the sum of the groups' fractions of correct results, and the number of groups."""
    outcomes_by_group = defaultdict(list)
    for result in results:
        outcomes_by_group[result.group].append(result.is_correct)
    return sum(map(fmean, outcomes_by_group.values())), len(outcomes_by_group)


def _compute_lower_bound(success_count: float, trial_count: int) -> float:
    """Return the one-sided Clopper-Pearson bound of a proportion."""
    from scipy.special import betaincinv  # the web process imports this module, and does not need SciPy

    if success_count <= 0:
        return 0.0
    return float(betaincinv(success_count, trial_count - success_count + 1, ERROR_PROBABILITY))
