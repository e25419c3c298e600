"""Assembly of one scan's prediction, stage by stage."""

import math

import numpy as np

from ml.spectra import grid
from ml.spectra.batch import SpectrumBatch
from ml.spectra.preprocessing.transforms import NARROW_BAND_COUNT
from ml.spectra.screening.rules import ADVICE
from ml.types.predictions import PropertyEstimate, SpectrumPrediction, SpectrumStages


class PredictionBuilder:
    """Starts with the stages that need no model: standardisation, and screening by rules and labels.

    A model then sets the attributes of the later stages.
    """

    def __init__(self, batch: SpectrumBatch, row: int) -> None:
        self.row = row
        self.features = batch.features[row]
        self.spectrum = batch.spectra[row]
        self.is_standard = "is_standard" in self.features
        self.flags: list[str] = []
        self.rejection_reason = ""
        self.screened_by = "rules"
        self.state: str | None = None
        self.transfer_method: str | None = None
        self.corrected_spectrum: np.ndarray | None = None
        self.model_range_nm: list[int] | None = None
        self.properties: dict[str, PropertyEstimate] = {}
        self.confidence: float = 0

        if "is_field" in self.features:
            self.set_state(is_field=bool(self.features["is_field"]))
        if "curator_says_soil" in self.features:
            self.set_screening_result("curator", is_soil=bool(self.features["curator_says_soil"]))
        elif not self.is_standard:
            self.rejection_reason = batch.rejection_reasons[row]
            if not self.rejection_reason and "is_soil" in self.features:
                self.set_screening_result("import", is_soil=bool(self.features["is_soil"]))

    @property
    def is_accepted(self) -> bool:
        """Whether the scan proceeds to the transfer and the regression."""
        return not self.rejection_reason and not self.is_standard

    def set_state(self, *, is_field: bool) -> None:
        self.state = "field" if is_field else "dried"

    def set_screening_result(self, screened_by: str, *, is_soil: bool) -> None:
        """Accept or reject the scan. A rejection keeps the more specific reason of a rule, if there is one."""
        self.screened_by = screened_by
        if is_soil:
            self.rejection_reason = ""
        elif not self.rejection_reason:
            self.rejection_reason = "not_soil"

    def build_prediction(self) -> SpectrumPrediction:
        return {
            "properties": self.properties,
            "confidence": round(self.confidence, 3),
            "flags": self._collect_flags(),
            "advice": self._get_advice(),
            "stages": self._build_stages(),
            "curves": self._build_curves(),
        }

    def _collect_flags(self) -> list[str]:
        conditions = {
            "soil_standard": self.is_standard,
            "not_soil": bool(self.rejection_reason),
            "not_standardised": "factors" not in self.features and not self.is_standard,
            "stray_replicate": self.features["is_stray"].any(),
            "replicates_disagree": self.features["disagree"].any(),
        }
        return [flag for flag, is_set in conditions.items() if is_set] + self.flags

    def _get_advice(self) -> str:
        if self.rejection_reason:
            return ADVICE[self.rejection_reason]
        return ADVICE["not_soil"] if "may_not_be_soil" in self.flags else ""

    def _build_stages(self) -> SpectrumStages:
        is_outlier = self.features["is_stray"]
        standardised_on = self.features.get("standardised_on")
        return {
            "scan": {
                "range_nm": grid.get_range_nm(np.isfinite(self.features["reflectance"])),
                "replicates": len(is_outlier),
                "strays": (np.flatnonzero(is_outlier) + 1).tolist(),
            },
            "standardised_on": None if standardised_on is None else str(standardised_on[0]),
            "gate": {
                "is_soil": not self.rejection_reason,
                "cause": self.rejection_reason or None,
                "by": self.screened_by,
            },
            "state": self.state,
            "transfer": self.transfer_method,
            "model_range_nm": self.model_range_nm,
        }

    def _build_curves(self) -> dict[str, list[float | None]]:
        """Return the columns of the chart: every fifth band (10 nm), or every band of a narrow scan."""
        raw_spectrum = self.features["reflectance"]
        wavelengths_nm = grid.BANDS_NM[np.isfinite(raw_spectrum)]
        band_indices = np.flatnonzero(grid.make_band_mask((wavelengths_nm[0], wavelengths_nm[-1])))
        if len(band_indices) >= NARROW_BAND_COUNT:
            band_indices = band_indices[band_indices % 5 == 0]
        curves = {"wavelength_nm": grid.BANDS_NM, "raw": raw_spectrum}
        if "factors" in self.features:
            curves["standardised"] = self.spectrum
        if self.corrected_spectrum is not None:
            curves["corrected"] = self.corrected_spectrum
        return {name: _encode_curve(curve[band_indices]) for name, curve in curves.items()}


def _encode_curve(values: np.ndarray) -> list[float | None]:
    return [None if math.isnan(value) else value for value in values.astype(float).round(4).tolist()]
