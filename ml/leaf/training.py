"""Training a leaf model: its head, its optional networks, and the rejection classifier."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import log_softmax, softmax
from threadpoolctl import threadpool_limits

from ml.contract import Evaluation, Features, NotEnoughDataError, TrainingConfig, ignore_progress
from ml.evaluation.calibration import fit_temperature
from ml.evaluation.conformal import COVERAGE, compute_conformal_quantile
from ml.evaluation.folds import assign_folds
from ml.flags import LEAF_REJECTION_LABELS
from ml.leaf.classification import DEFAULT_MIN_QUALITY
from ml.leaf.feature_matrix import FeatureMatrix
from ml.leaf.fine_tuned import FineTunedNetwork, compute_fingerprints
from ml.leaf.head import FOLD_COUNT, fit_head, merge_similar_groups
from ml.leaf.large_backbones import LargeBackbone, build_feature_matrix
from ml.leaf.model import LeafExamples, LeafModel
from ml.leaf.rejection import RejectionClassifier
from ml.types.metrics import ClassificationMetrics

MIN_GROUPS_PER_CLASS = 2  # the fewest that can be cross-validated
NETWORK_WEIGHTS = (0, 0.25, 0.5, 0.75, 1)  # the candidates for the fine-tuned network's weight in the blend
MAX_BLEND_EXAMPLE_COUNT = 2500  # the network predicts each of them at every refit


@dataclass(frozen=True)
class _TrainingSet:
    features: Sequence[Features]
    matrix: FeatureMatrix
    labels: np.ndarray
    groups: np.ndarray

    def select_examples(self, indices: np.ndarray) -> Self:
        features = [self.features[index] for index in indices.tolist()]
        return type(self)(features, self.matrix.select_rows(indices), self.labels[indices], self.groups[indices])


class _ValidatedModel[ModelT: LeafModel](NamedTuple):
    model: ModelT
    indices: np.ndarray  # of the examples that it predicted without having trained on them
    logits: np.ndarray  # (indices, classes), calibrated


def train_model[ModelT: LeafModel](
    model_class: type[ModelT], examples: LeafExamples, config: TrainingConfig
) -> tuple[ModelT, Evaluation[ClassificationMetrics]]:
    classes, rejection_classes = _find_learnable_classes(examples)
    features = [example.features for example in examples]
    backbones = LargeBackbone.export_all(config) if config.recipe == "large" else []
    training_set = _TrainingSet(
        features,
        build_feature_matrix(features, backbones, config.progress),
        np.array([example.label["label"] for example in examples]),
        np.array([example.group for example in examples]),
    )
    is_learned = np.isin(training_set.labels, classes)
    learned_indices = np.flatnonzero(is_learned)
    model, validation_indices, logits = _fit_classes(
        model_class, training_set.select_examples(learned_indices), classes, config
    )
    indices = learned_indices[validation_indices]
    probabilities = softmax(logits, axis=1)

    # The head has not trained on the other examples. They are sampled at the rate at which its own are validated.
    other_indices = np.flatnonzero(~is_learned)[:: round(len(learned_indices) / len(indices))]
    if len(other_indices):
        others = training_set.select_examples(other_indices)
        result, _ = model.classify(others.features, others.matrix)
        indices = np.concatenate([indices, other_indices])
        probabilities = np.concatenate([probabilities, result.conditional_probabilities])

    rejection, rejection_probabilities = None, np.ones((len(examples), 1))
    if rejection_classes:
        with _limit_blas_threads():
            rejection, rejection_probabilities = RejectionClassifier.fit(
                training_set.matrix, training_set.labels.tolist(), training_set.groups, rejection_classes
            )
    model = replace(model, rejection=rejection, backbones=backbones)

    is_validated = ~np.isnan(rejection_probabilities[indices, 0])
    indices = indices[is_validated]
    evaluation = model.evaluate_probabilities(
        probabilities[is_validated], rejection_probabilities[indices], [examples[index] for index in indices.tolist()]
    )
    return model, replace(evaluation, indices=indices)


def _fit_classes[ModelT: LeafModel](
    model_class: type[ModelT], training_set: _TrainingSet, classes: list[str], config: TrainingConfig
) -> _ValidatedModel[ModelT]:
    """Fit a model to a training set whose labels are all among the sorted `classes`."""
    features = training_set.features
    targets = np.searchsorted(classes, training_set.labels)
    progress = config.progress if config.recipe == "quick" else ignore_progress
    with _limit_blas_threads():
        groups = merge_similar_groups(training_set.matrix, targets, training_set.groups)
        head, indices, logits = fit_head(training_set.matrix, targets, groups, progress)
    # A photo that experts could label has sufficient quality, however dark or blurred.
    lowest_quality = 0.9 * np.quantile([example["quality"][:2] for example in features], 0.02, axis=0)
    frequencies = np.bincount(targets) / len(targets)
    min_quality = np.minimum(lowest_quality, DEFAULT_MIN_QUALITY)
    validated = _ValidatedModel(
        model_class(classes, frequencies.tolist(), head, min_quality=min_quality.tolist()), indices, logits
    )
    if network := _obtain_network(features, targets, groups, classes, config):
        validated = _blend_network(validated, network, features, targets, groups, config)

    probabilities = softmax(validated.logits, axis=1)
    target_probabilities = probabilities[np.arange(len(probabilities)), targets[validated.indices]]
    threshold = compute_conformal_quantile(target_probabilities, 1 - COVERAGE, bound=0.0)
    return validated._replace(model=replace(validated.model, set_threshold=threshold))


def _obtain_network(
    features: Sequence[Features], targets: np.ndarray, groups: np.ndarray, classes: list[str], config: TrainingConfig
) -> FineTunedNetwork | None:
    """Train a network on all folds but the first. The quick recipe reuses the current one, if a phone can run it."""
    if config.recipe == "large":
        return None
    if config.recipe == "quick":
        current_model = config.load_current_model()
        network = current_model.network if isinstance(current_model, LeafModel) else None
        return network if network and network.classes == classes and network.runs_on_phone else None
    train_indices = np.flatnonzero(assign_folds(groups, FOLD_COUNT) != 0)
    train_features = [features[index] for index in train_indices.tolist()]
    return FineTunedNetwork.fit(train_features, targets[train_indices], classes, config)


def _blend_network[ModelT: LeafModel](
    head_only: _ValidatedModel[ModelT],
    network: FineTunedNetwork,
    features: Sequence[Features],
    targets: np.ndarray,
    groups: np.ndarray,
    config: TrainingConfig,
) -> _ValidatedModel[ModelT]:
    """Blend in `network` with the weight that is best on the groups that it has not trained on."""
    train_groups = groups[np.isin(compute_fingerprints(features), network.train_fingerprints)]
    rows = np.flatnonzero(~np.isin(groups[head_only.indices], train_groups))
    if not len(rows):
        return head_only
    rows = rows[:: math.ceil(len(rows) / MAX_BLEND_EXAMPLE_COUNT)]
    indices = head_only.indices[rows]

    head_scores = log_softmax(head_only.logits[rows], axis=1)
    network_scores, _ = network.predict([features[index] for index in indices.tolist()])
    fits = {}
    for weight in [1] if config.recipe == "paper" else NETWORK_WEIGHTS:
        scores = (1 - weight) * head_scores + weight * network_scores
        fits[weight] = fit_temperature(scores, targets[indices], smooth_labels=True)
    best_weight = min(fits, key=fits.__getitem__)
    if not best_weight:
        return head_only
    head_weight = (1 - best_weight) / fits[best_weight].temperature
    network_weight = best_weight / fits[best_weight].temperature
    model = replace(head_only.model, network=network, blend_weights=[head_weight, network_weight])
    return _ValidatedModel(model, indices, head_weight * head_scores + network_weight * network_scores)


def _find_learnable_classes(examples: LeafExamples) -> tuple[list[str], list[str]]:
    """Return the vocabulary classes and the rejection labels that have at least MIN_GROUPS_PER_CLASS groups."""
    group_counts = Counter(label for label, _ in {(example.label["label"], example.group) for example in examples})
    learnable = sorted(label for label, count in group_counts.items() if count >= MIN_GROUPS_PER_CLASS)
    classes = [label for label in learnable if label not in LEAF_REJECTION_LABELS]
    if len(classes) < 2:
        counts = {label: count for label, count in group_counts.most_common() if label not in LEAF_REJECTION_LABELS}
        raise NotEnoughDataError(
            f"A model needs two classes with {MIN_GROUPS_PER_CLASS} unrelated training photos each (copies, and "
            f"photos of one place, count once). So far: {counts or 'none'}."
        )
    return classes, [label for label in learnable if label in LEAF_REJECTION_LABELS]


def _limit_blas_threads() -> threadpool_limits:
    """NumPy and SciPy each load a BLAS, and their thread pools contend: one thread is several times faster."""
    return threadpool_limits(1)
