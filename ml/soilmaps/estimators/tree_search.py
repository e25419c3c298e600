"""Numba kernels that grow, prune and optimise classification trees on binned features.

A tree is an array (nodes, 3) in heap layout: the root is 1, and the children of n are 2n and 2n + 1. Each node has a
FEATURE (or LEAF), a CUT and a LABEL. For a numeric feature, the bins up to the cut go left. For a categorical one, the
cut is a bit set of the bins that go left. A tree's cost is its number of misclassified rows plus a penalty for each
leaf, which is half of evtree's objective.

Two rules keep the compilation short. Constant arguments are NumPy scalars, since numba compiles a function again for
each Python literal that it receives. Arrays are copied in loops, since `a[:] = b` compiles a formatter for its error.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

type Integer = int | np.integer

FEATURE, CUT, LABEL = range(3)
LEAF = -1
BIN_COUNT = 256
CATEGORY_BIN_COUNT = 63
ROOT = np.int64(1)
# Split criteria. APPROXIMATE_GINI evaluates a random half of the features, at every eighth bin.
NO_GROWTH, GINI, GAIN_RATIO, APPROXIMATE_GINI = np.arange(-1, 3)
# Mutations of a subtree: regrow it; replace its root's split; put a copy of it below each branch of a new split, or of
# a child's split; replace it by a child.
REGROW, REPLACE_SPLIT, INSERT_SPLIT, RAISE_CHILD_SPLIT, KEEP_CHILD = range(5)


class Problem(NamedTuple):
    bins: np.ndarray  # (rows, features) of uint8
    labels: np.ndarray
    is_categorical: np.ndarray
    class_count: int
    leaf_penalty: float
    min_leaf_size: int


class Workspace(NamedTuple):
    """Preallocated arrays."""

    spans: np.ndarray  # (nodes, 2): the start and stop of each node's rows, as `rebuild_tree` has ordered them
    costs: np.ndarray  # by node, the cost of its subtree
    queue: np.ndarray
    counts: np.ndarray  # (features, bins, classes)
    left_gains: np.ndarray  # (features, bins): the rows that the left subtree gets right, minus those for the right


@njit(cache=True)
def create_workspace(problem: Problem, max_depth: int) -> Workspace:
    node_count = 2 ** (max_depth + 1)
    feature_count = problem.bins.shape[1]
    return Workspace(
        np.zeros((node_count, 2), np.int64),
        np.zeros(node_count),
        np.zeros(node_count, np.int64),
        np.zeros((feature_count, BIN_COUNT, problem.class_count), np.int32),
        np.zeros((feature_count, BIN_COUNT), np.int32),
    )


@njit(cache=True)
def _is_right_branch(is_categorical: bool, cut: int, bin_index: int) -> bool:
    return (cut >> bin_index & 1) == 0 if is_categorical else bin_index > cut


@njit(cache=True)
def _find_leaf(bins: np.ndarray, is_categorical: np.ndarray, tree: np.ndarray, node: int, row: int) -> int:
    while tree[node, FEATURE] != LEAF:
        feature = tree[node, FEATURE]
        node = 2 * node + _is_right_branch(is_categorical[feature], tree[node, CUT], bins[row, feature])
    return node


@njit(cache=True)
def _copy_subtree(
    source: np.ndarray, source_root: Integer, target: np.ndarray, target_root: Integer, max_depth: int
) -> None:
    """Copy a subtree, truncated at `max_depth`. It proceeds level by level, so a child may overwrite its parent."""
    for level in range(max_depth + 1):
        has_split = False
        for offset in range(1 << level):
            source_node = (source_root << level) + offset
            target_node = (target_root << level) + offset
            is_reachable = level == 0 or target[target_node >> 1, FEATURE] != LEAF
            target[target_node, FEATURE] = source[source_node, FEATURE] if is_reachable and level < max_depth else LEAF
            if is_reachable:
                target[target_node, CUT] = source[source_node, CUT]
                target[target_node, LABEL] = source[source_node, LABEL]
                has_split |= target[target_node, FEATURE] != LEAF
        if not has_split:
            return


@njit(cache=True)
def _copy_array(source: np.ndarray, target: np.ndarray) -> None:
    for index in range(source.size):
        target.flat[index] = source.flat[index]


@njit(cache=True)
def _get_node_depth(node: int) -> int:
    depth = 0
    while node >> depth > 1:
        depth += 1
    return depth


@njit(cache=True)
def _xlogx(x: float | np.integer) -> float:
    return x * np.log(x) if x > 0 else 0.0


@njit(cache=True, fastmath=True)
def _find_best_prefix(
    counts: np.ndarray,
    bin_order: np.ndarray,
    totals: np.ndarray,
    min_leaf_size: int,
    criterion: Integer,
    left_counts: np.ndarray,
) -> tuple[float, int, Integer]:
    """Find the prefix of `bin_order` to send left. Return its gain, its last position and its number of rows.

    `counts` has shape (bins, classes), and `totals` is its sum over the bins. `left_counts` is overwritten.
    """
    left_counts[:] = 0
    row_count = totals.sum()
    left_size = np.int64(0)
    best: tuple[float, int, Integer] = (-np.inf, -1, 0)
    for position in range(len(bin_order)):
        previous_size = left_size
        for label in range(len(totals)):
            left_counts[label] += counts[bin_order[position], label]
            left_size += counts[bin_order[position], label]
        if left_size == previous_size or left_size < min_leaf_size:
            continue
        right_size = row_count - left_size
        if right_size < min_leaf_size:
            break
        if criterion == GAIN_RATIO:
            gain = _xlogx(row_count) - _xlogx(left_size) - _xlogx(right_size)
            for label in range(len(totals)):
                gain += _xlogx(left_counts[label]) + _xlogx(totals[label] - left_counts[label]) - _xlogx(totals[label])
        else:
            left_purity = 0.0
            right_purity = 0.0
            for label in range(len(totals)):
                left_purity += float(left_counts[label]) ** 2
                right_purity += float(totals[label] - left_counts[label]) ** 2
            gain = left_purity / left_size + right_purity / right_size
        if gain > best[0]:
            best = (gain, position, left_size)
    return best


@njit(cache=True)
def _to_bit_set(categories: np.ndarray) -> int:
    bit_set = 0
    for category in categories:
        bit_set |= 1 << category
    return bit_set


@njit(cache=True)
def _find_greedy_split(
    problem: Problem, rows: np.ndarray, totals: np.ndarray, features: np.ndarray, criterion: Integer, counts: np.ndarray
) -> tuple[int, int]:
    """Return the best feature among `features` and its cut, or (LEAF, 0). `totals` counts `rows` by class."""
    bins = problem.bins
    labels = problem.labels
    min_leaf_size = problem.min_leaf_size
    shift = 3 if criterion == APPROXIMATE_GINI else 0
    jitter = np.random.randint(1 << shift)
    numeric_order = np.arange(((BIN_COUNT - 1 + jitter) >> shift) + 1)
    left_counts = np.empty_like(totals)
    gains = np.full(len(features), -np.inf)
    cuts = np.zeros(len(features), np.int64)
    left_fractions = np.ones(len(features))
    for index, feature in enumerate(features):
        histogram = counts[feature]
        if problem.is_categorical[feature]:
            histogram[:CATEGORY_BIN_COUNT] = 0
            sizes = np.zeros(CATEGORY_BIN_COUNT)
            for row in rows:
                histogram[bins[row, feature], labels[row]] += 1
                sizes[bins[row, feature]] += 1
            present = np.flatnonzero(sizes)
            labels_by_count = np.argsort(-1.0 * totals)  # float64, so that only one sort is compiled
            for label in labels_by_count[: 2 if shift else len(totals)]:  # exact for one class against the rest
                order = present[np.argsort(histogram[present, label] / sizes[present])]
                gain, last, left_size = _find_best_prefix(
                    histogram, order, totals, min_leaf_size, criterion, left_counts
                )
                if gain > gains[index]:
                    gains[index] = gain
                    cuts[index] = _to_bit_set(order[: last + 1])
                    left_fractions[index] = left_size / len(rows)
        else:
            histogram[: len(numeric_order)] = 0
            for row in rows:
                histogram[(bins[row, feature] + jitter) >> shift, labels[row]] += 1
            gain, last, left_size = _find_best_prefix(
                histogram, numeric_order, totals, min_leaf_size, criterion, left_counts
            )
            gains[index] = gain
            cuts[index] = ((last + 1) << shift) - 1 - jitter
            left_fractions[index] = left_size / len(rows)
    feasible = np.flatnonzero(gains > -np.inf)
    if not len(feasible):
        return LEAF, 0
    if criterion == GAIN_RATIO:  # as in C4.5, only among the splits with at least the mean gain
        mean_gain = gains[feasible].mean() - 1e-9
        for split in feasible:
            split_information = -_xlogx(left_fractions[split]) - _xlogx(1 - left_fractions[split])
            gains[split] = gains[split] / split_information if gains[split] >= mean_gain else -1
    best_index = gains.argmax()
    return features[best_index], cuts[best_index]


@njit(cache=True)
def _refit_split(problem: Problem, tree: np.ndarray, node: int, rows: np.ndarray, left_gains: np.ndarray) -> None:
    """Give `node` the split that classifies most of `rows` correctly, keeping both of its subtrees fixed."""
    bins = problem.bins
    is_categorical = problem.is_categorical
    left_gains[:] = 0
    best_gain = 0
    best_feature = tree[node, FEATURE]
    for row in rows:
        label = problem.labels[row]
        left_gain = 1 * (tree[_find_leaf(bins, is_categorical, tree, 2 * node, row), LABEL] == label)
        left_gain -= tree[_find_leaf(bins, is_categorical, tree, 2 * node + 1, row), LABEL] == label
        if left_gain:
            is_right = _is_right_branch(is_categorical[best_feature], tree[node, CUT], bins[row, best_feature])
            best_gain += left_gain * (1 - is_right)
            for feature in range(bins.shape[1]):
                left_gains[feature, bins[row, feature]] += left_gain
    for feature in range(bins.shape[1]):
        gain = 0
        if is_categorical[feature]:
            bit_set = 0
            for category in range(CATEGORY_BIN_COUNT):
                left_gain = left_gains[feature, category]
                # On a tie, a category keeps its current branch.
                if left_gain > 0 or (left_gain == 0 and feature == best_feature and tree[node, CUT] >> category & 1):
                    gain += left_gain
                    bit_set |= 1 << category
            if gain > best_gain:
                best_gain = gain
                best_feature = feature
                tree[node, CUT] = bit_set
        else:
            for cut in range(BIN_COUNT - 1):
                gain += left_gains[feature, cut]
                if gain > best_gain:
                    best_gain = gain
                    best_feature = feature
                    tree[node, CUT] = cut
    tree[node, FEATURE] = best_feature


@njit(cache=True)
def _partition_rows(problem: Problem, feature: int, cut: int, rows: np.ndarray) -> int:
    """Reorder `rows` in place, with those of the left branch first, and return their number."""
    bins = problem.bins
    is_categorical = problem.is_categorical[feature]
    left_size = 0
    for index in range(len(rows)):
        row = rows[index]
        rows[index] = rows[left_size]
        rows[left_size] = row
        left_size += 1 - _is_right_branch(is_categorical, cut, bins[row, feature])
    return left_size


@njit(cache=True)
def rebuild_tree(
    problem: Problem,
    tree: np.ndarray,
    rows: np.ndarray,
    max_depth: int,
    criterion: Integer,
    refit_splits: bool | np.bool_,
    workspace: Workspace,
) -> tuple[float, int]:
    """Route `rows` through `tree`, remove splits that leave too few rows in a branch, and then prune optimally.

    Unless `criterion` is NO_GROWTH, leaves are split greedily. With `refit_splits`, each split is refitted to its
    subtrees. Returns the tree's cost and the units of work spent.
    """
    spans = workspace.spans
    costs = workspace.costs
    queue = workspace.queue
    all_features = np.arange(problem.bins.shape[1])
    totals = np.zeros(problem.class_count, np.int32)
    spans[ROOT, 0] = 0
    spans[ROOT, 1] = len(rows)
    queue[0] = ROOT
    queue_head = 0
    queue_size = 1
    work = 0
    while queue_head < queue_size:
        node = queue[queue_head]
        queue_head += 1
        node_rows = rows[spans[node, 0] : spans[node, 1]]
        remaining_depth = max_depth - _get_node_depth(node)
        totals[:] = 0
        for row in node_rows:
            totals[problem.labels[row]] += 1
        tree[node, LABEL] = totals.argmax()
        error_count = len(node_rows) - totals.max()
        costs[node] = error_count + problem.leaf_penalty
        work += len(node_rows) // 4 + 10
        if error_count <= problem.leaf_penalty or remaining_depth == 0:
            tree[node, FEATURE] = LEAF
            continue
        if refit_splits and tree[node, FEATURE] != LEAF:
            _refit_split(problem, tree, node, node_rows, workspace.left_gains)
            work += len(node_rows) + 100
        left_size = 0
        while tree[node, FEATURE] != LEAF:
            left_size = _partition_rows(problem, tree[node, FEATURE], tree[node, CUT], node_rows)
            if min(left_size, len(node_rows) - left_size) >= problem.min_leaf_size:
                break
            larger_child = 2 * node + (2 * left_size < len(node_rows))
            _copy_subtree(tree, larger_child, tree, node, remaining_depth - 1)
        if tree[node, FEATURE] == LEAF and criterion != NO_GROWTH:
            features = all_features
            if criterion == APPROXIMATE_GINI:
                np.random.shuffle(features)
                features = features[: (len(features) + 1) // 2]
            tree[node, FEATURE], tree[node, CUT] = _find_greedy_split(
                problem, node_rows, totals, features, criterion, workspace.counts
            )
            work += len(node_rows) // 2 + 200
            if tree[node, FEATURE] != LEAF:
                left_size = _partition_rows(problem, tree[node, FEATURE], tree[node, CUT], node_rows)
                tree[2 * node, FEATURE] = tree[2 * node + 1, FEATURE] = LEAF
        if tree[node, FEATURE] != LEAF:
            spans[2 * node, 0] = spans[node, 0]
            spans[2 * node, 1] = spans[2 * node + 1, 0] = spans[node, 0] + left_size
            spans[2 * node + 1, 1] = spans[node, 1]
            queue[queue_size] = 2 * node
            queue[queue_size + 1] = 2 * node + 1
            queue_size += 2
    for node in queue[:queue_size][::-1]:
        if tree[node, FEATURE] != LEAF:
            split_cost = costs[2 * node] + costs[2 * node + 1]
            if split_cost < costs[node]:
                costs[node] = split_cost
            else:
                tree[node, FEATURE] = LEAF
    return costs[ROOT], work


@njit(cache=True)
def _mutate_subtree(
    problem: Problem,
    tree: np.ndarray,
    node: int,
    rows: np.ndarray,
    max_depth: int,
    candidate: np.ndarray,
    workspace: Workspace,
) -> None:
    """Write a random mutation of the subtree at `node` to the root of `candidate`."""
    mutation = np.random.randint(5) if tree[node, FEATURE] != LEAF else REGROW
    child = 2 * node + np.random.randint(2)
    if mutation == KEEP_CHILD:
        _copy_subtree(tree, child, candidate, ROOT, max_depth - 1)
        return
    if mutation == RAISE_CHILD_SPLIT and tree[child, FEATURE] != LEAF:
        for column in range(tree.shape[1]):
            candidate[ROOT, column] = tree[child, column]
    else:
        feature = np.random.randint(problem.bins.shape[1])
        if np.random.random() < 0.5:
            totals = np.bincount(problem.labels[rows], minlength=problem.class_count).astype(np.int32)
            split = _find_greedy_split(problem, rows, totals, np.array([feature]), APPROXIMATE_GINI, workspace.counts)
        elif problem.is_categorical[feature]:
            split = (feature, np.random.randint(1 << 62))
        else:
            split = (feature, problem.bins[rows[np.random.randint(len(rows))], feature] + 0)  # widened to int64
        candidate[ROOT, FEATURE], candidate[ROOT, CUT] = split
    for branch in range(2):
        if mutation == REGROW:
            candidate[2 + branch, FEATURE] = LEAF
        else:
            source_root = 2 * node + branch if mutation == REPLACE_SPLIT else node
            _copy_subtree(tree, source_root, candidate, 2 + branch, max_depth - 1)


@njit(cache=True)
def list_nodes(tree: np.ndarray, root: Integer, buffer: np.ndarray) -> np.ndarray:
    """Return the nodes of the subtree at `root` in breadth-first order, as a view of `buffer`."""
    buffer[0] = root
    index = 0
    node_count = 1
    while index < node_count:
        node = buffer[index]
        if tree[node, FEATURE] != LEAF:
            buffer[node_count] = 2 * node
            buffer[node_count + 1] = 2 * node + 1
            node_count += 2
        index += 1
    return buffer[:node_count]


@njit(cache=True, nogil=True)
def anneal_tree(
    problem: Problem, tree: np.ndarray, max_depth: int, budget: int, temperature: float, seed: int
) -> float:
    """Optimise `tree` in place by simulated annealing over mutations of its subtrees, and return its cost.

    The temperature falls linearly from `temperature` to 0 over `budget` units of work. The best tree found is kept.
    """
    np.random.seed(seed)
    current = tree.copy()
    current_state = create_workspace(problem, max_depth)
    candidate = tree.copy()
    candidate_state = create_workspace(problem, max_depth)
    rows = np.arange(len(problem.labels))
    best_cost, total_work = rebuild_tree(problem, current, rows, max_depth, APPROXIMATE_GINI, np.False_, current_state)
    _copy_array(current, tree)
    while total_work < budget:
        nodes = list_nodes(current, ROOT, current_state.queue)
        node = nodes[np.random.randint(len(nodes))]
        depth = max_depth - _get_node_depth(node)  # the limit for the subtree
        start, stop = current_state.spans[node]
        current_cost = current_state.costs[node]
        total_work += 10
        if depth == 0 or current_cost <= 2 * problem.leaf_penalty:
            continue
        node_rows = rows[start:stop].copy()
        _mutate_subtree(problem, current, node, node_rows, depth, candidate, candidate_state)
        max_accepted_cost = current_cost - temperature * (1 - total_work / budget) * np.log(np.random.random())
        cost, work = rebuild_tree(problem, candidate, node_rows, depth, APPROXIMATE_GINI, np.False_, candidate_state)
        total_work += work
        for _ in range(4):
            previous_cost = cost
            cost, work = rebuild_tree(problem, candidate, node_rows, depth, NO_GROWTH, np.True_, candidate_state)
            total_work += work
            if previous_cost - cost <= max(0.0, cost - max_accepted_cost) / 2:  # too slow to reach acceptance
                break
        if cost <= max_accepted_cost:
            _copy_array(node_rows, rows[start:stop])
            _copy_subtree(candidate, ROOT, current, node, depth)
            for candidate_node in list_nodes(candidate, ROOT, candidate_state.queue):
                current_node = candidate_node + ((node - 1) << _get_node_depth(candidate_node))
                current_state.costs[current_node] = candidate_state.costs[candidate_node]
                for end in range(2):
                    current_state.spans[current_node, end] = candidate_state.spans[candidate_node, end] + start
            for level in range(_get_node_depth(node)):  # the ancestors
                current_state.costs[node >> (level + 1)] += cost - current_cost
            if current_state.costs[ROOT] < best_cost - 1e-9:
                best_cost = current_state.costs[ROOT]
                _copy_array(current, tree)
    best_cost, _ = rebuild_tree(problem, tree, rows, max_depth, NO_GROWTH, np.False_, current_state)
    return best_cost
