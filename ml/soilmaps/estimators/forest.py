"""Random forests, fitted by scikit-learn and converted to flat arrays that predict several times faster."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numba import njit

from ml.soilmaps.data.dataset import PointDataset
from ml.soilmaps.estimators.base import Predictions

MAX_ROWS_PER_TREE = 80_000
SMALL_SAMPLE_ROWS = 5000
SMALL_SAMPLE_TREE_COUNT = 300
LARGE_SAMPLE_TREE_COUNT = 100
BLOCK_SIZE = 528  # cells that fit in the CPU cache; at a power of two, their features would evict each other
LANE_COUNT = 8
LEAF_THRESHOLD = 2**32 - 1  # no key exceeds it


@dataclass(frozen=True)
class Forest:
    """Sibling nodes are adjacent, and a leaf is its own first child, so that traversal needs no branches."""

    category_ranks: list[np.ndarray]  # by feature, the ordinal code of each category; empty for a numeric feature
    roots: np.ndarray
    nodes: np.ndarray  # (3, nodes) of uint32: the threshold's key, the feature's offset in a block, the first child
    outputs: np.ndarray  # by node, a class index or a value
    class_count: int  # 0 for regression

    @classmethod
    def fit(cls, dataset: PointDataset, *, is_single_tree: bool = False) -> Self:
        """Fit a forest. For regression, `is_single_tree` fits one pruned tree on all points instead."""
        from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

        tree_count = SMALL_SAMPLE_TREE_COUNT if len(dataset) <= SMALL_SAMPLE_ROWS else LARGE_SAMPLE_TREE_COUNT
        max_samples = min(len(dataset), MAX_ROWS_PER_TREE)
        if dataset.classes:
            forest = RandomForestClassifier(tree_count, max_samples=max_samples)
        elif is_single_tree:
            ccp_alpha = 0.005 * dataset.targets.var()
            forest = RandomForestRegressor(1, bootstrap=False, min_samples_leaf=7, ccp_alpha=ccp_alpha)
        else:
            forest = RandomForestRegressor(tree_count, max_samples=max_samples, min_samples_leaf=3, max_features=1 / 3)
        forest.set_params(n_jobs=-1, random_state=0)
        category_ranks = [_rank_categories(dataset, feature) for feature in range(len(dataset.covariates))]
        weights = None if (dataset.weights == 1).all() else dataset.weights
        forest.fit(_encode_categories(dataset.features, category_ranks), dataset.targets, weights)
        return cls.from_sklearn(forest, category_ranks, len(dataset.classes))

    @classmethod
    def from_sklearn(cls, forest: Any, category_ranks: list[np.ndarray], class_count: int) -> Self:
        """Convert a fitted RandomForestClassifier or RandomForestRegressor."""
        trees = [estimator.tree_ for estimator in forest.estimators_]
        roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
        nodes = []
        outputs = []
        for root, tree in zip(roots, trees, strict=True):
            is_leaf = tree.children_left < 0
            order = np.append(0, np.column_stack([tree.children_left[~is_leaf], tree.children_right[~is_leaf]]))
            flat_indices = root + np.argsort(order)
            threshold_keys = _to_sort_keys(_floor_to_float32(tree.threshold))
            tree_nodes = np.column_stack(
                [
                    np.where(is_leaf, LEAF_THRESHOLD, threshold_keys),
                    np.where(is_leaf, 0, tree.feature * BLOCK_SIZE),
                    np.where(is_leaf, flat_indices, flat_indices[tree.children_left]),
                ]
            )
            tree_outputs = forest.classes_[tree.value[:, 0].argmax(axis=1)] if class_count else tree.value[:, 0, 0]
            nodes.append(tree_nodes[order].astype(np.uint32))
            outputs.append(tree_outputs[order].astype(np.uint8 if class_count else np.float32))
        return cls(category_ranks, roots, np.concatenate(nodes).T.copy(), np.concatenate(outputs), class_count)

    def predict(self, features: np.ndarray) -> Predictions:
        keys = _to_sort_keys(_encode_categories(features, self.category_ranks))
        has_classes = self.class_count > 0
        # The last group of lanes may write past the last cell.
        sums = np.zeros((len(keys) + LANE_COUNT, self.class_count or 2), np.uint16 if has_classes else float)
        thresholds, feature_offsets, children = self.nodes
        _traverse_trees(keys, self.roots, thresholds, feature_offsets, children, self.outputs, has_classes, sums)
        sums = sums[: len(keys)]
        tree_count = len(self.roots)
        if has_classes:
            return Predictions(sums.argmax(axis=1), sums / np.float32(tree_count))
        means = sums[:, 0] / tree_count
        return Predictions(means, np.sqrt(np.maximum(sums[:, 1] / tree_count - means**2, 0)))


def _floor_to_float32(values: np.ndarray) -> np.ndarray:
    """Round down to float32, so that a float32 feature takes the same branch as with the float64 threshold."""
    rounded = values.astype(np.float32)
    return np.where(rounded > values, np.nextafter(rounded, np.float32(-np.inf)), rounded)


def _to_sort_keys(values: np.ndarray) -> np.ndarray:
    """Map float32 `values` to uint32 keys with the same order. A CPU compares those in a third of the time."""
    bits = (values + np.float32(0)).view(np.int32)  # the addition turns -0 into 0
    return (bits ^ (bits >> 31 | np.int32(-(2**31)))).view(np.uint32)


@njit(cache=True, nogil=True)
def _traverse_trees(
    keys: np.ndarray,
    roots: np.ndarray,
    thresholds: np.ndarray,
    feature_offsets: np.ndarray,
    children: np.ndarray,
    outputs: np.ndarray,
    has_classes: bool,
    sums: np.ndarray,
) -> None:
    """Add to each cell's row of `sums` the votes by class, or else the trees' values and their squares.

    Eight cells, in the lanes `a` to `h`, descend a tree together. They are independent, so the CPU pipelines them.
    """
    block = np.zeros(keys.shape[1] * BLOCK_SIZE, np.uint32)
    unsigned = np.uint64  # numba tests a signed index for wraparound at each access

    def get_child(node: np.uint64, cell: int) -> np.uint64:
        key = block[unsigned(cell) + unsigned(feature_offsets[node])]
        return unsigned(children[node]) + unsigned(key > thresholds[node])

    def add_output(leaf: np.uint64, row: int) -> None:
        if has_classes:
            sums[unsigned(row), unsigned(outputs[leaf])] += 1
        else:
            sums[row, 0] += outputs[leaf]
            sums[row, 1] += np.float64(outputs[leaf]) ** 2

    for start in range(0, len(keys), BLOCK_SIZE):
        cell_count = min(BLOCK_SIZE, len(keys) - start)
        for feature in range(keys.shape[1]):  # a slice assignment would triple the compilation time
            for cell in range(cell_count):
                block[feature * BLOCK_SIZE + cell] = keys[start + cell, feature]
        for root in roots:
            for cell in range(0, cell_count, LANE_COUNT):
                a = b = c = d = e = f = g = h = unsigned(root)
                while (
                    thresholds[a]
                    & thresholds[b]
                    & thresholds[c]
                    & thresholds[d]
                    & thresholds[e]
                    & thresholds[f]
                    & thresholds[g]
                    & thresholds[h]
                    != LEAF_THRESHOLD
                ):
                    for _ in range(3):
                        a = get_child(a, cell)
                        b = get_child(b, cell + 1)
                        c = get_child(c, cell + 2)
                        d = get_child(d, cell + 3)
                        e = get_child(e, cell + 4)
                        f = get_child(f, cell + 5)
                        g = get_child(g, cell + 6)
                        h = get_child(h, cell + 7)
                for lane, leaf in enumerate((a, b, c, d, e, f, g, h)):
                    add_output(leaf, start + cell + lane)


def _rank_categories(dataset: PointDataset, feature: int) -> np.ndarray:
    """Rank a feature's categories by their mean target, or by the first principal component of their class fractions.

    Returns an empty array for a numeric feature.
    """
    category_count = len(dataset.covariates[feature].categories)
    if not category_count:
        return np.empty(0)
    categories = dataset.features[:, feature].astype(int)
    sizes = np.bincount(categories, minlength=category_count)[:, None]
    if dataset.classes:
        sums = np.zeros((category_count, len(dataset.classes)))
        np.add.at(sums, (categories, dataset.targets), 1)
    else:
        sums = np.bincount(categories, dataset.targets, category_count)[:, None].astype(float)
    deviations = (sums - sizes * sums.sum(axis=0) / len(categories)) / np.maximum(sizes, 1)  # 0 for an absent category
    principal_axis = np.linalg.svd(deviations * np.sqrt(sizes), full_matrices=False).Vh[0]
    return np.argsort(np.argsort(deviations @ principal_axis, kind="stable"))


def _encode_categories(features: np.ndarray, category_ranks: list[np.ndarray]) -> np.ndarray:
    """Return a float32 copy of `features` with each category replaced by its rank."""
    encoded = np.array(features, np.float32, order="C")
    for feature, ranks in enumerate(category_ranks):
        if len(ranks):
            encoded[:, feature] = ranks[features[:, feature].astype(int)]
    return encoded
