"""A classifier that is an ordered list of rules."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ml.soilmaps.data.dataset import PointDataset
from ml.soilmaps.estimators.base import Predictions

PRIOR_POINTS = 20  # the pseudo-count that shrinks a rule's class probabilities towards the class frequencies


@dataclass(frozen=True)
class Condition:
    """True for `low` <= value < `high` in float32 or, if `categories` is not None, for those categories."""

    feature: int
    low: float = -math.inf
    high: float = math.inf
    categories: Sequence[int] | None = None

    def match_values(self, values: np.ndarray) -> np.ndarray:
        if self.categories is not None:
            return np.isin(values.astype(int), self.categories)
        return (values >= np.float32(self.low)) & (values < np.float32(self.high))

    def __and__(self, other: Self) -> Self:
        categories = None if self.categories is None else sorted({*self.categories} & {*(other.categories or ())})
        return replace(self, low=max(self.low, other.low), high=min(self.high, other.high), categories=categories)

    def has_overlap(self, other: Self) -> bool:
        if self.categories is None:
            return self.low < other.high and other.low < self.high
        return not {*self.categories}.isdisjoint(other.categories or ())


@dataclass(frozen=True)
class Rule:
    label: int
    conditions: Sequence[Condition]
    line_number: int = 0  # in the text that it was parsed from, if any


@dataclass(frozen=True)
class DecisionList:
    """The first matching rule determines the class. The last rule has no conditions."""

    rules: Sequence[Rule]
    counts: np.ndarray  # (rules, classes): the training points whose first matching rule it is

    @classmethod
    def fit(cls, rules: Sequence[Rule], dataset: PointDataset) -> Self:
        """Count the points of `dataset` by rule and class. The counts determine only the probabilities."""
        counts = np.zeros((len(rules), len(dataset.classes)), int)
        np.add.at(counts, (match_rules(rules, dataset.features), dataset.targets), 1)
        return cls(rules, counts)

    def predict(self, features: np.ndarray) -> Predictions:
        labels = np.array([rule.label for rule in self.rules])
        label_counts = np.eye(self.counts.shape[1])[labels]
        prior_counts = PRIOR_POINTS * self.counts.sum(axis=0) / self.counts.sum()
        counts = self.counts + label_counts + prior_counts
        probabilities = (counts / counts.sum(axis=1, keepdims=True)).astype(np.float32)
        rule_indices = match_rules(self.rules, features)
        return Predictions(labels[rule_indices], probabilities[rule_indices])

    def get_used_features(self) -> list[int]:
        return sorted({condition.feature for rule in self.rules for condition in rule.conditions})


def match_rules(rules: Sequence[Rule], features: np.ndarray) -> np.ndarray:
    """Return the index of the first matching rule for each row of `features`."""
    columns = np.ascontiguousarray(features.T)
    rule_indices = np.full(len(features), len(rules) - 1)
    is_unmatched = np.ones(len(features), bool)
    for index, rule in enumerate(rules[:-1]):
        is_match = is_unmatched.copy()
        for condition in rule.conditions:
            if is_match.any():
                is_match &= condition.match_values(columns[condition.feature])
        rule_indices[is_match] = index
        is_unmatched[is_match] = False
    return rule_indices
