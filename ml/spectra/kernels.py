"""Distances, the Matérn kernel and Gaussian process regression on `(points, dimensions)` arrays."""

import numpy as np
from scipy import linalg

MAX_SHARD_SIZE = 3000  # exact inference takes cubic time, so a larger library is split into neighbourhoods
DISTANCE_BATCH_SIZE = 500


def compute_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the Euclidean distances `(len(first), len(second))`."""
    squares = first @ (-2 * second.T)
    squares += (first**2).sum(axis=1)[:, None]
    squares += (second**2).sum(axis=1)
    return np.sqrt(squares.clip(0, out=squares), out=squares)


def compute_matern_kernel(first: np.ndarray, second: np.ndarray, length_scale: float) -> np.ndarray:
    """Return the Matérn 3/2 covariance `(len(first), len(second))`."""
    scaled_distances = compute_distances(first, second)
    scaled_distances *= 3**0.5 / length_scale
    return (1 + scaled_distances) * np.exp(-scaled_distances)


def fit_gaussian_process(
    covariance: np.ndarray, noise_variance: float, targets: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the dual weights and the exact leave-one-group-out predictions, both `(rows, outputs)` like `targets`."""
    noisy_covariance = covariance.copy()
    noisy_covariance.flat[:: len(covariance) + 1] += noise_variance
    factor = linalg.cholesky(noisy_covariance.T, overwrite_a=True, check_finite=False)
    inverse, _ = linalg.lapack.dpotri(factor, overwrite_c=True)  # fills only the upper triangle
    weights = linalg.blas.dsymm(1.0, inverse, targets)
    residuals = weights / inverse.diagonal()[:, None]
    order = np.argsort(groups, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
        if len(rows) > 1:
            block = inverse[np.ix_(rows, rows)]
            residuals[rows] = np.linalg.solve(block + np.triu(block, 1).T, weights[rows])
    return weights, targets - residuals


def assign_shards(points: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return each point's shard index, by repeated bisection along the first principal axis.

    Points are ordered by their group's mean coordinate, so that a bisection divides at most one group.
    """
    _, group_indices = np.unique(groups, return_inverse=True)
    shard_indices = np.zeros(len(points), np.int32)
    pending_shards = [np.arange(len(points))]
    while pending_shards:
        rows = pending_shards.pop()
        if len(rows) <= MAX_SHARD_SIZE:
            continue
        _, axes = np.linalg.eigh(np.atleast_2d(np.cov(points[rows].T)))
        coordinates = points[rows] @ axes[:, -1]
        row_groups = group_indices[rows]
        group_means = np.bincount(row_groups, coordinates)[row_groups] / np.bincount(row_groups)[row_groups]
        lower, upper = np.array_split(rows[np.lexsort((row_groups, group_means))], 2)
        shard_indices[upper] = shard_indices.max() + 1
        pending_shards += [lower, upper]
    return shard_indices


def compute_neighbour_distances(
    points: np.ndarray, library: np.ndarray, groups: np.ndarray | None = None, neighbour_count: int = 3
) -> np.ndarray:
    """Return each point's mean distance to its `neighbour_count` nearest points of `library`.

    With `groups`, `points` is the library itself, and neighbours in a point's group are skipped.
    """
    mean_distances = []
    for start in range(0, len(points), DISTANCE_BATCH_SIZE):
        batch = slice(start, start + DISTANCE_BATCH_SIZE)
        distances = compute_distances(points[batch], library)
        if groups is not None:
            distances[groups[batch, None] == groups] = np.inf
        mean_distances.append(np.partition(distances, neighbour_count - 1, axis=1)[:, :neighbour_count].mean(axis=1))
    return np.concatenate(mean_distances)
