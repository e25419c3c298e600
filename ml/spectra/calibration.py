"""The calibration for one range of bands: the soil state classifier, the transfer and the property regression."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ml.contract import TrainingConfig
from ml.evaluation.conformal import COVERAGE
from ml.spectra import limits
from ml.spectra.batch import UNKNOWN
from ml.spectra.regression.properties import (
    Estimates,
    PropertyModel,
    PropertyRegressor,
    PropertyTargets,
    RegressionInputs,
)
from ml.spectra.regression.stacking import MIN_GROUP_COUNT
from ml.spectra.transfer.ensemble import MAX_PAIR_COUNT, MIN_PAIRED_GROUPS, TransferModel
from ml.spectra.transfer.state import SoilStateClassifier
from ml.types.labels import LabValue

LabResults = Mapping[str, LabValue]  # of one sample, by property code


@dataclass(frozen=True)
class SoilScans:
    """Scans of soil, cropped to a calibration's bands."""

    spectra: np.ndarray
    states: np.ndarray  # 1 for field, 0 for dried, or UNKNOWN
    samples: np.ndarray  # IDs, or UNKNOWN
    is_local: np.ndarray  # of the campaign's samples, as opposed to a historical library

    def find_pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows of the field scans whose sample also has dried scans, and the mean of those for each row."""
        is_field = self.states == 1
        dried_rows_by_sample = defaultdict(list)
        for row in np.flatnonzero(~is_field & (self.samples != UNKNOWN)).tolist():
            dried_rows_by_sample[self.samples[row]].append(row)
        rows = np.array([row for row in np.flatnonzero(is_field) if self.samples[row] in dried_rows_by_sample], int)
        dried_means = [self.spectra[dried_rows_by_sample[sample]].mean(axis=0) for sample in self.samples[rows]]
        return rows, np.reshape(dried_means, (len(rows), self.spectra.shape[1]))


@dataclass(frozen=True)
class CalibrationOutput:
    is_field: np.ndarray
    corrected_spectra: np.ndarray  # dried scans, and all scans if there is no transfer, are unchanged
    estimates: Estimates
    is_out_of_distribution: np.ndarray

    @classmethod
    def concatenate(cls, outputs: Sequence[Self]) -> Self:
        codes = outputs[0].estimates
        return cls(
            is_field=np.concatenate([output.is_field for output in outputs]),
            corrected_spectra=np.concatenate([output.corrected_spectra for output in outputs]),
            estimates={code: np.concatenate([output.estimates[code] for output in outputs]) for code in codes},
            is_out_of_distribution=np.concatenate([output.is_out_of_distribution for output in outputs]),
        )


@dataclass(frozen=True)
class Calibration:
    bands: np.ndarray
    state_classifier: SoilStateClassifier | None
    transfer: TransferModel | None
    regressor: PropertyRegressor | None
    # For each property without a stack for field scans: the 90% quantile of the error that the transfer adds.
    transfer_uncertainties: dict[str, float]

    @classmethod
    def fit(
        cls,
        bands: np.ndarray,
        scans: SoilScans,
        lab_results: Sequence[LabResults],
        groups: np.ndarray,
        config: TrainingConfig,
    ) -> tuple[Self, CalibrationOutput] | None:
        """Return the calibration and its out-of-fold output, or None if neither transfer nor regression has data."""
        is_field = scans.states == 1
        corrected = scans.spectra.copy()
        paired_rows, dried = _sample_pairs(scans)
        transfer = None
        if len(set(groups[paired_rows])) >= MIN_PAIRED_GROUPS:
            transfer, out_of_fold = TransferModel.fit(bands, scans.spectra[paired_rows], dried, groups[paired_rows])
            corrected[is_field] = transfer.transform(scans.spectra[is_field], bands)
            corrected[paired_rows] = out_of_fold

        inputs = RegressionInputs(corrected, scans.is_local, is_field)
        regressor, estimates = _fit_regressor(bands, inputs, lab_results, groups, config)
        if not transfer and not regressor:
            return None
        uncertainties = {}
        if transfer and regressor:
            uncertainties = _estimate_transfer_uncertainties(regressor, corrected[paired_rows], dried)
        state_classifier = SoilStateClassifier.fit(bands, scans.spectra, is_field)
        calibration = cls(bands, state_classifier, transfer, regressor, uncertainties)
        return calibration, CalibrationOutput(is_field, corrected, estimates, np.zeros_like(is_field))

    @property
    def property_models(self) -> dict[str, PropertyModel]:
        return self.regressor.properties if self.regressor else {}

    def supports_field_scans(self, model: PropertyModel) -> bool:
        """Return whether field scans are either corrected or were among the training data of `model`."""
        return self.transfer is not None or "field" in model.stacks

    def predict(self, scans: SoilScans) -> CalibrationOutput:
        is_field = scans.states == 1
        is_unknown = scans.states == UNKNOWN
        if self.state_classifier and is_unknown.any():
            is_field[is_unknown] = self.state_classifier.predict_is_field(scans.spectra[is_unknown], self.bands)
        corrected = scans.spectra.copy()
        if self.transfer and is_field.any():
            corrected[is_field] = self.transfer.transform(scans.spectra[is_field], self.bands)
        if not self.regressor:
            return CalibrationOutput(is_field, corrected, {}, np.zeros_like(is_field))

        inputs = RegressionInputs(corrected, scans.is_local, is_field)
        estimates, is_out_of_distribution = self.regressor.predict(inputs)
        for code in estimates:
            estimates[code] = self._widen_intervals(code, estimates[code], is_field, is_out_of_distribution)
        return CalibrationOutput(is_field, corrected, estimates, is_out_of_distribution)

    def _widen_intervals(
        self, code: str, estimates: np.ndarray, is_field: np.ndarray, is_out_of_distribution: np.ndarray
    ) -> np.ndarray:
        """Add to `estimates` `(scans, 3)` the uncertainty that the stack's cross-validation did not measure."""
        model = self.property_models[code]
        values, low, high = estimates.T
        transfer_uncertainty = np.where(is_field, self.transfer_uncertainties.get(code, 0), 0)
        low = values - np.hypot(values - low, transfer_uncertainty)
        high = values + np.hypot(high - values, transfer_uncertainty)

        # Cross-validation did not include such scans, so their interval also spans the training range.
        is_unvalidated = is_out_of_distribution
        if not self.supports_field_scans(model):
            is_unvalidated = is_unvalidated | is_field
        training_low, training_high = model.training_range
        low[is_unvalidated] = low[is_unvalidated].clip(max=training_low)
        high[is_unvalidated] = high[is_unvalidated].clip(min=training_high)
        min_value, max_value = model.bounds
        return np.column_stack([values, low, high]).clip(min_value, max_value)


