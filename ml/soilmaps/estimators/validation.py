"""Predicting points that a model was not trained on: spatial or random cross-validation, and a test set."""

from dataclasses import dataclass

import numpy as np

from ml.evaluation.folds import assign_folds, get_validation_masks
from ml.io.errors import InputError
from ml.soilmaps.data.dataset import PointDataset
from ml.soilmaps.data.labelled_points import PSEUDO_LABEL
from ml.soilmaps.estimators.base import Predictions
from ml.soilmaps.estimators.models import Model, compute_losses, fit_model
from ml.soilmaps.settings import Settings

SMALL_DATASET_POINTS = 1000
SMALL_DATASET_FOLD_COUNT = 5
LARGE_DATASET_FOLD_COUNT = 3


@dataclass(frozen=True)
class ValidationResult:
    """Out-of-sample predictions for the points of `dataset`."""

    dataset: PointDataset
    predictions: Predictions
    baseline_values: np.ndarray  # the trivial prediction: the most frequent class or the mean in training
    folds: np.ndarray

    def compute_losses(self) -> np.ndarray:
        return compute_losses(self.predictions, self.dataset)


def validate_model(model: Model, training_set: PointDataset, test_set: PointDataset) -> ValidationResult:
    """Predict `test_set`, as a single fold, with a model that was fitted on `training_set`."""
    if training_set.classes:
        baseline = np.bincount(training_set.targets).argmax()
    else:
        baseline = training_set.targets[training_set.roles != PSEUDO_LABEL].mean()
    return ValidationResult(
        test_set, model.predict_dataset(test_set), np.full(len(test_set), baseline), folds=np.zeros(len(test_set))
    )


def cross_validate(
    dataset: PointDataset, settings: Settings, *, is_spatial: bool = True, train_fraction: float = 1
) -> ValidationResult:
    """Predict each labelled point from the other folds. Pseudo-labels in the validated fold are not trained on.

    Args:
        is_spatial: Group the points by block. Otherwise they are grouped by cell, which is a random split.
        train_fraction: The fraction of the training points to keep. At least one labelled point is kept.
    """
    is_labelled = dataset.roles != PSEUDO_LABEL
    _, groups = np.unique(dataset.blocks if is_spatial else dataset.positions_m, axis=0, return_inverse=True)
    if len(np.unique(groups[is_labelled])) < 2:
        raise InputError(
            "All points lie in one block, so the map cannot be validated. Choose smaller blocks, or a finer DEM."
        )
    fold_count = SMALL_DATASET_FOLD_COUNT if is_labelled.sum() < SMALL_DATASET_POINTS else LARGE_DATASET_FOLD_COUNT
    rng = np.random.default_rng(0)
    folds = assign_folds(groups, fold_count, is_validated=is_labelled, random=rng)
    random_keys = rng.random(len(dataset))
    results = []
    validation_rows = []
    for is_in_fold in get_validation_masks(folds):
        max_key = max(train_fraction, random_keys[~is_in_fold & is_labelled].min())
        training_set = dataset[~is_in_fold & (random_keys <= max_key)]
        rows = np.flatnonzero(is_in_fold & is_labelled)
        results.append(validate_model(fit_model(training_set, settings), training_set, dataset[rows]))
        validation_rows.append(rows)
    rows = np.concatenate(validation_rows)
    predictions = Predictions(
        np.concatenate([result.predictions.values for result in results]),
        np.concatenate([result.predictions.scores for result in results]),
    )
    baseline_values = np.concatenate([result.baseline_values for result in results])
    return ValidationResult(dataset[rows], predictions, baseline_values, folds[rows])
