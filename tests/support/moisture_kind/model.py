"""The toy kind's encoder and nearest-centroid model, which implement `ml.contract`."""

import json

import numpy as np

from ml.contract import NotEnoughDataError, read_model_card
from ml.evaluation.classification import evaluate_classifier
from tests.support.moisture_kind import parse_reading

FORMAT = 1


class MoistureEncoder:
    name = "moisture-1"

    def __init__(self, cache, weights=None, threads=1):
        pass

    def prepare(self):
        pass

    def encode(self, observations):
        return [{"embedding": np.array([parse_reading(files[0])])} for files in observations]

    def propose_prediction(self, features):
        return None

    def compute_compact_features(self, features):
        return features

    def find_near_duplicates(self, compact_features):
        return []


class MoistureModel:
    encoder = MoistureEncoder.name

    def __init__(self, classes, centroids, frequencies):
        self.classes = classes
        self.centroids = np.array(centroids)
        self.frequencies = np.array(frequencies)

    @classmethod
    def fit(cls, examples, training=None):
        """Fit on all examples, and cross-validate by leaving out one group at a time."""
        classes = sorted({example.label["label"] for example in examples})
        if len(classes) < 2:
            raise NotEnoughDataError(f"examples: expected at least 2 classes, got {len(classes)}")
        probabilities = []
        for example in examples:
            fold_model = cls._fit_centroids([other for other in examples if other.group != example.group], classes)
            probabilities.append(fold_model._compute_probabilities(example.features))
        model = cls._fit_centroids(examples, classes)
        return model, model._evaluate(probabilities, examples)

    def predict(self, features, vocabulary):
        not_learned = [code for code in vocabulary if code not in self.classes]
        predictions = []
        for probabilities in map(self._compute_probabilities, features):
            ranking = np.argsort(-probabilities)
            top = [{"label": self.classes[index], "probability": float(probabilities[index])} for index in ranking]
            predictions.append(
                {"top": top, "confidence": top[0]["probability"], "flags": [], "not_learned": not_learned}
            )
        return predictions

    def score(self, examples):
        return self._evaluate([self._compute_probabilities(example.features) for example in examples], examples)

    def save(self):
        parameters = [self.classes, self.centroids.tolist(), self.frequencies.tolist()]
        card = {"format": FORMAT, "encoder": self.encoder, "parameters": parameters}
        return {"model.json": json.dumps(card).encode()}

    @classmethod
    def load(cls, files):
        return cls(*read_model_card(files, FORMAT, cls.encoder)["parameters"])

    @classmethod
    def _fit_centroids(cls, examples, classes):
        readings = np.array([example.features["embedding"][0] for example in examples])
        labels = np.array([example.label["label"] for example in examples])
        centroids = [readings[labels == code].mean() for code in classes]
        frequencies = [np.mean(labels == code) for code in classes]
        return cls(classes, centroids, frequencies)

    def _compute_probabilities(self, features):
        similarities = 1 / (1 + np.square(features["embedding"] - self.centroids))
        return similarities / similarities.sum()

    def _evaluate(self, probabilities, examples):
        labels = [example.label["label"] for example in examples]
        groups = np.array([example.group for example in examples])
        return evaluate_classifier(np.array(probabilities), self.frequencies, self.classes, labels, groups)
