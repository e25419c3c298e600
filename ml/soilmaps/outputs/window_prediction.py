"""Predicting the output bands of a raster window, in this process or, after serialization, on another machine."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import safetensors.numpy
from rasterio.windows import Window

from ml.serialization import StoredClass, deserialize, serialize
from ml.soilmaps.data.dataset import PointDataset
from ml.soilmaps.estimators.bayes_net import BayesNet
from ml.soilmaps.estimators.calibration import Calibration
from ml.soilmaps.estimators.decision_list import Condition, DecisionList, Rule
from ml.soilmaps.estimators.forest import Forest
from ml.soilmaps.estimators.models import Model
from ml.soilmaps.estimators.perceptron import Perceptron
from ml.soilmaps.estimators.trees import Node

PREDICTION_BATCH_SIZE = 65_536
DOCUMENT_KEY = "outline"  # the tensor that holds the JSON document

type WindowArrays = Iterable[tuple[Window, np.ndarray]]


@dataclass(frozen=True)
class WindowPredictor:
    model: Model
    calibration: Calibration
    has_classes: bool
    training_ranges: list[Condition]  # of the features that the model uses

    @classmethod
    def from_model(cls, model: Model, calibration: Calibration, training_set: PointDataset) -> Self:
        training_set = training_set.select_covariates(model.covariate_names)
        training_ranges = []
        for feature in model.get_used_features():
            values = training_set.features[:, feature]
            is_categorical = training_set.covariates[feature].is_categorical
            categories = np.unique(values).astype(int).tolist() if is_categorical else None
            high = float(np.nextafter(values.max(), np.inf))
            training_ranges.append(Condition(feature, float(values.min()), high, categories))
        return cls(model, calibration, bool(training_set.classes), training_ranges)

    def predict_bands(self, features: np.ndarray) -> np.ndarray:
        """Return float32 (bands, cells) for `features` (cells, covariates). A cell with a NaN feature is NaN.

        The bands are the class code from 1 and its probability, or the value and the bounds of its interval. A last
        band counts the covariates that are outside their training range.
        """
        bands = np.full((3 if self.has_classes else 4, len(features)), np.nan, np.float32)
        valid_cells = np.flatnonzero(~np.isnan(features).any(axis=1))
        for start in range(0, len(valid_cells), PREDICTION_BATCH_SIZE):
            cells = valid_cells[start : start + PREDICTION_BATCH_SIZE]
            batch = features[cells]
            predictions = self.model.predict(batch)
            if self.has_classes:
                bands[0, cells] = predictions.values + 1
                bands[1, cells] = self.calibration.compute_probabilities(predictions).round(2)
            else:
                bands[:3, cells] = self.calibration.compute_intervals(predictions)
            bands[-1, cells] = sum(
                ~condition.match_values(batch[:, condition.feature]) for condition in self.training_ranges
            )
        return bands

    def to_bytes(self) -> bytes:
        """Return a safetensors file, from which `from_bytes` builds a predictor with identical results."""
        document, arrays = serialize(self, _STORED_CLASSES)
        arrays[DOCUMENT_KEY] = np.frombuffer(json.dumps(document).encode(), np.uint8)
        return safetensors.numpy.save(arrays)

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        arrays = safetensors.numpy.load(content)
        return deserialize(json.loads(arrays[DOCUMENT_KEY].tobytes()), arrays, _STORED_CLASSES)


_STORED_CLASSES = (
    StoredClass(
        WindowPredictor,
        "Mapper",
        model="model",
        calibration="calibration",
        has_classes="has_classes",
        training_ranges="known",
    ),
    StoredClass(Model, "Model", estimator="predictor", covariate_names="names", bin_edges="edges", tree="tree"),
    StoredClass(
        Calibration,
        "Calibration",
        slope="slope",
        intercept="shift",
        scale_offset="floor",
        lower_quantile="low",
        upper_quantile="high",
        min_value="least",
    ),
    StoredClass(
        BayesNet, "BayesNet", bin_edges="edges", parents="parents", log_likelihoods="tables", log_prior="prior"
    ),
    StoredClass(
        Forest,
        "Forest",
        category_ranks="ranks",
        roots="roots",
        nodes="nodes",
        outputs="outputs",
        class_count="class_count",
    ),
    StoredClass(
        Perceptron,
        "Perceptron",
        quantiles="quantiles",
        category_counts="category_counts",
        weights="weights",
        biases="biases",
        has_classes="has_classes",
    ),
    StoredClass(DecisionList, "Rules", rules="rules", counts="counts"),
    StoredClass(Rule, "Rule", label="label", conditions="conditions", line_number="line"),
    StoredClass(Condition, "Condition", feature="feature", low="low", high="high", categories="allowed"),
    StoredClass(
        Node,
        "Node",
        label="label",
        counts="counts",
        feature="feature",
        threshold="threshold",
        categories="categories",
        children="children",
    ),
)
