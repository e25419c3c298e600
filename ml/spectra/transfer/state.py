"""Classification of a scan as field or dried, for scans whose metadata does not say."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ml.spectra.predictors import NeighbourPredictor
from ml.spectra.preprocessing.projection import PcaProjection
from ml.spectra.preprocessing.transforms import make_preprocessings

MIN_FIELD_SCAN_COUNT = 5
MAX_SCANS_PER_STATE = 1500


@dataclass(frozen=True)
class SoilStateClassifier:
    projection: PcaProjection
    neighbours: NeighbourPredictor

    @classmethod
    def fit(cls, bands: np.ndarray, spectra: np.ndarray, is_field: np.ndarray) -> Self | None:
        """Return None if there are fewer than MIN_FIELD_SCAN_COUNT field scans."""
        if is_field.sum() < MIN_FIELD_SCAN_COUNT:
            return None
        rows = np.concatenate([np.flatnonzero(mask)[:MAX_SCANS_PER_STATE] for mask in (is_field, ~is_field)])
        preprocessings = make_preprocessings(["A", "A+SG1"], bands)
        projection = PcaProjection.fit(preprocessings, spectra[rows], bands, max_components=10, whitening=0.5)
        points = projection.transform(spectra[rows], bands)
        return cls(projection, NeighbourPredictor(points, is_field[rows].astype(float)))

    def predict_is_field(self, spectra: np.ndarray, bands: np.ndarray) -> np.ndarray:
        return self.neighbours.predict(self.projection.transform(spectra, bands)) > 0.5
