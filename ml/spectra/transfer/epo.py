"""External parameter orthogonalisation (EPO)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ml.spectra.preprocessing.transforms import convert_to_absorbance


@dataclass(frozen=True)
class EpoMapper:
    """Projects out the directions in which moisture moves absorbance, and takes them from the mean dried spectrum."""

    directions: np.ndarray  # (rank, bands)
    means: np.ndarray  # (2, bands): of the field and of the dried absorbance

    @classmethod
    def fit(cls, field: np.ndarray, dried: np.ndarray, rank: int) -> Self:
        """Fit on paired spectra `(pairs, bands)`."""
        absorbances = np.stack([convert_to_absorbance(field), convert_to_absorbance(dried)])
        _, _, directions = np.linalg.svd(absorbances[0] - absorbances[1], full_matrices=False)
        return cls(directions[:rank], absorbances.mean(axis=1))

    def transform(self, field: np.ndarray, bands: np.ndarray) -> np.ndarray:
        field_mean, dried_mean = self.means
        centred = convert_to_absorbance(field) - field_mean
        return 10 ** -(dried_mean + centred - centred @ self.directions.T @ self.directions)
