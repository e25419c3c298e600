"""The parameters of a profile model besides its network."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import safetensors.numpy

from ml.evaluation.calibration import fit_temperature
from ml.horizons.layout import HorizonLayout
from ml.horizons.scene import CELL_SIZE_PX
from ml.serialization import StoredClass

TRANSITION_PSEUDOCOUNT = 0.3  # no order is impossible, since a soil may be buried
TEMPERATURES = np.geomspace(0.5, 5, 20, dtype=np.float32)
CALIBRATION_STRIDE = 7  # the temperature is fitted on every seventh cell


@dataclass(frozen=True)
class Priors:
    transition_costs: np.ndarray  # (upper class, lower class): the negative log probability of that succession
    row_modes: np.ndarray  # (GRID_SIZE,): each row's most frequent value in the class maps
    temperature: np.ndarray  # (1,)
    mean_embedding: np.ndarray
    min_similarity: np.ndarray  # (1,): the lowest dot product of a training embedding with the mean of the others

    @classmethod
    def fit(
        cls,
        classes: Sequence[str],
        labels: Sequence[HorizonLayout],
        class_maps: np.ndarray,
        embeddings: np.ndarray,
        validation_logits: Mapping[int, np.ndarray],
    ) -> Self:
        """Fit on all examples. `validation_logits` holds out-of-fold logits by example index, for the temperature."""
        value_count = len(classes) + 1
        row_modes = [
            np.bincount(row.ravel(), minlength=256)[:value_count].argmax() for row in class_maps.swapaxes(0, 1)
        ]
        logits = np.stack(list(validation_logits.values()))
        leave_one_out_means = (embeddings.sum(axis=0) - embeddings) / (len(embeddings) - 1)
        return cls(
            transition_costs=_estimate_transition_costs(labels, classes),
            row_modes=np.array(row_modes),
            temperature=_select_temperature(logits, class_maps[list(validation_logits)]),
            mean_embedding=embeddings.mean(axis=0),
            min_similarity=(embeddings * leave_one_out_means).sum(axis=1).min(keepdims=True),
        )

    def is_out_of_distribution(self, embedding: np.ndarray) -> bool:
        return bool(embedding @ self.mean_embedding < self.min_similarity[0])

    def to_bytes(self) -> bytes:
        return safetensors.numpy.save(STORED_PRIORS.get_stored_fields(self))

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        return STORED_PRIORS.build_instance(safetensors.numpy.load(content))


# The quoted names are a file format and never change.
STORED_PRIORS = StoredClass(
    Priors,
    "Priors",
    transition_costs="switch_costs",
    row_modes="commonest",
    temperature="temperature",
    mean_embedding="usual_gist",
    min_similarity="least_likeness",
)


def _estimate_transition_costs(labels: Sequence[HorizonLayout], classes: Sequence[str]) -> np.ndarray:
    counts = np.full((len(classes), len(classes)), TRANSITION_PSEUDOCOUNT)
    for label in labels:
        for upper, lower in pairwise(classes.index(name) for name in label.labels if name in classes):
            counts[upper, lower] += 1
    return -np.log(counts / (counts.sum(axis=1, keepdims=True) + 1))


def _select_temperature(logits: np.ndarray, class_maps: np.ndarray) -> np.ndarray:
    """Return the best of TEMPERATURES for `logits` `(examples, 1 + classes, CELL_COUNT, CELL_COUNT)`."""
    cell_centres = slice(CELL_SIZE_PX // 2, None, CELL_SIZE_PX)
    targets = class_maps[:, cell_centres, cell_centres]
    is_labelled = targets < logits.shape[1]
    sampled_logits = np.moveaxis(logits, 1, -1)[is_labelled][::CALIBRATION_STRIDE]
    sampled_targets = targets[is_labelled][::CALIBRATION_STRIDE]
    fit = fit_temperature(sampled_logits, sampled_targets, candidates=TEMPERATURES)
    return np.array([fit.temperature], np.float32)
