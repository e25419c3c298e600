"""A second classifier, which recognises the photos that experts reject: a disease or pest, or no leaf.

It is separate from the vocabulary's head, so that rejected photos do not change that head's calibration, its
out-of-distribution limit or the photo quality limits.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax

from ml.flags import LEAF_REJECTION_LABELS
from ml.leaf.feature_matrix import FeatureMatrix
from ml.leaf.head import Head, fit_head, merge_similar_groups

ACCEPTED = 0  # the target and column of photos with a vocabulary class
UNLEARNED_LOGIT = -1e4


@dataclass(frozen=True)
class RejectionClassifier:
    classes: list[str]  # a subset of LEAF_REJECTION_LABELS
    frequencies: list[float]  # among the training examples: accepted, then each of `classes`
    head: Head

    @classmethod
    def fit(
        cls, features: FeatureMatrix, labels: Sequence[str], groups: np.ndarray, classes: list[str]
    ) -> tuple[Self, np.ndarray]:
        """Return the classifier and its out-of-fold probabilities, which are NaN for an example with none.

        A label outside `classes` counts as accepted.
        """
        targets = np.array([1 + classes.index(label) if label in classes else ACCEPTED for label in labels])
        head, indices, logits = fit_head(features, targets, merge_similar_groups(features, targets, groups))
        probabilities = np.full((len(targets), 1 + len(classes)), np.nan)
        probabilities[indices] = softmax(logits, axis=1)
        frequencies = np.bincount(targets) / len(targets)
        return cls(classes, frequencies.tolist(), head), probabilities


def get_rejection_columns(rejection: RejectionClassifier | None) -> list[int]:
    """Return the graph's columns for accepted photos and for each learned label."""
    return [ACCEPTED, *(1 + LEAF_REJECTION_LABELS.index(label) for label in (rejection.classes if rejection else []))]


def compute_rejection_parameters(rejection: RejectionClassifier | None, head: Head) -> tuple[np.ndarray, np.ndarray]:
    """Return the graph's weights and bias, which apply to features that `head` has standardised."""
    weights = np.zeros((len(head.mean), 1 + len(LEAF_REJECTION_LABELS)))
    bias = np.full(weights.shape[1], UNLEARNED_LOGIT)
    bias[ACCEPTED] = 0
    if rejection:
        columns = get_rejection_columns(rejection)
        unscaled_weights = rejection.head.scale[:, None] * rejection.head.weights
        weights[:, columns] = unscaled_weights / head.scale[:, None]
        bias[columns] = rejection.head.bias + (head.mean - rejection.head.mean) @ unscaled_weights
    return weights, bias


def combine_probabilities(class_probabilities: np.ndarray, rejection_probabilities: np.ndarray) -> np.ndarray:
    """Return one distribution over the vocabulary classes, then the rejection classes.

    `class_probabilities` are conditional on the photo being accepted.
    """
    accepted, rejected = np.split(rejection_probabilities, [ACCEPTED + 1], axis=-1)
    return np.concatenate([class_probabilities * accepted, rejected], axis=-1)