def get_property_values(lab_results: Sequence[LabResults], code: str) -> np.ndarray:
    """Return each sample's value of the property `code`, with NaN where it is unknown."""
    values = [limits.get_point_value(results[code]) if code in results else None for results in lab_results]
    return np.array(values, float)


def _sample_pairs(scans: SoilScans) -> tuple[np.ndarray, np.ndarray]:
    """Return at most MAX_PAIR_COUNT of `scans.find_pairs()`, in a fixed random order."""
    rows, dried = scans.find_pairs()
    sampled = np.random.default_rng(0).permutation(len(rows))[:MAX_PAIR_COUNT]
    return rows[sampled], dried[sampled]


def _select_targets(lab_results: Sequence[LabResults], groups: np.ndarray) -> dict[str, PropertyTargets]:
    """Return the properties that have values in MIN_GROUP_COUNT groups and are not constant."""
    units = {code: value.get("unit", "") for results in lab_results for code, value in results.items()}
    targets = {}
    for code, unit in sorted(units.items()):
        values = get_property_values(lab_results, code)
        if len(set(groups[np.isfinite(values)])) >= MIN_GROUP_COUNT and np.nanstd(values) > 0:
            targets[code] = PropertyTargets(unit, values)
    return targets


def _fit_regressor(
    bands: np.ndarray,
    inputs: RegressionInputs,
    lab_results: Sequence[LabResults],
    groups: np.ndarray,
    config: TrainingConfig,
) -> tuple[PropertyRegressor | None, Estimates]:
    """Fit on the scans that have a target. The out-of-fold estimates have a row for every scan, NaN for the others."""
    targets = _select_targets(lab_results, groups)
    if not targets:
        return None, {}
    has_target = np.isfinite([values for _, values in targets.values()]).any(axis=0)
    regressor, out_of_fold = PropertyRegressor.fit(
        bands,
        RegressionInputs(inputs.spectra[has_target], inputs.is_local[has_target], inputs.is_field[has_target]),
        {code: PropertyTargets(unit, values[has_target]) for code, (unit, values) in targets.items()},
        groups[has_target],
        config.recipe,
        config.progress,
    )
    estimates = {}
    for code, property_estimates in out_of_fold.items():
        estimates[code] = np.full((len(groups), 3), np.nan)
        estimates[code][has_target] = property_estimates
    return regressor, estimates


def _estimate_transfer_uncertainties(
    regressor: PropertyRegressor, corrected: np.ndarray, dried: np.ndarray
) -> dict[str, float]:
    """Compare the estimates from corrected field spectra with those from the dried spectra of the same samples."""
    is_local = np.ones(len(dried), bool)
    is_field = np.zeros(len(dried), bool)
    corrected_estimates, _ = regressor.predict(RegressionInputs(corrected, is_local, is_field))
    dried_estimates, _ = regressor.predict(RegressionInputs(dried, is_local, is_field))
    return {
        code: float(np.quantile(np.abs(corrected_estimates[code] - dried_estimates[code])[:, 0], COVERAGE))
        for code, model in regressor.properties.items()
        if "field" not in model.stacks
    }
