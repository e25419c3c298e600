"""Horizons on a square grid that is stretched over the upright photo. Labels and predictions share this form."""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
from PIL import Image

from ml.types.horizons import Horizon, LayoutGrid
from ml.types.labels import ProfileLabel
from ml.types.predictions import ProfilePrediction

GRID_SIZE = 256
MAX_HORIZONS = 30

# Mask values other than horizon numbers.
BACKGROUND = 0
IGNORED = 255  # not annotated

# The names of regions that have no class.
BACKGROUND_NAME = "background"
IGNORED_NAME = "ignore"
UNNAMED = "unnamed"

_BOUNDARY_SCALE = 64  # boundaries are stored as integers, in 1/64 of a row


@dataclass(frozen=True, eq=False)
class HorizonLayout:
    labels: Sequence[str | None]  # from the top; None for a horizon without a class
    boundaries: np.ndarray  # (horizons + 1, GRID_SIZE): each boundary's row in each column, from surface to floor
    mask: np.ndarray  # (GRID_SIZE, GRID_SIZE): BACKGROUND, IGNORED, or the horizon's number from 1

    @classmethod
    def from_boundaries(
        cls, labels: Sequence[str | None], boundaries: np.ndarray, is_occluded: np.ndarray | None = None
    ) -> Self:
        """Build contiguous, ordered horizons. `is_occluded` marks objects in front of them, such as a tape."""
        boundaries = np.maximum.accumulate(np.clip(boundaries, 0, GRID_SIZE), axis=0)
        mask = (np.arange(GRID_SIZE)[:, None] + 0.5 >= boundaries[:, None, :]).sum(axis=0, dtype=np.uint8)
        mask[mask == len(boundaries)] = BACKGROUND
        if is_occluded is not None:
            mask[is_occluded] = BACKGROUND
        return cls(labels, boundaries, mask)

    @classmethod
    def from_json(cls, value: ProfileLabel | ProfilePrediction) -> Self:
        labels = [horizon["label"] for horizon in value["horizons"]]
        boundaries = _decode_png(value["grid"]["lines"]) / _BOUNDARY_SCALE
        return cls(labels, boundaries, _decode_png(value["grid"]["mask"]))

    def to_json(self) -> ProfileLabel:
        """Return `horizons` and `grid`. A complete label also needs the photo's size."""
        levels = self.levels.astype(float).round(4).tolist()
        horizons: list[Horizon] = [
            {"label": label, "top": top, "bottom": bottom}
            for label, (top, bottom) in zip(self.labels, pairwise(levels), strict=True)
        ]
        boundaries = np.round(self.boundaries * _BOUNDARY_SCALE).astype(np.uint16)
        grid: LayoutGrid = {"mask": _encode_png(self.mask), "lines": _encode_png(boundaries)}
        return {"horizons": horizons, "grid": grid}

    @property
    def levels(self) -> np.ndarray:
        """Each boundary's mean position, as a fraction of the image's height."""
        return self.boundaries.mean(axis=1) / GRID_SIZE

    def find_occlusions(self, mask_value: int) -> np.ndarray:
        """Return where the mask is `mask_value`, BACKGROUND or IGNORED, although the boundaries imply otherwise."""
        unoccluded_mask = self.from_boundaries(self.labels, self.boundaries).mask
        return (self.mask == mask_value) & (self.mask != unoccluded_mask)

    def rename_labels(self, new_labels: Mapping[str, str]) -> Self:
        """Return a copy in which each label that is a key of `new_labels` is replaced."""
        return replace(self, labels=[label and new_labels.get(label, label) for label in self.labels])

    def to_class_map(self, classes: Sequence[str]) -> np.ndarray:
        """Return the mask with class numbers from 1 in place of horizon numbers. Other soil is `len(classes) + 1`."""
        class_numbers = np.full(256, IGNORED, np.uint8)
        class_numbers[BACKGROUND] = BACKGROUND
        for horizon_number, label in enumerate(self.labels, start=1):
            class_index = classes.index(label) if label in classes else len(classes)
            class_numbers[horizon_number] = class_index + 1
        return class_numbers[self.mask]


def is_soil_pixel(mask: np.ndarray) -> np.ndarray:
    """Return which elements of a mask or a class map belong to a horizon."""
    return (mask != BACKGROUND) & (mask != IGNORED)


def resize_array(values: np.ndarray, size: tuple[int, int] = (GRID_SIZE, GRID_SIZE)) -> np.ndarray:
    """Resample `values` `(rows, columns)` bilinearly to `size`, which is width and height."""
    return np.asarray(Image.fromarray(values.astype(np.float32)).resize(size, Image.Resampling.BILINEAR))


def _encode_png(array: np.ndarray) -> str:
    file = io.BytesIO()
    Image.fromarray(array).save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()


def _decode_png(base64_png: str) -> np.ndarray:
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(base64_png))))
