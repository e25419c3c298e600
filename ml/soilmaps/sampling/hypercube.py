"""Conditioned Latin hypercube sampling (Minasny and McBratney) that complements existing points."""

import numpy as np

CANDIDATES_PER_SWAP = 5000
SHORTLIST_SIZE = 20  # the candidates for which the correlations are computed
MIN_SWAPS = 1500
MAX_STRATA = 100  # with thousands of existing points, finer strata would reveal only random gaps


class Hypercube:
    """Chooses cells that, together with the existing points, represent the area.

    The objective sums three mismatches with the area: of counts in strata, of category fractions, and of correlations.
    Each numeric feature has as many equal-frequency strata as there are points, and each should contain one point.

    Args:
        features: (cells, covariates) of the candidate cells. A plan is an array of indices into these.
        is_categorical: (covariates,).
        existing_features: (points, covariates) of the existing points.
        plan_size: The number of new points.
    """

    def __init__(
        self, features: np.ndarray, is_categorical: np.ndarray, existing_features: np.ndarray, plan_size: int
    ) -> None:
        cell_count = len(features)
        point_count = plan_size + len(existing_features)
        all_features = np.concatenate([features, existing_features])
        self._plan_size = plan_size
        self._cell_count = cell_count
        self._existing_rows = np.arange(cell_count, len(all_features))

        stratum_count = min(point_count, max(plan_size, MAX_STRATA))
        quantile_levels = np.arange(1, stratum_count) / stratum_count
        strata = []
        target_counts = []
        weights = []
        offset = 0
        for values, has_categories in zip(all_features.T, is_categorical, strict=True):
            edges = np.unique(values if has_categories else np.quantile(values[:cell_count], quantile_levels))
            feature_strata = np.searchsorted(edges, values, "right")
            strata.append(feature_strata + offset)
            offset += len(edges) + 1
            # Tied values merge strata, so the target count is proportional to a stratum's cells.
            cell_counts = np.bincount(feature_strata[:cell_count], minlength=len(edges) + 1)
            target_counts.append(cell_counts * point_count / cell_count)
            weights.append(np.full(len(edges) + 1, 1 / point_count if has_categories else 1))
        self._strata = np.column_stack(strata)  # (rows, covariates) of indices into the next two arrays
        self._target_counts = np.concatenate(target_counts)
        self._weights = np.concatenate(weights)

        numeric_features = all_features[:, ~is_categorical].astype(float)
        self._centred_features = numeric_features - numeric_features.mean(axis=0)
        mean_row = np.zeros((1, numeric_features.shape[1]))
        self._target_correlations = _compute_correlations(self._centred_features[:cell_count], mean_row)[0]

    def compute_objective(self, plan: np.ndarray) -> float:
        rows = np.append(plan, self._existing_rows)
        strata_error = self._weights @ np.abs(self._compute_surplus(rows))
        return float(strata_error + self._compute_correlation_errors(rows[1:], rows[:1])[0])

    def sample_random_plan(self, rng: np.random.Generator) -> np.ndarray:
        return rng.choice(self._cell_count, self._plan_size, replace=False)

    def search_plan(self, seed: int = 0) -> np.ndarray:
        """Return a plan by coordinate descent: each point in turn moves to the best of random cells, or stays."""
        rng = np.random.default_rng(seed)
        rows = np.append(self.sample_random_plan(rng), self._existing_rows)
        for swap in range(max(MIN_SWAPS, 3 * self._plan_size)):
            index = swap % self._plan_size
            other_rows = np.delete(rows, index)
            surplus = self._compute_surplus(other_rows)
            stratum_costs = self._weights * (np.abs(surplus + 1) - np.abs(surplus))
            # Among large strata, prefer the one with the greatest relative deficit.
            stratum_costs += np.where(self._target_counts > 2, self._weights * surplus / (self._target_counts + 1), 0)
            random_cells = rng.integers(self._cell_count, size=CANDIDATES_PER_SWAP)
            candidates = np.setdiff1d(np.append(random_cells, rows[index]), other_rows)
            costs = stratum_costs[self._strata[candidates]].sum(axis=1)
            shortlist = np.argsort(costs)[:SHORTLIST_SIZE]
            total_costs = costs[shortlist] + self._compute_correlation_errors(other_rows, candidates[shortlist])
            rows[index] = candidates[shortlist[total_costs.argmin()]]
        return rows[: self._plan_size]

    def _compute_surplus(self, rows: np.ndarray) -> np.ndarray:
        """Return each stratum's count of `rows` minus its target count."""
        return np.bincount(self._strata[rows].ravel(), minlength=len(self._target_counts)) - self._target_counts

    def _compute_correlation_errors(self, rows: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        """Return for each candidate, added to `rows`, the L1 distance of the correlation matrix from the area's."""
        correlations = _compute_correlations(self._centred_features[rows], self._centred_features[candidates])
        return np.abs(correlations - self._target_correlations).sum(axis=(1, 2))


def _compute_correlations(features: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """Return the correlation matrix of `features` plus each row of `candidates`: (candidates, columns, columns)."""
    row_count = len(features) + 1
    means = (features.sum(axis=0) + candidates) / row_count
    second_moments = (features.T @ features + candidates[:, :, None] * candidates[:, None]) / row_count
    covariances = second_moments - means[:, :, None] * means[:, None]
    deviations = np.sqrt(np.maximum(np.diagonal(covariances, axis1=1, axis2=2), 1e-30))
    return (covariances / deviations[:, :, None] / deviations[:, None]).clip(-1, 1)
