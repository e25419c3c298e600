"""Dynamic programming from pixel scores to ordered horizons: first their sequence by rows, then each boundary."""

from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np


class Run(NamedTuple):
    """Consecutive rows of one class."""

    class_index: int
    start: int
    stop: int  # exclusive


def decode_runs(row_scores: np.ndarray, transition_costs: np.ndarray | float) -> list[Run]:
    """Return the Viterbi path through `row_scores` `(rows, classes)`.

    Any class may follow any other, so a class may recur.
    """
    class_count = row_scores.shape[1]
    costs = transition_costs * (1 - np.eye(class_count))
    totals = row_scores[0]
    backpointers = []
    for scores in row_scores[1:]:
        candidates = totals[:, None] - costs
        backpointers.append(candidates.argmax(axis=0))
        totals = candidates.max(axis=0) + scores
    reversed_path = [int(totals.argmax())]
    for previous_classes in reversed(backpointers):
        reversed_path.append(int(previous_classes[reversed_path[-1]]))
    runs = []
    start = 0
    for class_index, rows in groupby(reversed(reversed_path)):
        stop = start + len(list(rows))
        runs.append(Run(class_index, start, stop))
        start = stop
    return runs


def find_seam(gains: np.ndarray, step_cost: float) -> np.ndarray:
    """Return the row in each column that maximises the sum of `gains` `(rows, columns)`.

    Between adjacent columns, each row of movement costs `step_cost`.
    """
    ramp = step_cost * np.arange(len(gains))
    totals = [gains[:, 0]]
    for column in gains.T[1:]:
        from_above = np.maximum.accumulate(totals[-1] + ramp) - ramp
        from_below = np.maximum.accumulate((totals[-1] - ramp)[::-1])[::-1] + ramp
        totals.append(np.maximum(from_above, from_below) + column)
    rows = [int(totals[-1].argmax())]
    for column_totals in reversed(totals[:-1]):
        rows.append(int((column_totals - np.abs(ramp - ramp[rows[-1]])).argmax()))
    return np.array(rows[::-1], dtype=float)


def find_boundary(
    upper_margin: np.ndarray, step_cost: float, prior_row: np.ndarray | float | None = None, prior_weight: float = 1e-4
) -> np.ndarray:
    """Return the seam with positive `upper_margin` `(rows, columns)` above it and negative below.

    Where the margins do not determine it, it follows `prior_row`.
    """
    gains = np.pad(upper_margin.cumsum(axis=0), ((1, 0), (0, 0)))
    if prior_row is not None:
        gains = gains - prior_weight * np.abs(np.arange(len(gains))[:, None] - prior_row)
    return find_seam(gains, step_cost)


def find_inner_boundaries(scores: np.ndarray, runs: Sequence[Run], step_cost: float) -> list[np.ndarray]:
    """Return the boundaries between `runs`, given `scores` `(classes, rows, columns)`. Each stays in its two runs."""
    boundaries = []
    for upper, lower in pairwise(runs):
        rows = slice(upper.start, lower.stop)
        upper_margin = scores[upper.class_index, rows] - scores[lower.class_index, rows]
        boundaries.append(upper.start + find_boundary(upper_margin, step_cost, prior_row=upper.stop - upper.start))
    return boundaries
