"""Stacking of the members' out-of-fold predictions into one value with a normalised conformal interval.

All values here are square roots of the property, on which scale the error depends less on the value.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import nnls

from ml.evaluation.conformal import COVERAGE, compute_conformal_quantile

MIN_GROUP_COUNT = 10  # fewer groups cannot calibrate a 90% interval
BOOTSTRAP_COUNT = 60


@dataclass(frozen=True)
class Stack:
    weights: np.ndarray  # (members,), convex
    difficulty_coefficients: np.ndarray  # from the difficulty features to the log expected error; the intercept last
    difficulty_feature_range: np.ndarray  # (2, features): the minimum and the maximum in training
    conformal_quantile: float  # an interval's half width, as a multiple of the expected error

    @classmethod
    def fit(
        cls,
        member_predictions: np.ndarray,
        targets: np.ndarray,
        novelty: np.ndarray,
        groups: np.ndarray,
        is_local: np.ndarray,
        *,
        select_best_member: bool,
    ) -> tuple[Self, np.ndarray]:
        """Return the stack and its own out-of-fold estimates `(rows, 3)`.

        Args:
            member_predictions: `(rows, members)`, out of fold.
            novelty: Each row's distance from the library.
            is_local: Marks the campaign's rows. With MIN_GROUP_COUNT groups of them, they weigh as much in total as
                the library's rows, and they alone calibrate the interval.
            select_best_member: Give all weight to the member with the lowest error, as the paper does.
        """
        has_enough_local_groups = len(set(groups[is_local])) >= MIN_GROUP_COUNT
        calibration_mask = is_local if has_enough_local_groups else np.ones_like(is_local)
        library_weight = min(1, max(calibration_mask.sum(), 50) / max(1, (~calibration_mask).sum()))
        row_weights = np.where(calibration_mask, 1, library_weight)
        errors = (member_predictions**2 - targets[:, None] ** 2) * np.sqrt(row_weights)[:, None]
        if select_best_member:
            weights = np.eye(member_predictions.shape[1])[(errors**2).sum(axis=0).argmin()]
            values = member_predictions @ weights
        else:
            weights, out_of_bag_weights = _fit_bagged_weights(errors, groups)
            values = np.sqrt((member_predictions**2 * out_of_bag_weights).sum(axis=1))

        features = _compute_difficulty_features(member_predictions, weights, values, novelty)
        absolute_errors = np.abs(targets - values) + 1e-9
        coefficients = _fit_difficulty(features, absolute_errors, group_count=len(set(groups)))
        scores = absolute_errors / _predict_error(features, coefficients)
        conformal_quantile = compute_conformal_quantile(
            scores[calibration_mask], COVERAGE, group_count=len(set(groups[calibration_mask]))
        )
        stack = cls(weights, coefficients, np.stack([features.min(axis=0), features.max(axis=0)]), conformal_quantile)
        return stack, stack._add_intervals(values, features)

    def predict(self, member_predictions: np.ndarray, novelty: np.ndarray) -> np.ndarray:
        """Return `(rows, 3)`: value, low and high."""
        values = np.sqrt(member_predictions**2 @ self.weights)
        features = _compute_difficulty_features(member_predictions, self.weights, values, novelty)
        return self._add_intervals(values, features)

    def scale_values(self, factor: float) -> Self:
        """Return the stack for members whose predictions are multiplied by `factor`."""
        # The effect of `factor` on each difficulty feature, neglecting the floor under the disagreement.
        feature_scales = np.array([factor, factor**2, 1, 1])
        feature_shifts = np.array([0, 0, 0, np.log(factor)])
        slopes = self.difficulty_coefficients[:-1] / feature_scales
        intercept = self.difficulty_coefficients[-1] + np.log(factor) - slopes @ feature_shifts
        return replace(
            self,
            difficulty_coefficients=np.append(slopes, intercept),
            difficulty_feature_range=self.difficulty_feature_range * feature_scales + feature_shifts,
        )

    def _add_intervals(self, values: np.ndarray, difficulty_features: np.ndarray) -> np.ndarray:
        features = difficulty_features.clip(*self.difficulty_feature_range)
        half_widths = self.conformal_quantile * _predict_error(features, self.difficulty_coefficients)
        return np.column_stack([values, (values - half_widths).clip(0), values + half_widths])


def _compute_difficulty_features(
    member_predictions: np.ndarray, weights: np.ndarray, values: np.ndarray, novelty: np.ndarray
) -> np.ndarray:
    """Return the predictors of a large error: the value, the distance from the library and the members' spread."""
    disagreement = np.sqrt((member_predictions - values[:, None]) ** 2 @ weights)
    return np.column_stack([values, values**2, np.log(novelty + 1e-3), np.log(disagreement + 1e-3)])


def _fit_difficulty(features: np.ndarray, absolute_errors: np.ndarray, group_count: int) -> np.ndarray:
    """Fit a gamma regression, and return its coefficients for the unstandardised `features`, then its intercept."""
    from sklearn.linear_model import GammaRegressor

    mean = features.mean(axis=0)
    std = features.std(axis=0) + 1e-6
    regressor = GammaRegressor(alpha=30 / group_count).fit((features - mean) / std, absolute_errors)
    return np.append(regressor.coef_ / std, regressor.intercept_ - regressor.coef_ @ (mean / std))


def _predict_error(features: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    return np.exp(features @ coefficients[:-1] + coefficients[-1])


def _fit_bagged_weights(errors: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return convex weights `(members,)` for `errors` `(rows, members)`, and each row's out-of-bag weights.

    The weights are averaged over bootstrap samples of the groups, each with a random half of the members. A single
    exact fit would follow the few largest errors.
    """
    row_count, member_count = errors.shape
    group_ids, group_indices = np.unique(groups, return_inverse=True)
    group_count = len(group_ids)
    rng = np.random.default_rng(0)
    errors = errors / (np.linalg.norm(errors) / member_count**0.5 + 1e-12)
    weights = np.zeros((BOOTSTRAP_COUNT, member_count))
    out_of_bag = np.zeros((row_count, BOOTSTRAP_COUNT))
    for index in range(BOOTSTRAP_COUNT):
        repeat_counts = np.bincount(rng.integers(group_count, size=group_count), minlength=group_count)[group_indices]
        members = rng.permutation(member_count)[: math.ceil(member_count / 2)]
        # The last equation asks the weights to sum to 1.
        system = np.vstack([errors[:, members] * np.sqrt(repeat_counts)[:, None], np.ones(len(members))])
        solution, _ = nnls(system, np.append(np.zeros(row_count), 1), maxiter=100 * member_count)
        weights[index, members] = solution / solution.sum()
        out_of_bag[:, index] = (repeat_counts == 0) + 1e-9
    return weights.mean(axis=0), out_of_bag @ weights / out_of_bag.sum(axis=1, keepdims=True)
