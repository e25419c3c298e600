"""Fitted estimators as plain arrays, which predict without the library that fitted them and outlive its versions.

Each `predict` takes `(rows, features)` and returns `(rows,)`.
"""

import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ml.spectra import kernels

NEIGHBOUR_COUNT = 5


@dataclass(frozen=True)
class LinearPredictor:
    weights: np.ndarray
    intercept: float

    @classmethod
    def from_estimator(cls, estimator: Any) -> Self:
        prediction_at_origin = estimator.predict(np.zeros((1, estimator.n_features_in_)))
        return cls(estimator.coef_.ravel(), float(prediction_at_origin.item()))

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        return inputs @ self.weights + self.intercept


@dataclass(frozen=True)
class SvmPredictor:
    """The decision function of a support vector machine with an RBF kernel."""

    support_vectors: np.ndarray
    weights: np.ndarray
    intercept: float
    gamma: float

    @classmethod
    def from_estimator(cls, estimator: Any) -> Self:
        return cls(estimator.support_vectors_, estimator.dual_coef_[0], estimator.intercept_[0], estimator.gamma)

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        distances = kernels.compute_distances(inputs, self.support_vectors)
        return np.exp(-self.gamma * distances**2) @ self.weights + self.intercept


@dataclass(frozen=True)
class GaussianProcessPredictor:
    """The posterior mean of a Gaussian process with a Matérn kernel."""

    points: np.ndarray
    weights: np.ndarray
    length_scale: float

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        return kernels.compute_matern_kernel(inputs, self.points, self.length_scale) @ self.weights


@dataclass(frozen=True)
class NeighbourPredictor:
    """The mean value of the NEIGHBOUR_COUNT nearest points, weighted by inverse distance."""

    points: np.ndarray
    values: np.ndarray

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        distances = kernels.compute_distances(inputs, self.points)
        neighbours = np.argpartition(distances, NEIGHBOUR_COUNT - 1, axis=1)[:, :NEIGHBOUR_COUNT]
        weights = 1 / (np.take_along_axis(distances, neighbours, axis=1) + 1e-6)
        return np.average(self.values[neighbours], axis=1, weights=weights)


@dataclass(frozen=True)
class ForestPredictor:
    """The nodes of all trees in flat arrays. A classifier's value is the probability of its last class."""

    roots: np.ndarray
    children: np.ndarray  # (nodes, 2); both children of a leaf are the leaf itself
    features: np.ndarray
    thresholds: np.ndarray
    values: np.ndarray

    @classmethod
    def from_estimator(cls, estimator: Any) -> Self:
        """Convert a scikit-learn forest or a single tree."""
        trees = [member.tree_ for member in getattr(estimator, "estimators_", [estimator])]
        roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
        children = []
        for root, tree in zip(roots, trees, strict=True):
            tree_children = np.column_stack([tree.children_left, tree.children_right])
            children.append(root + np.where(tree_children < 0, np.arange(tree.node_count)[:, None], tree_children))
        return cls(
            roots=roots,
            children=np.concatenate(children).astype(np.int32),
            features=np.concatenate([tree.feature.clip(0) for tree in trees]).astype(np.int32),
            thresholds=np.concatenate([tree.threshold for tree in trees]),
            values=np.concatenate([tree.value[:, 0, -1] for tree in trees]),
        )

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        inputs = inputs.astype(np.float32)
        nodes = np.tile(self.roots, (len(inputs), 1))
        while True:
            is_right = np.take_along_axis(inputs, self.features[nodes], axis=1) > self.thresholds[nodes]
            next_nodes = self.children[nodes, is_right.astype(int)]
            if (next_nodes == nodes).all():
                return self.values[nodes].mean(axis=1)
            nodes = next_nodes


@dataclass(frozen=True)
class CubistPredictor:
    """Cubist's committees. Each averages the linear models of the rules whose box contains the input."""

    committee_indices: np.ndarray  # (rules,)
    boxes: np.ndarray  # (rules, 2, features): the exclusive lower and the inclusive upper bound
    weights: np.ndarray  # (rules, 1 + features), the intercept first
    output_bounds: np.ndarray  # (rules, 2)
    global_mean: float  # the prediction of a committee in which no rule applies

    @classmethod
    def from_estimator(cls, estimator: Any) -> Self:
        """Parse the text of a fitted `cubist.Cubist`, in which each line is a list of `key="value"` attributes."""
        feature_indices = {name: index for index, name in enumerate(estimator.feature_names_in_)}
        committee_indices = []
        boxes = []
        weights = []
        output_bounds = []
        committee_index = -1
        settings = {}
        for line in estimator.model_.splitlines():
            pairs = re.findall(r'(\w+)="([^"]*)"', line)
            attributes = dict(pairs)
            if "globalmean" in attributes:
                settings = attributes
            elif "rules" in attributes:
                committee_index += 1
            elif "conds" in attributes:
                low = float(attributes["loval"])
                high = float(attributes["hival"])
                margin = float(settings["extrap"]) * (high - low)
                lower_bound = max(low - margin, 0) if low >= 0 else low - margin
                output_bounds.append([lower_bound, high + margin])
                committee_indices.append(committee_index)
                boxes.append(np.repeat([[-np.inf], [np.inf]], len(feature_indices), axis=1))
            elif "cut" in attributes:
                bound_index = 1 if attributes["result"] == "<=" else 0
                boxes[-1][bound_index, feature_indices[attributes["att"]]] = float(attributes["cut"])
            elif "coeff" in attributes:
                rule_weights = np.zeros(1 + len(feature_indices))
                columns = [0, *(1 + feature_indices[text] for key, text in pairs if key == "att")]
                rule_weights[columns] = [float(text) for key, text in pairs if key == "coeff"]
                weights.append(rule_weights)
        return cls(
            committee_indices=np.array(committee_indices),
            boxes=np.array(boxes),
            weights=np.array(weights),
            output_bounds=np.array(output_bounds),
            global_mean=float(settings["globalmean"]),
        )

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        is_in_box = np.column_stack([((low < inputs) & (inputs <= high)).all(axis=1) for low, high in self.boxes])
        rule_outputs = (self.weights[:, 0] + inputs @ self.weights[:, 1:].T).clip(*self.output_bounds.T)
        membership = np.eye(self.committee_indices.max() + 1)[self.committee_indices]
        rule_counts = is_in_box @ membership
        committee_outputs = (is_in_box * rule_outputs) @ membership / rule_counts.clip(1)
        return np.where(rule_counts > 0, committee_outputs, self.global_mean).mean(axis=1)


Predictor = (
    LinearPredictor | SvmPredictor | GaussianProcessPredictor | NeighbourPredictor | ForestPredictor | CubistPredictor
)
