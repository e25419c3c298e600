"""The interface between the shared training and inference loop and each kind's encoder and model.

`ml.types` has the types of labels, predictions and metrics, and explains how to use the generic classes below.
"""

import io
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Protocol, Self

import numpy as np

from ml.types.predictions import AnyPrediction

Json = dict[str, Any]  # only for JSON whose keys are not known
Features = dict[str, np.ndarray]
ProgressCallback = Callable[[float], None]  # receives the completed fraction
TRANSIENT_PREFIX = "transient "  # marks a feature that is too large to cache, and is available only after encoding
MIN_CONFIDENT_PROBABILITY = 0.5  # a prediction below it is flagged `not_sure`


class UnreadableFileError(ValueError):
    """The file's content is invalid, so a retry cannot succeed.

    `template` and `values` stay separate, so that the API can translate the template before it interpolates them.
    """

    def __init__(self, template: str, **values: object) -> None:
        self.template = template
        self.values = values
        super().__init__(self.interpolate_values(template))

    def interpolate_values(self, template: str) -> str:
        """Return `template` with its %(name)s placeholders replaced. Without values, it may contain a literal %."""
        return template % self.values if self.values else template


class NotEnoughDataError(ValueError):
    """There are too few examples to fit a model."""


class StoredFile(io.BytesIO):
    """A file with the metadata that was recorded on arrival, such as units from its instrument's record."""

    def __init__(self, content: bytes, metadata: Mapping[str, Any]) -> None:
        super().__init__(content)
        self.metadata = metadata


def ignore_progress(fraction: float) -> None:
    """The `ProgressCallback` that does nothing."""


@dataclass(frozen=True)
class Example[LabelT = Any]:
    features: Features
    label: LabelT
    group: int  # examples of one group are not independent, so they share a split and a fold


@dataclass(frozen=True)
class TrainingConfig:
    recipe: str = "quick"
    seconds: float | None = None  # for iterative recipes: the training time, which replaces the default step count
    weights_directory: Path | None = None  # holds BACKBONE/model.safetensors, in place of downloads
    progress: ProgressCallback = ignore_progress
    spans_nm: Sequence[tuple[float, float]] = ()  # for spectra: the ranges of the instruments to support
    backbone: str = ""  # for leaves: a timm name, which replaces the recipe's
    load_current_model: Callable[[], Model | None] = lambda: None  # to reuse parts that are expensive to train


@dataclass(frozen=True)
class Evaluation[MetricsT = Any]:
    """Metrics for reports, and each example's loss (lower is better) for paired tests."""

    metrics: MetricsT
    losses: np.ndarray
    baseline_losses: np.ndarray
    groups: np.ndarray
    indices: np.ndarray | None = None  # of the example that each loss belongs to; None for all examples, in order
    # For each loss, the (row, column) cells of the confusion matrix of which its example is typical.
    confusion_cells: Sequence[Sequence[tuple[int, int]]] = ()

    def get_indices(self) -> np.ndarray:
        return np.arange(len(self.losses)) if self.indices is None else self.indices


class Encoder(Protocol):
    """The slow step from files to features. Its output is cached under `name`, and shared by all campaigns' models."""

    name: str

    def __init__(self, cache: Path, weights: Path | None = None, threads: int = 1) -> None: ...

    def prepare(self) -> None:
        """Download and load everything that `encode` needs."""

    def encode(self, observations: Sequence[Sequence[IO[bytes]]]) -> list[Features | UnreadableFileError]:
        """Return the features of each observation's files, or the error that prevented them."""

    def propose_prediction(self, features: Features) -> AnyPrediction | None:
        """Return a prediction that needs no trained model, if the kind has one."""

    def compute_compact_features(self, features: Features) -> Features:
        """Return 1 to 2 kB by which to compare observations. For the review queue, they include an `embedding`."""

    def find_near_duplicates(self, compact_features: Sequence[Features], /) -> Iterable[tuple[int, int]]:
        """Return index pairs that connect every observation to its near duplicates."""


class Model(Protocol):
    @property
    def encoder(self) -> str:
        """The name of the encoder whose features it takes."""

    @classmethod
    def fit(cls, examples: Sequence[Example], training: TrainingConfig = ..., /) -> tuple[Self, Evaluation]:
        """Return a trained model and its evaluation on grouped out-of-fold predictions, or raise NotEnoughDataError."""

    def predict(self, features: Sequence[Features], vocabulary: Sequence[str]) -> Sequence[AnyPrediction]:
        """Return a prediction for each observation. Its `not_learned` lists the codes that the model lacks."""

    def score(self, examples: Sequence[Example]) -> Evaluation:
        """Evaluate the predictions for `examples`."""

    def save(self) -> dict[str, bytes]:
        """Return files by name, in formats that do not depend on a library's version."""

    @classmethod
    def load(cls, files: Mapping[str, bytes]) -> Self:
        """Return the model that `save` wrote to `files`, in this release or an earlier one."""


def read_model_card(files: Mapping[str, bytes], max_format: int, *encoder_names: str) -> Json:
    """Return a stored model's `model.json`. Raise ValueError if its format or its encoder is not supported."""
    card = json.loads(files["model.json"])
    if card["format"] > max_format or card["encoder"] not in encoder_names:
        raise ValueError(
            f"This model is from a later release: it has format {card['format']} and encoder {card['encoder']}, "
            f"expected a format up to {max_format} and {' or '.join(encoder_names)}. Upgrade Spadework."
        )
    return card
