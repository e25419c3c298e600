"""The low-dimensional projection in which spectra are compared."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ml.spectra.preprocessing.transforms import Preprocessing, apply_preprocessings


@dataclass(frozen=True)
class PcaProjection:
    """Principal components of preprocessed spectra, partly whitened so that weak absorptions count beside brightness.

    The scale is such that the distance between two training spectra is about 1.
    """

    preprocessings: list[Preprocessing]
    mean: np.ndarray  # (features,)
    components: np.ndarray  # (features, components), including the standardisation and the whitening

    @classmethod
    def fit(
        cls,
        preprocessings: Sequence[Preprocessing],
        spectra: np.ndarray,
        bands: np.ndarray,
        *,
        max_components: int,
        whitening: float,
    ) -> Self:
        """Fit on `spectra` `(scans, bands.sum())`. `whitening` runs from 0, for none, to 1, for equal variances."""
        features = apply_preprocessings(preprocessings, spectra, bands)
        mean = features.mean(axis=0)
        std = features.std(axis=0) + 1e-9
        standardised = (features - mean) / std
        eigenvalues, eigenvectors = np.linalg.eigh(standardised.T @ standardised / len(standardised))
        variances = eigenvalues[::-1].clip(1e-12)
        rank = (variances > 1e-7 * variances[0]).sum()
        component_count = max(1, min(max_components, rank))
        variances = variances[:component_count]
        axes = eigenvectors[:, ::-1][:, :component_count]
        scales = variances ** (-whitening / 2)
        scales /= np.sqrt(2 * (variances * scales**2).sum())
        return cls(list(preprocessings), mean, axes * scales / std[:, None])

    def transform(self, spectra: np.ndarray, bands: np.ndarray) -> np.ndarray:
        """Return the points `(scans, components)` of `spectra` `(scans, bands.sum())`."""
        return (apply_preprocessings(self.preprocessings, spectra, bands) - self.mean) @ self.components

    def __str__(self) -> str:
        return ", ".join(preprocessing.steps for preprocessing in self.preprocessings)
