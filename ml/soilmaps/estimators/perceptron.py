import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from ml.soilmaps.data.dataset import PointDataset
from ml.soilmaps.estimators.base import Predictions

QUANTILE_LEVELS = np.linspace(0, 1, 33)
MAX_TRAINING_EXAMPLES = 3_000_000  # summed over all epochs
PREDICTION_BATCH_SIZE = 16_384
ABSENT_CLASS_LOGIT = -100


@dataclass(frozen=True)
class Perceptron:
    """A network with one hidden layer. Numbers are quantile-transformed, as catchments and distances are skewed."""

    quantiles: np.ndarray  # (QUANTILE_LEVELS, covariates)
    category_counts: list[int]  # by feature; 0 for a numeric one
    weights: list[np.ndarray]  # of the hidden and the output layer
    biases: list[np.ndarray]
    has_classes: bool

    @classmethod
    def fit(cls, dataset: PointDataset) -> Self:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.neural_network import MLPClassifier, MLPRegressor

        has_classes = bool(dataset.classes)
        quantiles = np.quantile(dataset.features, QUANTILE_LEVELS, axis=0)
        category_counts = [len(covariate.categories) for covariate in dataset.covariates]
        target_mean = dataset.targets.mean()
        target_scale = dataset.targets.std() or 1
        targets = dataset.targets if has_classes else (dataset.targets - target_mean) / target_scale
        network_class = MLPClassifier if has_classes else MLPRegressor
        network = network_class(
            hidden_layer_sizes=64,
            alpha=(100 if has_classes else 1000) / len(dataset),
            batch_size=min(200, len(dataset)),
            learning_rate_init=0.005,
            max_iter=int(np.clip(MAX_TRAINING_EXAMPLES / len(dataset), 3, 80)),
            random_state=0,
        )
        with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            network.fit(_encode_features(dataset.features, quantiles, category_counts), targets, dataset.weights)

        hidden_weights, output_weights = network.coefs_
        hidden_bias, output_bias = network.intercepts_
        if has_classes:
            output_weights, output_bias = _expand_output_layer(
                output_weights, output_bias, network.classes_, len(dataset.classes)
            )
        else:
            output_weights = output_weights * target_scale
            output_bias = output_bias * target_scale + target_mean
        return cls(
            quantiles, category_counts, [hidden_weights, output_weights], [hidden_bias, output_bias], has_classes
        )

    def predict(self, features: np.ndarray) -> Predictions:
        batches = np.split(features, range(PREDICTION_BATCH_SIZE, len(features), PREDICTION_BATCH_SIZE))
        outputs = np.concatenate([self._compute_outputs(batch) for batch in batches])
        if self.has_classes:
            return Predictions.from_probabilities(softmax(outputs, axis=1))
        return Predictions(outputs[:, 0], np.zeros(len(features)))

    def _compute_outputs(self, features: np.ndarray) -> np.ndarray:
        inputs = _encode_features(features, self.quantiles, self.category_counts)
        hidden = np.maximum(inputs @ self.weights[0] + self.biases[0], 0)
        return hidden @ self.weights[1] + self.biases[1]


def _encode_features(features: np.ndarray, quantiles: np.ndarray, category_counts: list[int]) -> np.ndarray:
    """One-hot encode the categorical features, and map the quantiles of the numeric ones to the range -2 to 2."""
    columns = []
    for values, feature_quantiles, category_count in zip(features.T, quantiles.T, category_counts, strict=True):
        if category_count:
            columns.append(values[:, None] == np.arange(category_count))
        else:
            columns.append(np.interp(values, feature_quantiles, 4 * QUANTILE_LEVELS - 2)[:, None])
    return np.concatenate(columns, axis=1, dtype=np.float32)


def _expand_output_layer(
    weights: np.ndarray, bias: np.ndarray, trained_labels: np.ndarray, class_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return an output layer with a logit for each of `class_count` classes, including those absent in training."""
    expanded_weights = np.zeros((len(weights), class_count), np.float32)
    expanded_bias = np.full(class_count, ABSENT_CLASS_LOGIT, np.float32)
    expanded_bias[trained_labels] = 0
    output_labels = trained_labels[-weights.shape[1] :]  # a binary classifier has a logit only for the second class
    expanded_weights[:, output_labels] = weights
    expanded_bias[output_labels] = bias
    return expanded_weights, expanded_bias
