"""Inference with a fine-tuned network, whose output is blended with the head's."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import batched
from typing import Self

import numpy as np
import onnx
from PIL import Image
from scipy.special import log_softmax

from ml.contract import Features, TrainingConfig
from ml.leaf.cropping import pad_to_canvas
from ml.leaf.encoder import count_photos, decode_photo, decode_photos
from ml.networks.runtime import GPU_BATCH_SIZE, Network, load_onnx

MAX_PHONE_WEIGHT_COUNT = 5_000_000  # MobileNetV3 has 4.2 million, and DenseNet121 has 7


def compute_fingerprints(features: Sequence[Features]) -> np.ndarray:
    """Return a 64-bit integer for each observation, which identifies it and reveals nothing about it."""
    return np.array([np.bitwise_xor.reduce(example["signatures"][0, 0].view(np.int64)) for example in features])


@dataclass(frozen=True)
class FineTunedNetwork:
    onnx: bytes
    size_px: tuple[int, int]
    classes: list[str]
    train_fingerprints: np.ndarray  # later versions that reuse the network must not be validated on these examples

    @classmethod
    def fit(cls, features: Sequence[Features], targets: np.ndarray, classes: list[str], config: TrainingConfig) -> Self:
        """Train on every photo of each observation. `targets` are indices into `classes`."""
        from ml.leaf.fine_tuning import fine_tune_network  # imports PyTorch, which inference does not need

        photo_counts = list(map(count_photos, features))
        photo_keys = [(example, index) for example in features for index in range(count_photos(example))]
        network = fine_tune_network(
            lambda index: decode_photo(*photo_keys[index]), targets.repeat(photo_counts), len(classes), config
        )
        return cls(network.to_onnx(np.int8), network.size_px, classes, compute_fingerprints(features))

    @cached_property
    def runs_on_phone(self) -> bool:
        tensors = onnx.load_from_string(self.onnx).graph.initializer
        return sum(math.prod(tensor.dims) for tensor in tensors) <= MAX_PHONE_WEIGHT_COUNT

    def predict(self, features: Sequence[Features]) -> tuple[np.ndarray, list[np.ndarray | None]]:
        """Return the log probabilities `(observations, classes)`, and each first photo's `(rows, columns, classes)`.

        The latter are logits, or None if the network has no spatial output.
        """
        mean_logits = []
        spatial_logits = []
        for batch in batched(map(decode_photos, features), GPU_BATCH_SIZE, strict=False):
            pixels = np.stack([pad_to_canvas(photo, self.size_px) for photos in batch for photo in photos])
            logits, *spatial_outputs = self._network(pixels)
            start = 0
            for photos in batch:
                mean_logits.append(logits[start : start + len(photos)].mean(axis=0))
                spatial_logits.append(
                    self._align_with_photo(spatial_outputs[0][start], photos[0]) if spatial_outputs else None
                )
                start += len(photos)
        return log_softmax(mean_logits, axis=1), spatial_logits

    def _align_with_photo(self, spatial_logits: np.ndarray, photo: Image.Image) -> np.ndarray:
        """Undo the padding and the rotation of `pad_to_canvas`."""
        rows, columns, _ = spatial_logits.shape
        canvas_width, canvas_height = self.size_px
        relative_aspect = max(photo.size) / min(photo.size) * canvas_height / canvas_width
        top = int(rows * max(0, 1 - 1 / relative_aspect) / 2)
        left = int(columns * max(0, 1 - relative_aspect) / 2)
        unpadded = spatial_logits[top : rows - top, left : columns - left]
        return np.rot90(unpadded, -1) if photo.height > photo.width else unpadded

    @cached_property
    def _network(self) -> Network:
        return load_onnx(self.onnx)
