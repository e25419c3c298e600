"""Discretising covariates, balancing classes, and ranking covariates by their association with the target."""

import numpy as np

from ml.soilmaps.data.dataset import PointDataset
from ml.soilmaps.metrics import CovariateScores

MAX_STRAIGHT_CURVATURE = 0.01  # in 1/hm, which is a radius of 10 km
CURVATURES = ("profile_curvature", "plan_curvature")
HYDROLOGICAL_COVARIATES = ("wetness", "drainage_distance", "drainage_slope_distance")
HYDROLOGICAL_BIN_COUNT = 5
RANKING_BIN_COUNT = 10


def compute_quantile_edges(values: np.ndarray, bin_count: int) -> np.ndarray:
    """Return the distinct inner edges of `bin_count` bins of equal frequency."""
    return np.unique(np.quantile(values, np.arange(1, bin_count) / bin_count, method="higher"))


def compute_bin_edges(dataset: PointDataset, strategy: str) -> dict[int, np.ndarray]:
    """Return the inner bin edges, to three significant digits, of each feature that `strategy` discretises."""
    edges_by_feature = {}
    for feature, name in enumerate(dataset.covariate_names):
        values = dataset.features[:, feature]
        if strategy and name in CURVATURES:
            edges = np.array([-MAX_STRAIGHT_CURVATURE, MAX_STRAIGHT_CURVATURE])
        elif strategy == "equal-width" and name in HYDROLOGICAL_COVARIATES:
            edges = np.linspace(values.min(), values.max(), HYDROLOGICAL_BIN_COUNT + 1)[1:-1]
        elif strategy == "equal-frequency" and name in HYDROLOGICAL_COVARIATES:
            edges = compute_quantile_edges(values, HYDROLOGICAL_BIN_COUNT)
        else:
            continue
        edges_by_feature[feature] = np.unique(np.array([f"{edge:.3g}" for edge in edges], np.float32))
    return edges_by_feature


def discretise_features(features: np.ndarray, bin_edges: list[np.ndarray]) -> np.ndarray:
    """Return `features` with bin indices in each column whose `bin_edges` are not empty."""
    if not any(map(len, bin_edges)):
        return features
    discretised = features.copy()
    for feature, edges in enumerate(bin_edges):
        if len(edges):
            discretised[:, feature] = np.searchsorted(edges, features[:, feature], "right")
    return discretised


def balance_classes(dataset: PointDataset, strength: float) -> PointDataset:
    """Oversample rare classes and undersample common ones, keeping the number of points.

    `strength` interpolates the class sizes from unchanged (0) to equal (1).
    """
    if not strength or not dataset.classes:
        return dataset
    rng = np.random.default_rng(0)
    labels = np.unique(dataset.targets)
    resampled_rows = []
    for label in labels:
        rows = np.flatnonzero(dataset.targets == label)
        size = round((1 - strength) * len(rows) + strength * len(dataset) / len(labels))
        resampled_rows.append(np.resize(rng.permutation(rows), size))
    return dataset[np.concatenate(resampled_rows)]


def build_contingency_table(row_values: np.ndarray, column_values: np.ndarray) -> np.ndarray:
    """Return the count of each pair of distinct values."""
    _, rows = np.unique(row_values, return_inverse=True)
    _, columns = np.unique(column_values, return_inverse=True)
    column_count = columns.max() + 1
    counts = np.bincount(rows * column_count + columns, minlength=(rows.max() + 1) * column_count)
    return counts.reshape(-1, column_count)


def compute_mutual_information(table: np.ndarray) -> float:
    """Return the mutual information of a contingency table, in bits."""
    ratios = np.where(table > 0, table / _compute_expected_counts(table), 1)
    return float((table * np.log2(ratios)).sum() / table.sum())


def _compute_chi_square(table: np.ndarray) -> float:
    expected = _compute_expected_counts(table)
    return float(((table - expected) ** 2 / expected).sum())


def _compute_expected_counts(table: np.ndarray) -> np.ndarray:
    return np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()


def rank_covariates(dataset: PointDataset) -> dict[str, CovariateScores]:
    """Score each covariate against the target, in descending order of information gain. Numbers become deciles."""

    def bin_values(values: np.ndarray) -> np.ndarray:
        return np.searchsorted(compute_quantile_edges(values, RANKING_BIN_COUNT), values, "right")

    targets = dataset.targets if dataset.classes else bin_values(dataset.targets)
    scores: dict[str, CovariateScores] = {}
    for covariate, values in zip(dataset.covariates, dataset.features.T, strict=True):
        table = build_contingency_table(values if covariate.is_categorical else bin_values(values), targets)
        scores[covariate.name] = {
            "information-gain": compute_mutual_information(table),
            "chi-square": _compute_chi_square(table),
        }
    return dict(sorted(scores.items(), key=lambda item: -item[1]["information-gain"]))
