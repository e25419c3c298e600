import math
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ml.soilmaps.estimators.trees import MAX_DEPTH, TrainingSet, fit_optimal_tree


class OptimalTreeClassifier(ClassifierMixin, BaseEstimator):
    """A compact tree, optimised globally for evtree's objective: 2 x misclassified rows + alpha x leaves x ln(rows).

    A data frame's columns of text, booleans or pandas categories are split on sets of categories.

    Args:
        alpha: The weight of the complexity penalty. A larger value gives a smaller tree.
        max_depth: From 0 to 16.
        min_samples_leaf: The minimum number of training rows in a leaf.
        effort: A multiplier of the length of the search.
        random_state: As in scikit-learn.
    """

    def __init__(
        self, alpha: float = 1, max_depth: int = 9, min_samples_leaf: int = 7, effort: float = 1, random_state: Any = 0
    ) -> None:
        self.alpha = alpha
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.effort = effort
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        self._check_parameters()
        columns = [column for _, column in X.items()] if isinstance(X, pd.DataFrame) else []
        self.categories_ = {
            feature: pd.Index(column.dropna().unique().tolist())
            for feature, column in enumerate(columns)
            if column.dtype.kind not in "iuf"
        }
        features, y = validate_data(self, self._encode_categories(X), y, dtype=np.float32)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        is_categorical = np.isin(np.arange(features.shape[1]), list(self.categories_))
        seed = check_random_state(self.random_state).randint(2**31)
        training_set = TrainingSet(features, labels, is_categorical, len(self.classes_), allowed_thresholds={})
        self.tree_ = fit_optimal_tree(
            training_set, self.alpha, self.max_depth, self.min_samples_leaf, self.effort, seed
        )
        error_count = len(labels) - sum(leaf.counts.max() for leaf in self.tree_.get_leaves())
        self.objective_ = float(2 * error_count + self.alpha * self.get_n_leaves() * math.log(len(labels)))
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        features = validate_data(self, self._encode_categories(X), dtype=np.float32, reset=False)
        probabilities = np.empty((len(features), len(self.classes_)))
        for leaf, rows in self.tree_.route_rows(features, np.arange(len(features))):
            probabilities[rows] = leaf.counts / leaf.counts.sum()
        return probabilities

    def predict(self, X: Any) -> np.ndarray:
        labels = self.predict_proba(X).argmax(axis=1)
        return self.classes_[labels]

    def get_n_leaves(self) -> int:
        check_is_fitted(self)
        return len(self.tree_.get_leaves())

    def get_depth(self) -> int:
        check_is_fitted(self)
        return self.tree_.get_depth()

    def _check_parameters(self) -> None:
        if not 0 <= self.max_depth <= MAX_DEPTH:
            raise ValueError(f"max_depth: expected 0 to {MAX_DEPTH}, got {self.max_depth}")
        if not self.min_samples_leaf >= 1:
            raise ValueError(f"min_samples_leaf: expected at least 1, got {self.min_samples_leaf}")
        if not self.alpha >= 0:
            raise ValueError(f"alpha: expected at least 0, got {self.alpha}")

    def _encode_categories(self, table: Any) -> Any:
        """Replace categories by integers from 1. A missing category, or one that was absent in training, is 0."""
        if not self.categories_:
            return table
        encoded = pd.DataFrame(table).copy()
        for feature, categories in self.categories_.items():
            if feature < encoded.shape[1]:  # otherwise `validate_data` reports the missing column
                encoded.isetitem(feature, 1 + categories.get_indexer(encoded.iloc[:, feature].astype(object)))
        return encoded
