"""The review form for profiles: horizons as polygons or brush strokes, or a rejection label. See `ReviewForm`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from html import escape
from importlib.resources import files
from typing import TypedDict

import numpy as np

from backend.kinds.profile.labels import REGION_NAMES, REJECTION_LABELS, build_label
from labeling.forms.fields import CLASS_HOTKEYS, Option, add_hotkey, extract_note, extract_strings
from ml.contract import Json
from ml.horizons import annotations
from ml.horizons.layout import BACKGROUND_NAME, GRID_SIZE, UNNAMED, HorizonLayout
from ml.horizons.regions import build_layout
from ml.horizons.rendering import get_horizon_colour
from ml.types.labels import ProfileLabel
from ml.types.predictions import ProfilePrediction

CONFIG = files(__package__).joinpath("profile.xml").read_text()
INSTRUCTIONS = (
    "Click a horizon, then press its class's key, or drag its points. Move one side of a boundary only: "
    "the neighbour follows when you submit. Delete a horizon to join it to the one above."
)
REJECTION_HOTKEYS = dict(zip(REJECTION_LABELS, "nx", strict=True))
# A point on the image's edge is hard to drag, so points are inset by this percentage of the width and height.
EDGE_INSET = np.array([3, 1.2])
EDGE_SNAP_DISTANCE = 2 * EDGE_INSET  # a submitted point this close to an edge counts as on it
CHANGED_CELL_THRESHOLD = (
    GRID_SIZE / 8
)  # a region is edited if it differs from every preannotated one in this many cells


class ProfileTaskData(TypedDict):
    photo: str
    heading: str
    options: list[Option]
    brush_options: list[Option]
    verdicts: list[Option]  # the rejection labels


def build_task_data(
    image_urls: Sequence[str], prediction: ProfilePrediction | None, vocabulary: Mapping[str, str]
) -> ProfileTaskData:
    heading = "Name the horizons."
    if prediction and "not_a_pit" in prediction["flags"]:
        heading += " This may not be a pit."
    names = {**vocabulary, BACKGROUND_NAME: "Not soil", UNNAMED: "Unnamed"}
    class_colours = {code: get_horizon_colour(number) for number, code in enumerate(vocabulary, start=1)}
    colours = {BACKGROUND_NAME: "#555555", UNNAMED: "#d946ef"} | class_colours
    hotkeys = dict(zip(vocabulary, CLASS_HOTKEYS, strict=False)) | {BACKGROUND_NAME: "d", UNNAMED: "y"}
    options = [Option(value=code, html=escape(name), background=colours[code]) for code, name in names.items()]
    rejection_options = [Option(value=code, html=name) for code, name in REJECTION_LABELS.items()]
    return {
        "photo": image_urls[0],
        "heading": heading,
        "options": [add_hotkey(option, hotkeys) for option in options],
        "brush_options": [add_hotkey(option, hotkeys, "shift+") for option in options],
        "verdicts": [add_hotkey(option, REJECTION_HOTKEYS) for option in rejection_options],
    }


def build_preannotation(prediction: ProfilePrediction) -> list[Json]:
    """Return a simplified polygon for each predicted horizon."""
    image_size = (prediction["width"], prediction["height"])
    regions = annotations.write_label_studio(HorizonLayout.from_json(prediction), image_size, coarse=True)
    for region in regions:
        region["value"]["points"] = np.clip(region["value"]["points"], EDGE_INSET, 100 - EDGE_INSET).tolist()
    return regions


def parse_result(
    result: Sequence[Json], prediction: ProfilePrediction | None, vocabulary: Mapping[str, str]
) -> tuple[ProfileLabel | None, str]:
    """Return the vote's value, or None if `result` is invalid, and the note. A rejection label overrides regions."""
    label: ProfileLabel | None
    if choices := extract_strings(result, "label", "choices"):
        label = {"label": choices[0]} if choices[0] in REJECTION_LABELS else None
    else:
        assert prediction, "prediction: got None, but every profile in review has at least an untrained proposal"
        label = _parse_regions(result, prediction, vocabulary)
    if label is None:
        return None, ""
    return label, extract_note(result)


def _parse_regions(
    result: Sequence[Json], prediction: ProfilePrediction, vocabulary: Mapping[str, str]
) -> ProfileLabel | None:
    image_size = (prediction["width"], prediction["height"])
    try:
        regions = annotations.read_label_studio(result, image_size, snap_distance=EDGE_SNAP_DISTANCE)
    except ValueError:
        return None
    if any(region.name not in vocabulary and region.name not in REGION_NAMES for region in regions):
        return None
    # A region's `origin` changes even if it is only renamed, so edits are detected by comparing masks.
    preannotated = annotations.read_label_studio(
        build_preannotation(prediction), image_size, snap_distance=EDGE_SNAP_DISTANCE
    )
    preannotated_masks = [region.mask for region in preannotated]
    regions = [replace(region, is_unedited=_matches_any_mask(region.mask, preannotated_masks)) for region in regions]
    layout = build_layout(regions, max_gap_rows=GRID_SIZE)
    return build_label(layout, image_size) if layout else None


def _matches_any_mask(mask: np.ndarray, other_masks: Sequence[np.ndarray]) -> bool:
    return any(np.count_nonzero(mask ^ other_mask) < CHANGED_CELL_THRESHOLD for other_mask in other_masks)
