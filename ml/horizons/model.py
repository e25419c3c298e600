"""A campaign's profile model: a segmentation network, and the priors that decode its logits into horizons."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import log_softmax

from ml.contract import (
    MIN_CONFIDENT_PROBABILITY,
    Evaluation,
    Example,
    Features,
    NotEnoughDataError,
    TrainingConfig,
    read_model_card,
)
from ml.horizons.decoding import Run, decode_runs, find_boundary, find_inner_boundaries
from ml.horizons.description import build_prediction
from ml.horizons.encoder import ProfileEncoder
from ml.horizons.layout import BACKGROUND, GRID_SIZE, HorizonLayout, resize_array
from ml.horizons.priors import Priors
from ml.horizons.scene import CELL_COUNT, remove_small_components
from ml.networks.runtime import Network, load_onnx
from ml.types.labels import ProfileLabel
from ml.types.metrics import ProfileMetrics
from ml.types.predictions import ProfilePrediction

FORMAT_VERSION = 1
MIN_GROUP_COUNT = 6
MIN_GROUPS_PER_CLASS = 2
ROW_CORRELATION_LENGTH = 4  # this many rows count as one independent observation against the transition costs


@dataclass(frozen=True)
class ProfileModel:
    """Implements `ml.contract.Model`."""

    classes: list[str]
    recipe: str
    onnx_content: bytes
    priors: Priors

    @property
    def encoder(self) -> str:
        return ProfileEncoder.name

    @classmethod
    def fit(
        cls, examples: Sequence[Example[ProfileLabel]], config: TrainingConfig = TrainingConfig()
    ) -> tuple[Self, Evaluation[ProfileMetrics]]:
        labels = [HorizonLayout.from_json(example.label) for example in examples]
        groups = np.array([example.group for example in examples])
        classes = _select_classes(labels, groups)

        from ml.horizons.training import train_network  # imports PyTorch, which inference does not need

        pixels = np.stack([example.features["pixels"] for example in examples])
        targets = np.stack([label.to_class_map(classes) for label in labels])
        embeddings = np.stack([example.features["gist"] for example in examples])
        network, validation_logits = train_network(pixels, targets, groups, len(classes), config)
        priors = Priors.fit(classes, labels, targets, embeddings, validation_logits)
        model = cls(classes, config.recipe, network.to_onnx(), priors)

        validation_indices = list(validation_logits)
        layouts = [model.decode_logits(logits)[0] for logits in validation_logits.values()]
        evaluation = model._evaluate_layouts(layouts, [examples[index] for index in validation_indices])
        return model, replace(evaluation, indices=np.array(validation_indices))

    def predict(self, features: Sequence[Features], vocabulary: Sequence[str]) -> list[ProfilePrediction]:
        not_learned = [label for label in vocabulary if label not in self.classes]
        predictions = []
        for photo_features in features:
            layout, probabilities = self.decode_logits(self.compute_logits(photo_features))
            flags = []
            if min(probabilities) < MIN_CONFIDENT_PROBABILITY:
                flags.append("not_sure")
            if self.priors.is_out_of_distribution(photo_features["gist"]):
                flags.append("unfamiliar")
            prediction = build_prediction(layout, probabilities, photo_features, flags)
            prediction["not_learned"] = not_learned
            predictions.append(prediction)
        return predictions

    def score(self, examples: Sequence[Example[ProfileLabel]]) -> Evaluation[ProfileMetrics]:
        layouts = [self.decode_logits(self.compute_logits(example.features))[0] for example in examples]
        return self._evaluate_layouts(layouts, examples)

    def compute_logits(self, features: Features) -> np.ndarray:
        """Return `(1 + classes, rows, columns)`, the background first."""
        return self._network(features["pixels"][None])[0][0]

    def decode_logits(self, logits: np.ndarray) -> tuple[HorizonLayout, list[float]]:
        """Return contiguous, ordered horizons for a result of `compute_logits`, and each horizon's probability."""
        logits = np.stack([resize_array(plane, (CELL_COUNT, GRID_SIZE)) for plane in logits]) / self.priors.temperature
        soil_probabilities = 1 - np.exp(log_softmax(logits, axis=0)[BACKGROUND])
        class_log_probabilities = log_softmax(logits[1:], axis=0)
        scores = class_log_probabilities.clip(-6) * soil_probabilities

        row_soil_fractions = soil_probabilities.mean(axis=1)
        soil_rows = np.flatnonzero(row_soil_fractions >= row_soil_fractions.max() / 2)
        top = soil_rows[0]
        bottom = soil_rows[-1] + 1
        row_scores = scores.mean(axis=2).T[top:bottom] / ROW_CORRELATION_LENGTH
        runs = [
            Run(run.class_index, top + run.start, top + run.stop)
            for run in decode_runs(row_scores, self.priors.transition_costs)
        ]

        surface, floor = _find_outer_boundaries(soil_probabilities, top, bottom)
        boundaries = np.array([surface, *find_inner_boundaries(scores, runs, step_cost=1), floor])
        boundaries = gaussian_filter1d(boundaries, 1, axis=1, mode="nearest")
        layout = HorizonLayout.from_boundaries(
            labels=[self.classes[run.class_index] for run in runs],
            boundaries=resize_array(boundaries, (GRID_SIZE, len(boundaries))),
            is_occluded=remove_small_components(resize_array(soil_probabilities) < 0.5),
        )
        class_probabilities = np.exp(class_log_probabilities) * soil_probabilities
        horizon_probabilities = [
            float(class_probabilities[class_index, start:stop].sum() / (soil_probabilities[start:stop].sum() + 1e-6))
            for class_index, start, stop in runs
        ]
        return layout, horizon_probabilities

    def build_baseline_layout(self) -> HorizonLayout:
        """Return the trivial prediction, in which each row has its most frequent class in training."""
        row_scores = np.eye(len(self.classes) + 1)[self.priors.row_modes]
        runs = [run for run in decode_runs(row_scores, transition_costs=2) if run.class_index != BACKGROUND]
        floor_row = runs[-1].stop if runs else GRID_SIZE
        boundary_rows = [*(run.start for run in runs), floor_row]
        labels = [self.classes[run.class_index - 1] for run in runs]
        return HorizonLayout.from_boundaries(labels, np.tile(boundary_rows, (GRID_SIZE, 1)).T)

    def save(self) -> dict[str, bytes]:
        card = {"format": FORMAT_VERSION, "encoder": self.encoder, "classes": self.classes, "recipe": self.recipe}
        return {
            "model.json": json.dumps(card, indent=2).encode(),
            "network.onnx": self.onnx_content,
            "priors.safetensors": self.priors.to_bytes(),
        }

    @classmethod
    def load(cls, files: Mapping[str, bytes]) -> Self:
        card = read_model_card(files, FORMAT_VERSION, ProfileEncoder.name)
        priors = Priors.from_bytes(files["priors.safetensors"])
        return cls(card["classes"], card["recipe"], files["network.onnx"], priors)

    @cached_property
    def _network(self) -> Network:
        return load_onnx(self.onnx_content)

    def _evaluate_layouts(
        self, predictions: Sequence[HorizonLayout], examples: Sequence[Example[ProfileLabel]]
    ) -> Evaluation[ProfileMetrics]:
        from ml.horizons.metrics import evaluate_layouts  # imports scipy.stats, which inference does not need

        labels = [HorizonLayout.from_json(example.label) for example in examples]
        groups = np.array([example.group for example in examples])
        return evaluate_layouts(predictions, [self.build_baseline_layout()] * len(labels), labels, groups)


