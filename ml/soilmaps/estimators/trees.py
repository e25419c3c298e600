"""Classification trees on unbinned features, with splits on thresholds and on sets of categories."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ml.soilmaps.estimators import tree_search
from ml.soilmaps.estimators.tree_search import BIN_COUNT, CATEGORY_BIN_COUNT, CUT, FEATURE, LABEL, LEAF, ROOT, Problem

MAX_DEPTH = 16
MAX_GREEDY_LEAVES = 400  # more rules would be unreadable
INITIAL_TEMPERATURE = 0.1  # as a multiple of the leaf penalty
WORK_BY_ROW_COUNT = {0: 0, 500: 8e6, 1500: 65e6, 4000: 65e6, 40_000: 300e6}  # about 50 million units take a second
CANDIDATES_BY_ROUND = (8, 3, 1)


@dataclass(frozen=True)
class Node:
    """Rows below `threshold`, or in `categories`, go to the first child."""

    label: int
    counts: np.ndarray  # of training rows, by class
    feature: int = LEAF
    threshold: float = math.nan
    categories: Sequence[int] = ()
    children: Sequence[Node] = ()

    def get_leaves(self) -> list[Node]:
        return [leaf for child in self.children for leaf in child.get_leaves()] or [self]

    def get_depth(self) -> int:
        return max((1 + child.get_depth() for child in self.children), default=0)

    def route_rows(self, features: np.ndarray, rows: np.ndarray) -> Iterator[tuple[Node, np.ndarray]]:
        """Yield each leaf with those of `rows`, indices into `features`, that reach it."""
        if not self.children:
            yield self, rows
            return
        values = features[rows, self.feature]
        is_first = np.isin(values, self.categories) if self.categories else values < np.float32(self.threshold)
        yield from self.children[0].route_rows(features, rows[is_first])
        yield from self.children[1].route_rows(features, rows[~is_first])


@dataclass(frozen=True)
class TrainingSet:
    features: np.ndarray  # (rows, features) of float32; a category is its index
    labels: np.ndarray
    is_categorical: np.ndarray
    class_count: int
    allowed_thresholds: Mapping[int, np.ndarray]  # for the discretised features


def fit_greedy_tree(
    training_set: TrainingSet, criterion: tree_search.Integer, alpha: float, min_leaf_size: int = 7
) -> Node:
    """Grow a tree by the best split at each node, and prune it to the objective of the optimal tree."""
    problem = _build_problem(training_set, alpha, min_leaf_size)
    tree = _create_empty_tree(MAX_DEPTH)
    rows = np.arange(len(training_set.labels))
    workspace = tree_search.create_workspace(problem, MAX_DEPTH)
    tree_search.rebuild_tree(problem, tree, rows, MAX_DEPTH, criterion, False, workspace)
    while len(tree_search.list_nodes(tree, ROOT, workspace.queue)) >= 2 * MAX_GREEDY_LEAVES:
        problem = problem._replace(leaf_penalty=1.3 * problem.leaf_penalty + 0.1)
        tree_search.rebuild_tree(problem, tree, rows, MAX_DEPTH, tree_search.NO_GROWTH, False, workspace)
    return _decode_node(training_set, problem, tree, int(ROOT), rows)


def fit_optimal_tree(
    training_set: TrainingSet,
    alpha: float,
    max_depth: int = 9,
    min_leaf_size: int = 7,
    effort: float = 1,
    seed: int = 0,
) -> Node:
    """Anneal several trees in rounds, each of which continues with the best trees of the previous one.

    The budget is counted in units of work, not in time, so that `seed` determines the result.
    """
    problem = _build_problem(training_set, alpha, min_leaf_size)
    row_count = len(training_set.labels)
    total_budget = effort * np.interp(row_count, list(WORK_BY_ROW_COUNT), list(WORK_BY_ROW_COUNT.values()))
    temperature = INITIAL_TEMPERATURE * problem.leaf_penalty
    rng = np.random.default_rng(seed)
    trees = [_create_empty_tree(max_depth) for _ in range(CANDIDATES_BY_ROUND[0])]
    for candidate_count in CANDIDATES_BY_ROUND:
        budget = int(total_budget / len(CANDIDATES_BY_ROUND) / candidate_count)
        costs = [
            tree_search.anneal_tree(problem, tree, max_depth, budget, temperature, int(rng.integers(2**31)))
            for tree in trees[:candidate_count]
        ]
        trees = [trees[index] for index in np.argsort(costs)]
    return _decode_node(training_set, problem, trees[0], int(ROOT), np.arange(row_count))


def _create_empty_tree(max_depth: int) -> np.ndarray:
    return np.full((2 ** (max_depth + 1), 3), LEAF, np.int64)


def _build_problem(training_set: TrainingSet, alpha: float, min_leaf_size: int) -> Problem:
    """Bin the features, and convert `alpha` to a penalty for each leaf."""
    bins = np.empty(training_set.features.shape, np.uint8)
    for feature, values in enumerate(training_set.features.T):
        if training_set.is_categorical[feature]:
            categories = values.astype(int)
            frequency_ranks = np.argsort(np.argsort(-np.bincount(categories), kind="stable"))
            bins[:, feature] = frequency_ranks.clip(max=CATEGORY_BIN_COUNT - 1)[categories]  # the rarest are merged
            continue
        edges = training_set.allowed_thresholds.get(feature, np.unique(values)[1:])
        if len(edges) >= BIN_COUNT:
            edges = np.unique(np.quantile(values, np.arange(1, BIN_COUNT) / BIN_COUNT, method="higher"))
        # Use the whole range of bins, or APPROXIMATE_GINI would skip the splits of a feature with few values.
        bins[:, feature] = np.searchsorted(edges, values, "right") * (BIN_COUNT // (len(edges) + 1))
    return Problem(
        bins=bins,
        labels=training_set.labels.astype(np.int64),
        is_categorical=training_set.is_categorical,
        class_count=training_set.class_count,
        leaf_penalty=alpha * math.log(len(bins)) / 2,
        min_leaf_size=min_leaf_size,
    )


def _decode_node(training_set: TrainingSet, problem: Problem, tree: np.ndarray, node: int, rows: np.ndarray) -> Node:
    """Convert the subtree at `node`, which `rows` reach, from cuts between bins to thresholds and categories."""
    label = int(tree[node, LABEL])
    feature = int(tree[node, FEATURE])
    cut = int(tree[node, CUT])
    counts = np.bincount(training_set.labels[rows], minlength=training_set.class_count)
    if feature == LEAF:
        return Node(label, counts)
    bins = problem.bins[rows, feature].astype(np.int64)
    values = training_set.features[rows, feature]
    is_categorical = training_set.is_categorical[feature]
    is_left = (cut >> bins & 1) == 1 if is_categorical else bins <= cut
    children = [
        _decode_node(training_set, problem, tree, 2 * node, rows[is_left]),
        _decode_node(training_set, problem, tree, 2 * node + 1, rows[~is_left]),
    ]
    if is_categorical:
        # List the categories of the smaller branch, so that those absent in training take the larger one.
        if is_left.sum() > len(rows) / 2:
            is_left = ~is_left
            children.reverse()
        categories = np.unique(values[is_left]).astype(int).tolist()
        return Node(label, counts, feature, categories=categories, children=children)
    lower = float(values[is_left].max())
    upper = float(values[~is_left].min())
    if feature in training_set.allowed_thresholds:
        thresholds = training_set.allowed_thresholds[feature]
        upper = float(thresholds[np.searchsorted(thresholds, lower, "right")])
        lower = float(np.nextafter(np.float32(upper), np.float32(-np.inf)))
    return Node(label, counts, feature, _find_shortest_threshold(lower, upper), children=children)


def _find_shortest_threshold(lower: float, upper: float) -> float:
    """Return the number with the fewest digits for which `lower` < number <= `upper` in float32."""
    midpoint = (lower + upper) / 2
    candidates = [0.0, *(float(f"{value:.{digits}g}") for digits in range(1, 10) for value in (midpoint, upper))]
    return next(value for value in candidates if np.float32(lower) < np.float32(value) <= np.float32(upper))
