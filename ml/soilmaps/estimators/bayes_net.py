from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree
from scipy.special import softmax

from ml.soilmaps.data.dataset import PointDataset
from ml.soilmaps.estimators.base import Predictions
from ml.soilmaps.estimators.preprocessing import (
    build_contingency_table,
    compute_mutual_information,
    compute_quantile_edges,
)

PRIOR_POINTS = 20  # the pseudo-count that shrinks each conditional distribution towards the naive Bayes one
MAX_STRUCTURE_POINTS = 30_000


@dataclass(frozen=True)
class BayesNet:
    """Tree-augmented naive Bayes: each discretised covariate depends on the class and on one other covariate."""

    bin_edges: list[np.ndarray]
    parents: list[int]  # by feature; the root is its own parent
    log_likelihoods: list[np.ndarray]  # by feature: (parent's bins, bins, classes)
    log_prior: np.ndarray

    @classmethod
    def fit(cls, dataset: PointDataset) -> Self:
        bin_count = int(np.clip(len(dataset) ** (1 / 4), 3, 16))
        class_count = len(dataset.classes)
        bin_edges = []
        for covariate, values in zip(dataset.covariates, dataset.features.T, strict=True):
            if covariate.is_categorical:
                bin_edges.append(np.arange(1, len(covariate.categories)))
            else:
                bin_edges.append(compute_quantile_edges(values, bin_count))
        subsample = dataset.subsample_points(MAX_STRUCTURE_POINTS)
        parents = _learn_parents(_bin_features(subsample.features, bin_edges), subsample.targets)

        bins = _bin_features(dataset.features, bin_edges)
        log_likelihoods = []
        for feature, parent in enumerate(parents):
            counts = np.zeros((len(bin_edges[parent]) + 1, len(bin_edges[feature]) + 1, class_count), np.float32)
            np.add.at(counts, (bins[parent], bins[feature], dataset.targets), 1)
            naive_counts = counts.sum(axis=0) + 0.5
            if parent == feature:  # the root depends only on the class
                counts[:] = 0
            counts += PRIOR_POINTS * (naive_counts / naive_counts.sum(axis=0))
            log_likelihoods.append(np.log(counts / counts.sum(axis=1, keepdims=True)))
        log_prior = np.log(np.bincount(dataset.targets, minlength=class_count) + 1e-30, dtype=np.float32)
        return cls(bin_edges, parents, log_likelihoods, log_prior)

    def predict(self, features: np.ndarray) -> Predictions:
        bins = _bin_features(features, self.bin_edges)
        log_posterior = self.log_prior
        for feature, parent in enumerate(self.parents):
            log_posterior = log_posterior + self.log_likelihoods[feature][bins[parent], bins[feature]]
        return Predictions.from_probabilities(softmax(log_posterior, axis=1))


def _bin_features(features: np.ndarray, bin_edges: list[np.ndarray]) -> np.ndarray:
    """Return bin indices with shape (covariates, cells)."""
    return np.array(
        [np.searchsorted(edges, values, "right") for edges, values in zip(bin_edges, features.T, strict=True)]
    )


def _learn_parents(bins: np.ndarray, labels: np.ndarray) -> list[int]:
    """Return the spanning tree that maximises the features' mutual information given the class (Chow and Liu)."""
    distances = np.zeros((len(bins), len(bins)))
    for first, second in combinations(range(len(bins)), 2):
        joint_values = bins[second] * (labels.max() + 1) + labels
        joint_information = compute_mutual_information(build_contingency_table(bins[first], joint_values))
        class_information = compute_mutual_information(build_contingency_table(bins[first], labels))
        distances[first, second] = 100 - joint_information + class_information  # must be positive to be an edge
    _, parents = breadth_first_order(minimum_spanning_tree(distances), 0, directed=False)
    return parents.clip(min=0).tolist()
