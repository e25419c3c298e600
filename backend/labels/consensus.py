"""The weighted consensus of several experts' votes."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from backend.kinds.base import Kind
from backend.kinds.voting import CANNOT_TELL

# The pseudo-counts of an annotator with no gold scores, whose weight is DEFAULT_WEIGHT.
PRIOR_CORRECT_COUNT = 4
PRIOR_INCORRECT_COUNT = 1
DEFAULT_WEIGHT = 1.0
AGREEMENT_THRESHOLD = 0.5
MIN_MARGIN = 0.55  # in units of DEFAULT_WEIGHT


def compute_weight(correct_count: float, scored_count: int, class_count: int) -> float:
    """Return the log odds that an annotator's vote adds, relative to a new annotator's. Chance accuracy gives 0."""
    log_odds = _compute_log_odds(correct_count, scored_count - correct_count, class_count)
    return max(0, log_odds / _compute_log_odds(0, 0, class_count))


def _compute_log_odds(correct_count: float, incorrect_count: float, class_count: int) -> float:
    wrong_class_count = max(class_count, 2) - 1
    return math.log(
        wrong_class_count * (correct_count + PRIOR_CORRECT_COUNT) / (incorrect_count + PRIOR_INCORRECT_COUNT)
    )


def find_weighted_consensus[LabelT: Mapping[str, Any]](
    kind: Kind, votes: Sequence[LabelT], weights: Sequence[float], min_margin: float = MIN_MARGIN
) -> LabelT | None:
    """Merge the heaviest cluster of agreeing votes. Return None unless it leads every other by `min_margin`.

    A vote for `cannot_tell` is an abstention, unless all votes are.
    """
    indices = [index for index, vote in enumerate(votes) if vote.get("label") != CANNOT_TELL] or range(len(votes))

    def is_agreeing(first: int, second: int) -> bool:
        return first == second or kind.labels.compute_agreement(votes[first], votes[second]) >= AGREEMENT_THRESHOLD

    def sum_weights(cluster: frozenset[int]) -> float:
        return sum(weights[index] for index in cluster)

    clusters = [frozenset(other for other in indices if is_agreeing(index, other)) for index in indices]
    best_cluster = max(clusters, key=sum_weights)
    runner_up_weight = max(sum_weights(cluster - best_cluster) for cluster in clusters)
    if sum_weights(best_cluster) - runner_up_weight < min_margin:
        return None
    return kind.labels.merge_votes([votes[index] for index in sorted(best_cluster)])
