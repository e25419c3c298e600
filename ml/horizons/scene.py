"""Segmentation of soil without training: sky and plants above it, water below it, tapes and signs in front of it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

from ml.horizons.colours import convert_rgb_to_lab
from ml.horizons.decoding import find_boundary
from ml.horizons.layout import GRID_SIZE

CELL_COUNT = 64  # along each axis
CELL_SIZE_PX = GRID_SIZE // CELL_COUNT
MIN_OBJECT_FRACTION = 0.004  # of the image; a smaller object is a stone or a root


@dataclass(frozen=True)
class Scene:
    """A photo on a grid of CELL_COUNT x CELL_COUNT cells."""

    colour: np.ndarray  # (rows, columns, 3), CIELAB
    surface: np.ndarray  # (columns,): the first row of soil
    floor: np.ndarray  # (columns,): the row after the last
    is_occluded: np.ndarray  # (rows, columns)

    @classmethod
    def from_photo(cls, pixels: np.ndarray, texture_map: np.ndarray) -> Self:
        """Segment `pixels` `(GRID_SIZE, GRID_SIZE, 3)`, given a backbone's early map `(rows, columns, channels)`."""
        cells = pixels.reshape(CELL_COUNT, CELL_SIZE_PX, CELL_COUNT, CELL_SIZE_PX, 3).astype(np.float32)
        colour = convert_rgb_to_lab(cells.mean(axis=(1, 3)))
        contrast = cells[..., 1].std(axis=(1, 3))
        is_occluded = _detect_occlusions(colour, _upsample_to_cells(_whiten_texture(texture_map)))
        return cls(colour, _find_surface(colour, contrast, is_occluded), _find_water_line(contrast), is_occluded)


def remove_small_components(mask: np.ndarray) -> np.ndarray:
    """Return `mask` without the connected components that are smaller than MIN_OBJECT_FRACTION of it."""
    components, _ = ndimage.label(mask)
    is_large = np.bincount(components.ravel()) >= MIN_OBJECT_FRACTION * mask.size
    return mask & is_large[components]


def _whiten_texture(texture: np.ndarray) -> np.ndarray:
    """Whiten by the covariance within rows, since a direction that varies along a row does not separate horizons."""
    residuals = (texture - np.median(texture, axis=1, keepdims=True)).reshape(-1, texture.shape[-1])
    std = np.sqrt((residuals**2).mean(axis=0)) + 1e-3
    variances, directions = np.linalg.eigh((residuals / std).T @ (residuals / std) / len(residuals))
    return texture / std @ directions / np.sqrt(variances + 0.3)


def _upsample_to_cells(texture: np.ndarray) -> np.ndarray:
    factor = CELL_COUNT // len(texture)
    return ndimage.uniform_filter1d(texture.repeat(factor, axis=0).repeat(factor, axis=1), 2 * factor - 1, axis=0)


def _find_surface(colour: np.ndarray, contrast: np.ndarray, is_occluded: np.ndarray) -> np.ndarray:
    """Return the boundary below the plants and the sky, in the upper two thirds of the image."""
    lightness, a, b = colour.transpose(2, 0, 1)
    chroma = np.hypot(a, b)
    hue = np.degrees(np.arctan2(b, a)) % 360
    # A dark soil under a green cast has the hue of plants, but neither their chroma nor their contrast.
    is_plant = (hue > 100) & (hue < 200) & (chroma > 8) & ((chroma > 20) | (contrast > 0.15 * lightness))
    is_sky = ((b < -6) & (lightness > 62)) | ((lightness > 85) & (chroma < 10) & (contrast < 3))
    # Gaps and stems have the colours of soil, so a plant fraction of a quarter is enough.
    upper_margin = ((is_plant | is_sky) - 0.25) * ~is_occluded
    return find_boundary(upper_margin[: CELL_COUNT * 2 // 3], step_cost=2)


def _find_water_line(contrast: np.ndarray) -> np.ndarray:
    """Return the level of water in the lowest quarter. It has almost no contrast, and far less than the wall above."""
    row_contrast = np.median(contrast, axis=1)
    start = CELL_COUNT * 3 // 4
    is_smooth = row_contrast[start:] < min(1.2, 0.4 * np.median(row_contrast[CELL_COUNT // 2 : start]))
    return np.full(CELL_COUNT, start + find_boundary(0.5 - is_smooth[:, None], step_cost=0)[0])


def _detect_occlusions(colour: np.ndarray, texture: np.ndarray) -> np.ndarray:
    """Return the mask of tapes, which are vertical runs of row outliers, and signs, which are solid colour outliers."""
    # Shade scales a and b with L + 16. After this normalisation it affects only L, which gets a lower weight.
    normalised_colour = colour * np.where([True, False, False], 0.6, 55 / (colour[..., :1] + 16))
    colour_deviations = _compute_row_deviations(normalised_colour)
    texture_deviations = _compute_row_deviations(texture)
    colour_scores = colour_deviations / (np.median(colour_deviations) + 1)
    texture_scores = texture_deviations / (np.median(texture_deviations) + 1e-3)
    outlier_scores = ndimage.gaussian_filter(np.minimum((colour_scores + texture_scores) / 2, 4), (1.5, 0.5))
    is_tape = ndimage.binary_opening(outlier_scores > 1.9, np.ones((9, 1)))
    is_sign = ndimage.binary_opening(colour_deviations > 30, np.ones((3, 3)))
    return remove_small_components(ndimage.binary_fill_holes(is_tape | is_sign))


def _compute_row_deviations(values: np.ndarray) -> np.ndarray:
    """Return each cell's distance from the median of its row."""
    return np.linalg.norm(values - np.median(values, axis=1, keepdims=True), axis=2)
