"""Labelled scans, and the subsets of them that each stage trains on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ml.contract import Example
from ml.spectra import grid
from ml.spectra.batch import SpectrumBatch
from ml.spectra.calibration import LabResults, SoilScans
from ml.types.labels import SpectrumLabel


@dataclass(frozen=True)
class TrainingSet:
    """Each field has a row for each example."""

    batch: SpectrumBatch
    lab_results: list[LabResults]
    groups: np.ndarray
    is_soil: np.ndarray
    is_non_soil: np.ndarray  # labelled so; a scan that is unusable for training is neither
    is_local: np.ndarray  # of the campaign's samples, as opposed to a historical library

    @classmethod
    def from_examples(cls, examples: Sequence[Example[SpectrumLabel]]) -> Self:
        """A standard is never soil. Nor is a scan that a rule rejects, unless a curator overrode the rule."""
        batch = SpectrumBatch.from_features([example.features for example in examples])
        is_non_soil = np.array([example.label.get("label") == "not_soil" for example in examples])
        is_accepted = (batch.rejection_reasons == "") | (batch.get_context("curator_says_soil") == 1)
        is_standard = batch.get_context("is_standard") == 1
        return cls(
            batch=batch,
            lab_results=[example.label.get("properties", {}) for example in examples],
            groups=np.array([example.group for example in examples]),
            is_soil=is_accepted & ~is_standard & ~is_non_soil,
            is_non_soil=is_non_soil,
            is_local=np.array([not example.label.get("is_library") for example in examples]),
        )

    @property
    def has_lab_results(self) -> np.ndarray:
        return np.array([bool(results) for results in self.lab_results])

    def find_soil_rows(self, bands: np.ndarray) -> np.ndarray:
        """Return the rows for a Calibration on `bands`."""
        return np.flatnonzero(self.is_soil & grid.has_bands(self.batch.spectra, bands))

    def find_screening_rows(self, bands: np.ndarray) -> np.ndarray:
        """Return the rows for a SoilClassifier on `bands`."""
        return np.flatnonzero((self.is_soil | self.is_non_soil) & grid.has_bands(self.batch.spectra, bands))

    def crop_spectra(self, rows: np.ndarray, bands: np.ndarray) -> np.ndarray:
        return grid.crop_spectra(self.batch.spectra[rows], bands)

    def get_soil_scans(self, rows: np.ndarray, bands: np.ndarray) -> SoilScans:
        return SoilScans(
            spectra=self.crop_spectra(rows, bands),
            states=self.batch.get_context("is_field")[rows],
            samples=self.batch.get_context("sample")[rows],
            is_local=self.is_local[rows],
        )
