"""A calibrated logistic regression on frozen features, with an out-of-distribution score."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import safetensors.numpy

from ml.contract import ProgressCallback, ignore_progress
from ml.evaluation.calibration import fit_temperature
from ml.evaluation.folds import assign_stratified_folds, get_validation_masks
from ml.leaf.classification import compute_residuals
from ml.leaf.feature_matrix import FeatureMatrix, iter_chunks

FOLD_COUNT = 5
INVERSE_PENALTIES = (3, 10, 30, 100)
VALIDATED_EXAMPLE_COUNT = 10_000  # in a larger dataset, only the folds that make up about this many are validated
MAX_SCALER_ROWS = 3000
MAX_LANDMARKS = 1500
MAX_COORDINATE_COUNT = 40_000_000  # examples times dimensions, in the matrix that the regression is fitted to
MAX_COMPONENTS = 32
IN_DISTRIBUTION_FRACTION = 0.99
ABSENT_CLASS_LOGIT = -10.0  # for a class that a fold's training examples lack
GROUPS_PER_CLUSTER = 2.5
MAX_CLUSTERED_GROUPS = 3000  # in one call of `linkage`, whose cost is quadratic
CLUSTERING_DIMENSIONS = 256

# The key in the safetensors file, by field name.
STORED_ARRAY_NAMES = {
    "mean": "centre",
    "scale": "scale",
    "weights": "weights",
    "bias": "bias",
    "components": "components",
    "residual_threshold": "residual_limit",
}


@dataclass(frozen=True)
class Head:
    mean: np.ndarray  # (features,)
    scale: np.ndarray  # (features,)
    weights: np.ndarray  # (features, classes), divided by the temperature
    bias: np.ndarray  # (classes,), divided by the temperature
    components: np.ndarray  # (components, features), the principal components of the training data
    residual_threshold: np.ndarray  # (1,)

    def serialize(self) -> bytes:
        arrays = {key: np.ascontiguousarray(getattr(self, field)) for field, key in STORED_ARRAY_NAMES.items()}
        return safetensors.numpy.save(arrays)

    @classmethod
    def deserialize(cls, content: bytes) -> Self:
        arrays = safetensors.numpy.load(content)
        return cls(**{field: arrays[key] for field, key in STORED_ARRAY_NAMES.items()})


class HeadFit(NamedTuple):
    head: Head
    validation_indices: np.ndarray  # of the examples that were predicted out of fold, in ascending order
    logits: np.ndarray  # (validation examples, classes), calibrated


class _Scaler(NamedTuple):
    mean: np.ndarray
    scale: np.ndarray

    def standardise(self, rows: np.ndarray) -> np.ndarray:
        """Standardise `rows` in place, and return them."""
        rows -= self.mean
        rows *= self.scale
        return rows


class _RegularisationPath(NamedTuple):
    scaler: _Scaler
    weights: np.ndarray  # (penalties, features, classes)
    biases: np.ndarray  # (penalties, classes)
    components: np.ndarray  # (components, features)


def fit_head(
    features: FeatureMatrix, targets: np.ndarray, groups: np.ndarray, progress: ProgressCallback = ignore_progress
) -> HeadFit:
    """Fit a head to the class indices `targets` `(examples,)`.

    The penalty, the temperature and the out-of-distribution threshold all come from grouped out-of-fold predictions.
    Classes are not weighted, because weights would bias the probabilities away from the class frequencies.
    """
    indices, logits_by_penalty, residuals = _cross_validate(features, targets, groups, progress)
    fits = [fit_temperature(logits, targets[indices], smooth_labels=True) for logits in logits_by_penalty]
    best_index = int(np.argmin([fit.loss for fit in fits]))
    temperature = fits[best_index].temperature

    path = _fit_regularisation_path(features, targets, targets.max() + 1, INVERSE_PENALTIES[: best_index + 1])
    weights, bias = path.weights[-1] / temperature, path.biases[-1] / temperature
    head = Head(*path.scaler, weights, bias, path.components, _fit_residual_threshold(residuals))
    return HeadFit(head, indices, logits_by_penalty[best_index] / temperature)


def merge_similar_groups(features: FeatureMatrix, targets: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return coarser `groups`, in which each class's most similar groups are clustered together.

    Photos of one plant or day often have no common group. In different folds they would make the model overconfident.
    """
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform
    from sklearn.metrics import euclidean_distances  # ten times as fast as the distances of `linkage`

    _, first_indices, group_indices = np.unique(groups, return_index=True, return_inverse=True)
    scaler = _fit_scaler(features)
    projection = np.random.default_rng(0).standard_normal((len(scaler.scale), CLUSTERING_DIMENSIONS), np.float32)
    cluster_ids = np.arange(len(first_indices))
    for target in np.unique(targets):
        class_groups = np.flatnonzero(targets[first_indices] == target)
        for chunk in np.array_split(class_groups, 1 + len(class_groups) // MAX_CLUSTERED_GROUPS):
            if len(chunk) > 2 * FOLD_COUNT:
                chunk_features = features.select_rows(first_indices[chunk])
                embeddings = chunk_features.transform_rows(lambda rows: scaler.standardise(rows) @ projection)
                tree = linkage(squareform(euclidean_distances(embeddings), checks=False), "ward")
                cluster_count = max(2 * FOLD_COUNT, round(len(chunk) / GROUPS_PER_CLUSTER))
                cluster_ids[chunk] = chunk[fcluster(tree, cluster_count, "maxclust") - 1]
    return cluster_ids[group_indices]


def _cross_validate(
    features: FeatureMatrix, targets: np.ndarray, groups: np.ndarray, progress: ProgressCallback
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the validated examples' indices, their logits `(penalties, examples, classes)` and their residuals."""
    class_count = targets.max() + 1
    logits = np.zeros((len(INVERSE_PENALTIES), len(targets), class_count))
    residuals = np.zeros(len(targets))
    validated_fold_count = max(1, round(FOLD_COUNT * VALIDATED_EXAMPLE_COUNT / len(targets)))
    validation_masks = get_validation_masks(assign_stratified_folds(groups, targets, FOLD_COUNT))[:validated_fold_count]
    for fold, is_validation in enumerate(validation_masks):
        train_indices, validation_indices = np.flatnonzero(~is_validation), np.flatnonzero(is_validation)
        train_features = features.select_rows(train_indices)
        path = _fit_regularisation_path(train_features, targets[train_indices], class_count, INVERSE_PENALTIES)
        validation_features = features.select_rows(validation_indices)
        for chunk in iter_chunks(len(validation_indices)):
            rows = path.scaler.standardise(validation_features.read_rows(chunk))
            logits[:, validation_indices[chunk]] = rows @ path.weights + path.biases[:, None]
            residuals[validation_indices[chunk]] = compute_residuals(rows, path.components)
        progress((fold + 1) / (len(validation_masks) + 1))
    indices = np.flatnonzero(np.any(validation_masks, axis=0))
    return indices, logits[:, indices], residuals[indices]


def _fit_scaler(features: FeatureMatrix) -> _Scaler:
    """Return each feature's mean and scale. Each block gets a fixed variance, or the widest would dominate."""
    rows = features.sample_rows(MAX_SCALER_ROWS)
    block_stds = np.split(rows.std(axis=0), np.cumsum(features.block_widths)[:-1])
    scales = []
    for stds, block_variance in zip(block_stds, features.block_variances, strict=True):
        min_std = 0.1 * stds.mean() + 1e-6  # bounds the scale of a channel that was constant in training
        scales.append(np.sqrt(block_variance / sum(features.block_variances) / len(stds)) / np.maximum(stds, min_std))
    return _Scaler(rows.mean(axis=0), np.concatenate(scales).astype(np.float32))


def _fit_regularisation_path(
    features: FeatureMatrix, targets: np.ndarray, class_count: int, inverse_penalties: Sequence[float]
) -> _RegularisationPath:
    """Fit a regression for each penalty.

    The optimal weights lie in the span of the examples, which has far fewer dimensions than the features. The
    regression is therefore fitted to the leading principal components of at most MAX_LANDMARKS examples.
    """
    from sklearn.linear_model import LogisticRegression  # takes a second to import; inference does not need it

    scaler = _fit_scaler(features)
    landmarks = scaler.standardise(features.sample_rows(MAX_LANDMARKS))
    gram = landmarks @ landmarks.T
    eigenvalues, eigenvectors = np.linalg.eigh(gram)
    kept_indices = np.flatnonzero(eigenvalues > 1e-5 * eigenvalues[-1])[::-1][: MAX_COORDINATE_COUNT // len(features)]
    basis = eigenvectors[:, kept_indices] / np.sqrt(eigenvalues[kept_indices])
    if len(landmarks) == len(features):
        coordinates = gram @ basis
    else:
        directions = landmarks.T @ basis
        coordinates = features.transform_rows(lambda rows: scaler.standardise(rows) @ directions)

    present_classes = np.unique(targets)
    weights = np.zeros((len(inverse_penalties), landmarks.shape[1], class_count), np.float32)
    biases = np.full((len(inverse_penalties), class_count), ABSENT_CLASS_LOGIT, np.float32)
    biases[:, present_classes] = 0
    if len(present_classes) > 1 and len(kept_indices):
        regression = LogisticRegression(max_iter=500, tol=1e-3, warm_start=True)
        for index, inverse_penalty in enumerate(inverse_penalties):
            regression.set_params(alpha=1 / inverse_penalty).fit(coordinates, targets)
            fitted_classes = present_classes[-len(regression.coef_) :]  # of two classes, only the second has weights
            weights[index][:, fitted_classes] = landmarks.T @ (basis @ regression.coef_.T)
            biases[index, fitted_classes] = regression.intercept_
    component_count = min(MAX_COMPONENTS, max(1, len(features) // 4))
    return _RegularisationPath(scaler, weights, biases, basis[:, :component_count].T @ landmarks)


def _fit_residual_threshold(residuals: np.ndarray) -> np.ndarray:
    threshold = np.quantile(residuals, [IN_DISTRIBUTION_FRACTION], method="higher")
    if len(residuals) < 1 / (1 - IN_DISTRIBUTION_FRACTION):  # so small a sample's maximum underestimates the quantile
        threshold = np.maximum(threshold, residuals.mean() + 3 * residuals.std())
    return threshold + 1e-9
