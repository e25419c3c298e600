"""Building a map's legend, and rendering values in its colours."""

import colorsys
from collections.abc import Iterator, Mapping, Sequence
from itertools import count

import numpy as np

from ml.soilmaps.metrics import Legend

CLASS_PALETTE = (
    *("#b5651d", "#4e79a7", "#edc948", "#59a14f", "#b07aa1", "#e15759", "#76b7b2", "#f28e2b", "#5d4037", "#a0cbe8"),
    *("#ff9da7", "#8cd17d", "#3b3f9e", "#d7b5a6", "#86860b", "#d4a6c8", "#00796b", "#ffbe7d", "#843c39", "#79706e"),
)
COLOUR_RAMP = ("#440154", "#3b528b", "#21918c", "#5ec962", "#fde725")
GOLDEN_RATIO_CONJUGATE = 0.618


def build_class_legend(names: Sequence[str], previous_colours: Mapping[str, str]) -> Legend:
    """Assign a distinct colour to each class. A class in `previous_colours` keeps its colour."""
    unused_colours = (colour for colour in _generate_colours() if colour not in previous_colours.values())
    return {"classes": [{"name": name, "colour": previous_colours.get(name) or next(unused_colours)} for name in names]}


def _generate_colours() -> Iterator[str]:
    yield from CLASS_PALETTE
    for step in count():
        rgb = colorsys.hls_to_rgb(step * GOLDEN_RATIO_CONJUGATE % 1, 0.35 + step % 3 * 0.15, 0.6)
        yield "#" + bytes(round(255 * channel) for channel in rgb).hex()


def build_value_legend(low: float, high: float) -> Legend:
    """Return a colour ramp from `low` to `high`. An empty range is widened."""
    values = np.linspace(low, max(high, low + 1e-3 * (abs(low) + 1)), len(COLOUR_RAMP))
    return {
        "stops": [
            {"value": float(f"{value:.4g}"), "colour": colour}
            for value, colour in zip(values, COLOUR_RAMP, strict=True)
        ]
    }


def parse_colour(colour: str) -> tuple[int, ...]:
    """Return the red, green and blue bytes of "#rrggbb"."""
    return tuple(bytes.fromhex(colour[1:]))


def render_rgba(values: np.ndarray, legend: Legend) -> np.ndarray:
    """Return a uint8 image (height, width, 4) of class codes or values. It is transparent where they are NaN."""
    stops: list[tuple[float, str]]
    if "classes" in legend:
        stops = [(code, entry["colour"]) for code, entry in enumerate(legend["classes"], 1)]
    else:
        stops = [(stop["value"], stop["colour"]) for stop in legend["stops"]]
    stop_values = [value for value, _ in stops]
    stop_colours = np.array([parse_colour(colour) for _, colour in stops])
    channels = [np.interp(np.nan_to_num(values), stop_values, channel) for channel in stop_colours.T]
    alpha = np.where(np.isnan(values), 0, 255)
    return np.dstack([*channels, alpha]).round().astype(np.uint8)
