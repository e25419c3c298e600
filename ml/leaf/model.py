"""A campaign's leaf model: from features to the three most probable classes."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ml.contract import Evaluation, Example, Features, TrainingConfig, read_model_card
from ml.flags import LEAF_REJECTION_LABELS
from ml.leaf.classification import FLAGS, Classification, Parameters, classify
from ml.leaf.encoder import LeafEncoder
from ml.leaf.feature_matrix import FeatureMatrix, iter_chunks
from ml.leaf.fine_tuned import FineTunedNetwork
from ml.leaf.head import Head
from ml.leaf.influences import compute_influences
from ml.leaf.large_backbones import LargeBackbone, build_feature_matrix
from ml.leaf.rejection import (
    RejectionClassifier,
    combine_probabilities,
    compute_rejection_parameters,
    get_rejection_columns,
)
from ml.leaf.saliency import encode_saliency_map
from ml.types.labels import LeafLabel
from ml.types.metrics import ClassificationMetrics
from ml.types.predictions import LeafPrediction

FORMAT = 4  # format 3 is the same without `backbone_count`, and format 2 also without `rejection`
TOP_CLASS_COUNT = 3

# The key in model.json, by field name.
STORED_FIELD_NAMES = {
    "classes": "classes",
    "frequencies": "shares",
    "encoder": "encoder",
    "set_threshold": "likely_from",
    "min_quality": "least_quality",
    "blend_weights": "blend",
}

type LeafExamples = Sequence[Example[LeafLabel]]


@dataclass(frozen=True)
class LeafModel:
    classes: list[str]
    frequencies: list[float]  # of each class among the training examples
    head: Head
    encoder: str = LeafEncoder.name
    set_threshold: float | None = None  # the minimum probability of a class in the 90% prediction set
    min_quality: Sequence[float] = (0, 0)  # brightness and sharpness
    network: FineTunedNetwork | None = None
    blend_weights: Sequence[float] = (1, 0)  # of the head's and the network's log probabilities
    rejection: RejectionClassifier | None = None
    backbones: Sequence[LargeBackbone] = ()  # their features follow the encoder's

    @classmethod
    def fit(
        cls, examples: LeafExamples, config: TrainingConfig = TrainingConfig()
    ) -> tuple[Self, Evaluation[ClassificationMetrics]]:
        from ml.leaf.training import train_model  # imports this module

        return train_model(cls, examples, config)

    @property
    def runs_on_phone(self) -> bool:
        return not self.backbones and (not self.network or self.network.runs_on_phone)

    @cached_property
    def parameters(self) -> Parameters:
        head = self.head
        rejection_weights, rejection_bias = compute_rejection_parameters(self.rejection, head)
        parameters = Parameters(
            mean=head.mean,
            scale=head.scale,
            weights=head.weights,
            bias=head.bias,
            components=head.components,
            residual_threshold=head.residual_threshold,
            rejection_weights=rejection_weights,
            rejection_bias=rejection_bias,
            min_quality=self.min_quality,
            blend_weights=self.blend_weights,
        )
        return Parameters(*(np.ascontiguousarray(array, np.float32) for array in parameters))

    def predict(self, features: Sequence[Features], vocabulary: Sequence[str]) -> list[LeafPrediction]:
        """`top` names vocabulary classes only. Their probabilities exclude that of the rejection classes."""
        if not features:
            return []
        not_learned = [label for label in vocabulary if label not in self.classes]
        result, spatial_logits = self.classify(features, build_feature_matrix(features, self.backbones))
        predictions = []
        for index, conditional in enumerate(result.conditional_probabilities):
            ranking = np.argsort(-conditional)
            probabilities = result.probabilities[index].tolist()
            ranked = [(self.classes[column], round(probabilities[column], 4)) for column in ranking]
            ranked += [(label, 0.0) for label in not_learned]
            prediction: LeafPrediction = {
                "top": [
                    {"label": label, "probability": probability} for label, probability in ranked[:TOP_CLASS_COUNT]
                ],
                "confidence": ranked[0][1],
                "flags": [flag for flag, is_raised in zip(FLAGS, result.flags[index], strict=True) if is_raised],
                "not_learned": not_learned,
                "box": features[index]["box"].tolist(),
            }
            if self.set_threshold is not None:
                set_size = max(1, (conditional >= self.set_threshold).sum())
                prediction["likely"] = [self.classes[column] for column in ranking[:set_size]]
            if influences := self._compute_influences(features[index], conditional, spatial_logits[index]):
                prediction["heat"] = encode_saliency_map(influences)
            predictions.append(prediction)
        return predictions

    def score(self, examples: LeafExamples) -> Evaluation[ClassificationMetrics]:
        features = [example.features for example in examples]
        result, _ = self.classify(features, build_feature_matrix(features, self.backbones))
        rejection_probabilities = result.rejection_probabilities[:, get_rejection_columns(self.rejection)]
        return self.evaluate_probabilities(result.conditional_probabilities, rejection_probabilities, examples)

    def classify(
        self, features: Sequence[Features], matrix: FeatureMatrix
    ) -> tuple[Classification, Sequence[np.ndarray | None]]:
        """Run the graph's last stage on `matrix`, which is built from `features`. Also return the spatial logits."""
        network_logits = np.zeros((len(features), 1), np.float32)
        spatial_logits: Sequence[np.ndarray | None] = [None] * len(features)
        if self.network:
            network_logits, spatial_logits = self.network.predict(features)
        quality = np.array([observation["quality"] for observation in features])
        results = [
            classify(np, matrix.read_rows(chunk), quality[chunk], network_logits[chunk], self.parameters)
            for chunk in iter_chunks(len(matrix))
        ]
        return Classification(*map(np.concatenate, zip(*results, strict=True))), spatial_logits

    def save(self) -> dict[str, bytes]:
        card: dict[str, object] = {"format": FORMAT}
        card |= {key: getattr(self, field) for field, key in STORED_FIELD_NAMES.items()}
        files = {"head.safetensors": self.head.serialize()}
        if self.network:
            card["network"] = {"size_px": self.network.size_px, "seen": self.network.train_fingerprints.tolist()}
            files["network.onnx"] = self.network.onnx
        if self.rejection:
            card["rejection"] = {"classes": self.rejection.classes, "frequencies": self.rejection.frequencies}
            files["rejection.safetensors"] = self.rejection.head.serialize()
        if self.backbones:
            card["backbone_count"] = len(self.backbones)
            files |= {f"backbone-{index}.onnx": backbone.onnx for index, backbone in enumerate(self.backbones)}
        return files | {"model.json": json.dumps(card).encode()}

    @classmethod
    def load(cls, files: Mapping[str, bytes]) -> Self:
        card = read_model_card(files, FORMAT, LeafEncoder.name)
        fields = {field: card[key] for field, key in STORED_FIELD_NAMES.items() if key in card}
        if network := card.get("network"):
            fields["network"] = FineTunedNetwork(
                files["network.onnx"], tuple(network["size_px"]), card["classes"], np.array(network["seen"])
            )
        if rejection := card.get("rejection"):
            rejection_head = Head.deserialize(files["rejection.safetensors"])
            fields["rejection"] = RejectionClassifier(rejection["classes"], rejection["frequencies"], rejection_head)
        backbone_indices = range(card.get("backbone_count", 0))
        fields["backbones"] = [LargeBackbone(files[f"backbone-{index}.onnx"]) for index in backbone_indices]
        return cls(head=Head.deserialize(files["head.safetensors"]), **fields)

    def _compute_influences(
        self, features: Features, probabilities: np.ndarray, spatial_logits: np.ndarray | None
    ) -> list[np.ndarray]:
        """Return maps of the evidence for the top class against the others, which are weighted by probability."""
        is_top = np.arange(len(probabilities)) == probabilities.argmax()
        contrast = np.where(is_top, 1, -probabilities / (probabilities[~is_top].sum() + 1e-9)).astype(np.float32)
        head_weight, network_weight = self.blend_weights
        influences = [] if spatial_logits is None else [network_weight * spatial_logits @ contrast]
        if head_weight:
            influences += compute_influences(features, head_weight * self.head.scale * (self.head.weights @ contrast))
        return influences

    def evaluate_probabilities(
        self, class_probabilities: np.ndarray, rejection_probabilities: np.ndarray, examples: LeafExamples
    ) -> Evaluation[ClassificationMetrics]:
        from ml.evaluation import classification  # imports scipy.stats, which inference does not need

        labels = np.array([example.label["label"] for example in examples])
        groups = np.array([example.group for example in examples])
        frequencies = np.array(self.frequencies)
        rejection_frequencies = np.array(self.rejection.frequencies if self.rejection else [1])
        evaluation = classification.evaluate_classifier(
            combine_probabilities(class_probabilities, rejection_probabilities),
            combine_probabilities(frequencies, rejection_frequencies),
            self.classes + self.rejection.classes if self.rejection else self.classes,
            labels.tolist(),
            groups,
        )
        is_accepted = ~np.isin(labels, LEAF_REJECTION_LABELS)
        if self.set_threshold is not None and is_accepted.any():
            evaluation.metrics["overall"]["in_90%_set"] = classification.evaluate_prediction_sets(
                class_probabilities[is_accepted],
                frequencies,
                self.classes,
                labels[is_accepted].tolist(),
                groups[is_accepted],
                self.set_threshold,
            )
        # A model must beat the most frequent vocabulary class, so on rejected photos the baseline gets its losses.
        baseline_losses = np.where(is_accepted, labels != self.classes[frequencies.argmax()], evaluation.losses)
        return replace(evaluation, baseline_losses=baseline_losses)
