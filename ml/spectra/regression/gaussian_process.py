"""Gaussian process regression of one property on one projection of the library.

The covariance of two scans is a Matérn kernel of their points plus 1, times a linear kernel of their domains. A scan's
`domains` are two booleans: whether it is of a local sample, and whether it was taken in the field.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ml.spectra import kernels

LENGTH_SCALE = 2.0
DOMAIN_VARIANCE = 0.3  # how far local samples, and field scans, may jointly deviate from the library
NOISE_VARIANCES = (0.001, 0.01, 0.1)
LARGE_LIBRARY_NOISE_VARIANCES = (0.002, 0.03)  # fewer, since each costs a matrix inversion
LARGE_LIBRARY_THRESHOLD = 1500


@dataclass(frozen=True)
class ShardedGaussianProcess:
    """Predicts from the shard that contains the nearest library spectrum, once for each noise variance."""

    projection_index: int
    rows: np.ndarray  # the library rows that have the property
    shard_indices: np.ndarray  # (rows,)
    weights: np.ndarray  # (rows, noise variances)

    @classmethod
    def fit(
        cls,
        projection_index: int,
        rows: np.ndarray,
        points: np.ndarray,
        domains: np.ndarray,
        targets: np.ndarray,
        groups: np.ndarray,
    ) -> tuple[Self, np.ndarray]:
        """Return the process and its leave-one-group-out predictions. The last four arrays are those of `rows`."""
        shard_indices = kernels.assign_shards(points, groups)
        noise_variances = NOISE_VARIANCES if len(rows) < LARGE_LIBRARY_THRESHOLD else LARGE_LIBRARY_NOISE_VARIANCES
        weights = np.zeros((len(rows), len(noise_variances)))
        out_of_fold = np.zeros_like(weights)
        for shard_index in range(shard_indices.max() + 1):
            shard = np.flatnonzero(shard_indices == shard_index)
            covariance = compute_spectral_kernel(points[shard], points[shard]) + 1
            if domains[shard].any():
                covariance *= compute_domain_kernel(domains[shard], domains[shard])
            for column, noise_variance in enumerate(noise_variances):
                shard_weights, shard_predictions = kernels.fit_gaussian_process(
                    covariance, noise_variance, targets[shard, None], groups[shard]
                )
                weights[shard, column] = shard_weights[:, 0]
                out_of_fold[shard, column] = shard_predictions[:, 0]
        return cls(projection_index, rows.astype(np.int32), shard_indices, weights), out_of_fold

    def predict(self, spectral_kernel: np.ndarray, domain_kernel: np.ndarray) -> np.ndarray:
        """Return `(scans, noise variances)`, given both kernels `(scans, library rows)`, which properties share."""
        spectral_kernel = spectral_kernel[:, self.rows]
        is_in_shard = self.shard_indices[spectral_kernel.argmax(axis=1)][:, None] == self.shard_indices
        return ((spectral_kernel + 1) * domain_kernel[:, self.rows] * is_in_shard) @ self.weights


def compute_spectral_kernel(first_points: np.ndarray, second_points: np.ndarray) -> np.ndarray:
    return kernels.compute_matern_kernel(first_points, second_points, LENGTH_SCALE)


def compute_domain_kernel(first_domains: np.ndarray, second_domains: np.ndarray) -> np.ndarray:
    return 1 + DOMAIN_VARIANCE * first_domains @ second_domains.T
