"""Calibrating a model's uncertainty on its cross-validated predictions."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, logit

from ml.evaluation.conformal import COVERAGE, compute_conformal_quantile
from ml.soilmaps.estimators.base import Predictions
from ml.soilmaps.estimators.validation import ValidationResult
from ml.soilmaps.metrics import StoredCalibration


@dataclass(frozen=True)
class Calibration:
    """Platt scaling of the predicted class's probability, or a normalised conformal interval for values."""

    slope: float = 1  # of the log odds
    intercept: float = 0
    scale_offset: float = 1  # an error is normalised by the ensemble standard deviation plus this
    lower_quantile: float = 0  # of the normalised errors
    upper_quantile: float = 0
    min_value: float | None = None  # 0 for a property that is never negative

    @classmethod
    def fit(cls, result: ValidationResult) -> Self:
        return cls.fit_probabilities(result) if result.dataset.classes else cls.fit_intervals(result)

    @classmethod
    def fit_probabilities(cls, result: ValidationResult) -> Self:
        from sklearn.linear_model import LogisticRegression

        # Add an incorrect and a correct point, so that a validation without errors does not yield a probability of 1.
        log_odds = np.append(_compute_log_odds(result.predictions), [0, 0])
        is_correct = np.append(1 - result.compute_losses(), [0, 1])
        regression = LogisticRegression().fit(log_odds[:, None], is_correct)
        return cls(slope=float(regression.coef_[0, 0]), intercept=float(regression.intercept_[0]))

    @classmethod
    def fit_intervals(cls, result: ValidationResult, rows: np.ndarray | slice = slice(None)) -> Self:
        """Fit on the errors of `rows`. Each interval contains its prediction."""
        errors = (result.dataset.targets - result.predictions.values)[rows]
        scale_offset = float(np.abs(errors).mean() / 2 + 1e-12)
        normalised_errors = errors / (result.predictions.scores[rows] + scale_offset)
        tail = (1 - COVERAGE) / 2
        return cls(
            scale_offset=scale_offset,
            lower_quantile=min(compute_conformal_quantile(normalised_errors, tail, interpolate=True), 0),
            upper_quantile=max(compute_conformal_quantile(normalised_errors, 1 - tail, interpolate=True), 0),
            min_value=0 if result.dataset.targets.min() >= 0 else None,
        )

    def compute_probabilities(self, predictions: Predictions) -> np.ndarray:
        """Return the probability that each predicted class is correct."""
        return expit(self.slope * _compute_log_odds(predictions) + self.intercept)

    def compute_intervals(self, predictions: Predictions) -> np.ndarray:
        """Return the value, the lower bound and the upper bound, with shape (3, cells)."""
        offsets = np.outer([0, self.lower_quantile, self.upper_quantile], predictions.scores + self.scale_offset)
        return np.clip(predictions.values + offsets, self.min_value, None)

    def serialize(self) -> StoredCalibration:
        return {
            "slope": self.slope,
            "shift": self.intercept,
            "floor": self.scale_offset,
            "low": self.lower_quantile,
            "high": self.upper_quantile,
            "least": self.min_value,
        }

    @classmethod
    def deserialize(cls, stored: StoredCalibration) -> Self:
        return cls(
            slope=stored["slope"],
            intercept=stored["shift"],
            scale_offset=stored["floor"],
            lower_quantile=stored["low"],
            upper_quantile=stored["high"],
            min_value=stored["least"],
        )


def _compute_log_odds(predictions: Predictions) -> np.ndarray:
    return logit(predictions.get_confidences().clip(0.01, 0.99))