def _select_classes(labels: Sequence[HorizonLayout], groups: np.ndarray) -> list[str]:
    """Return the classes that occur in MIN_GROUPS_PER_CLASS groups, or raise NotEnoughDataError."""
    occurrences = {(name, group) for label, group in zip(labels, groups, strict=True) for name in label.labels if name}
    group_counts = Counter(name for name, _ in occurrences)
    classes = sorted(name for name, count in group_counts.items() if count >= MIN_GROUPS_PER_CLASS)
    group_count = len({group for _, group in occurrences})
    if len(classes) < 2 or group_count < MIN_GROUP_COUNT:
        raise NotEnoughDataError(
            f"A model needs {MIN_GROUP_COUNT} unrelated training pits with named horizons, and two classes that each "
            f"occur in two of them. So far: {group_count} pits and {len(classes)} classes."
        )
    return classes


def _find_outer_boundaries(soil_probabilities: np.ndarray, top: int, bottom: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the surface and the floor of a profile that spans about the rows from `top` to `bottom`."""
    is_visible_column = soil_probabilities[top:bottom].mean(axis=0) > 0.5  # not occluded by a tape
    soil_margin = (soil_probabilities - 0.5) * is_visible_column
    middle = (top + bottom) // 2
    surface = find_boundary(-soil_margin[:middle], step_cost=0.5, prior_row=top)
    floor = middle + find_boundary(soil_margin[middle:], step_cost=0.5, prior_row=bottom - middle)
    return surface, floor
