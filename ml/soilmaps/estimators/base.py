"""The interface of all estimators."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np


@dataclass(frozen=True)
class Predictions:
    values: np.ndarray  # (cells,) class indices or regression values
    scores: np.ndarray  # (cells, classes) probabilities; for regression, the (cells,) ensemble standard deviation

    @classmethod
    def from_probabilities(cls, probabilities: np.ndarray) -> Self:
        return cls(probabilities.argmax(axis=1), probabilities)

    def get_confidences(self) -> np.ndarray:
        """Return the probability of each cell's predicted class."""
        return self.scores[np.arange(len(self.values)), self.values]


class Estimator(Protocol):
    def predict(self, features: np.ndarray) -> Predictions:
        """Predict from `features`, a float32 array (cells, covariates) without NaN."""
