"""The pedological description of a layout's horizons: Munsell colour, and the shape and sharpness of boundaries."""

from collections.abc import Sequence

import numpy as np

from ml.contract import Features
from ml.horizons.colours import convert_rgb_to_lab, find_nearest_chip
from ml.horizons.detector import is_non_profile
from ml.horizons.layout import GRID_SIZE, HorizonLayout
from ml.types.predictions import ProfilePrediction

SMOOTH_AMPLITUDE_THRESHOLD = 0.012  # of the image's height: about 1.5 cm in either direction in a typical profile
COLUMN_STRIDE = 4


def build_prediction(
    layout: HorizonLayout, probabilities: Sequence[float], features: Features, flags: Sequence[str] = ()
) -> ProfilePrediction:
    """Describe `layout`, whose horizons have `probabilities`. The confidence is the lowest of them."""
    pixels = features["pixels"]
    width, height = features["size"].tolist()
    layout_json = layout.to_json()
    horizons = layout_json["horizons"]
    colours = estimate_munsell_colours(layout, pixels)
    for index, horizon in enumerate(horizons):
        horizon["probability"] = round(probabilities[index], 4)
        horizon["munsell"] = {"colour": colours[index], "source": "estimated from the photo"}
        if index == len(horizons) - 1:  # its lower boundary is below the photo
            horizon["boundary"] = None
        else:
            horizon["boundary"] = {
                "shape": _classify_boundary_shape(layout.boundaries[index + 1], width / height),
                "transition": _estimate_transition_height(layout, index + 1, pixels),
            }
    return {
        "horizons": horizons,
        "grid": layout_json["grid"],
        "width": width,
        "height": height,
        "confidence": round(float(min(probabilities, default=0)), 4),
        "flags": ["not_a_pit", *flags] if is_non_profile(features["gist"]) else list(flags),
    }


def estimate_munsell_colours(layout: HorizonLayout, pixels: np.ndarray) -> list[str | None]:
    """Return the chip nearest to each horizon's median colour, or None for a horizon without pixels."""
    colours: list[str | None] = []
    for number in range(1, len(layout.labels) + 1):
        horizon_pixels = pixels[layout.mask == number]
        colours.append(find_nearest_chip(np.median(horizon_pixels, axis=0)) if len(horizon_pixels) else None)
    return colours


def _classify_boundary_shape(boundary: np.ndarray, aspect_ratio: float) -> str:
    """Return the topography as in Soil Taxonomy: nearly plane, pockets wider than deep, or deeper than wide."""
    x = np.linspace(0, aspect_ratio, GRID_SIZE)
    y = boundary / GRID_SIZE
    relief = y - np.polynomial.Polynomial.fit(x, y, 1)(x)
    if np.ptp(relief) < 2 * SMOOTH_AMPLITUDE_THRESHOLD:
        return "smooth"
    pocket_count = (np.count_nonzero(np.diff(relief > 0)) + 1) / 2
    return "irregular" if np.ptp(relief) > aspect_ratio / pocket_count / 2 else "wavy"


def _estimate_transition_height(layout: HorizonLayout, boundary_index: int, pixels: np.ndarray) -> float:
    """Return the height of the ramp that best fits the colours across a boundary, as a fraction of the image's."""
    row_above, row, row_below = layout.levels[boundary_index - 1 : boundary_index + 2] * GRID_SIZE
    offsets = np.arange(-max(2, round((row - row_above) * 0.6)), max(2, round((row_below - row) * 0.6)))
    columns = np.arange(0, GRID_SIZE, COLUMN_STRIDE)
    boundary_rows = np.round(layout.boundaries[boundary_index, columns]).astype(int)
    rows = np.clip(boundary_rows + offsets[:, None], 0, GRID_SIZE - 1)
    colours = convert_rgb_to_lab(np.median(pixels[rows, columns], axis=1))
    heights = np.geomspace(1, len(offsets), 24)
    ramps = np.clip((offsets + 0.5) / heights[:, None], -0.5, 0.5)
    ramps -= ramps.mean(axis=1, keepdims=True)
    explained_variances = ((ramps @ colours) ** 2).sum(axis=1) / (ramps**2).sum(axis=1)
    return round(float(heights[explained_variances.argmax()]) / GRID_SIZE, 4)
