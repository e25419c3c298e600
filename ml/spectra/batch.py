"""A batch of spectra with their scan context.

Besides the encoder's output, a scan's features may hold its context:

- `factors`: its instrument's correction, by band, and `standardised_on`, the date of that correction
- `is_field`: whether it was taken in the field or on dried soil
- `sample`: an ID that the scans of one sample share
- `is_standard`: present if it is of an internal soil standard
- `is_soil`: its label from an import
- `curator_says_soil`: a curator's override
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ml.contract import Features
from ml.spectra.screening.rules import find_rejection_reason

UNKNOWN = -1


@dataclass(frozen=True)
class SpectrumBatch:
    features: Sequence[Features]
    spectra: np.ndarray  # (scans, BANDS_NM), standardised where there are factors
    rejection_reasons: np.ndarray  # (scans,): the results of `find_rejection_reason`

    @classmethod
    def from_features(cls, features: Sequence[Features]) -> Self:
        spectra = np.stack([scan["reflectance"] * scan.get("factors", 1) for scan in features])
        rejection_reasons = np.array([find_rejection_reason(scan["reflectance"]) for scan in features], object)
        return cls(features, spectra, rejection_reasons)

    def get_context(self, key: str) -> np.ndarray:
        """Return the scalar feature `key` of each scan as an integer, or UNKNOWN where it is absent."""
        return np.array([scan[key].item() if key in scan else UNKNOWN for scan in self.features], int)

    def __len__(self) -> int:
        return len(self.features)
