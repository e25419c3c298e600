"""The rules for a profile's field description, and the label that it implies for the profile's photo."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import cast

import numpy as np

from backend.kinds.profile.depths import DISTINCTNESS_CLASSES, REPORTED, DepthScale
from backend.kinds.profile.labels import build_label
from backend.kinds.profile.munsell import parse_munsell
from ml.contract import Json
from ml.horizons.layout import GRID_SIZE, IGNORED, MAX_HORIZONS, HorizonLayout
from ml.metadata import MAX_DEPTH_CM, MIN_SAMPLE_DEPTH_CM, ObservationMetadata, ProfileScale
from ml.types.descriptions import DescribedHorizon
from ml.types.horizons import Horizon
from ml.types.labels import ProfileLabel
from ml.types.predictions import ProfilePrediction

MAX_DESCRIBED_HORIZONS = 500  # a core may be cut into slices of 1 cm
MAX_TEXT_LENGTH = 200
MAX_MESSAGE_COUNT = 10
TOPOGRAPHY_CLASSES = ("smooth", "wavy", "irregular", "broken")
CHOICES = {"boundary_distinctness": DISTINCTNESS_CLASSES, "boundary_topography": TOPOGRAPHY_CLASSES}
_MASTER_HORIZON = re.compile(r"\d*[a-z]?([OAEBCR])(?![a-z]{5})")


def get_horizons(metadata: ObservationMetadata) -> list[DescribedHorizon]:
    return metadata.get("horizons") or metadata.get("sampled_layers") or []


def check_description(metadata: ObservationMetadata) -> dict[str, str]:
    """Return a message for each invalid field. Gaps and overlaps are valid, as real descriptions have them."""
    errors = {}
    class_length = len(metadata.get("soil_class") or "")
    if class_length > MAX_TEXT_LENGTH:
        errors["soil_class"] = f"Expected at most {MAX_TEXT_LENGTH} characters, got {class_length:,}."
    if messages := _check_horizons(get_horizons(metadata)):
        errors["horizons"] = " ".join(messages[:MAX_MESSAGE_COUNT])
    return errors


def _check_horizons(horizons: Sequence[DescribedHorizon]) -> list[str]:
    if len(horizons) > MAX_DESCRIBED_HORIZONS:
        return [f"Expected at most {MAX_DESCRIBED_HORIZONS} horizons, got {len(horizons):,}."]
    messages = []
    for number, horizon in enumerate(horizons, start=1):
        messages += [f"Horizon {number}, {key}: {message}" for key, message in check_horizon(horizon)]
    for number, (upper, lower) in enumerate(pairwise(horizons), start=2):
        if lower["top_cm"] < upper["top_cm"]:
            messages.append(
                f"Horizon {number}, top_cm: expected at least {upper['top_cm']:g}, got {lower['top_cm']:g}. "
                "List the horizons from the top."
            )
    return messages


def check_horizon(horizon: DescribedHorizon) -> Iterator[tuple[str, str]]:
    """Yield the key of each impossible value, with a message."""
    top_cm = horizon["top_cm"]
    if not MIN_SAMPLE_DEPTH_CM <= top_cm <= MAX_DEPTH_CM:
        yield "top_cm", f"expected {MIN_SAMPLE_DEPTH_CM} to {MAX_DEPTH_CM} cm, got {top_cm:g}."
    elif not top_cm <= horizon.get("bottom_cm", top_cm) <= MAX_DEPTH_CM:
        yield "bottom_cm", f"expected {top_cm:g} (the top) to {MAX_DEPTH_CM} cm, got {horizon['bottom_cm']:g}."
    if not 0 <= horizon.get("coarse_fragments_pct", 0) <= 100:
        yield "coarse_fragments_pct", f"expected 0 to 100, got {horizon['coarse_fragments_pct']:g}."
    for key, value in horizon.items():
        if not isinstance(value, str):
            continue
        if len(value) > MAX_TEXT_LENGTH:
            yield key, f"expected at most {MAX_TEXT_LENGTH} characters, got {len(value):,}."
        elif key in ("colour", "colour_dry") and not parse_munsell(value):
            yield key, f'expected a Munsell colour such as 10YR 3/2, got "{value}".'
        elif key in CHOICES and value not in CHOICES[key]:
            yield key, f'expected one of {", ".join(CHOICES[key])}, got "{value}".'


def list_class_candidates(designation: str) -> list[str]:
    """Return the class names that `designation` may imply, the most specific first. "Bt2" implies "B"."""
    master_horizon = _MASTER_HORIZON.match(designation)
    candidates = [designation, designation.partition(" ")[0], master_horizon[1] if master_horizon else ""]
    return [name for name in candidates if name]


def get_reported_fields(described: DescribedHorizon) -> Json:
    """Return the depths, designation and colours of `described`, under the keys of a label's horizon."""
    fields = {key: value for key, value in described.items() if key in ("top_cm", "bottom_cm", "designation")}
    for label_key, key in (("munsell", "colour"), ("munsell_dry", "colour_dry")):
        if colour := described.get(key):
            fields[label_key] = {"colour": colour, "source": REPORTED}
    return fields


def build_description_label(
    horizons: Sequence[DescribedHorizon],
    scale: ProfileScale,
    prediction: ProfilePrediction,
    find_class: Callable[[DescribedHorizon], str | None],
) -> ProfileLabel | None:
    """Return straight boundaries at the described depths, or None if no horizon can be located in the photo.

    `prediction` gives the photo's size, and the surface and floor to which a scale's `depth_cm` refers. Soil below the
    description or in a gap of it is marked as not annotated.
    """
    if not scale or not prediction["horizons"] or ("not_a_pit" in prediction["flags"] and "tape_marks" not in scale):
        return None
    depth_scale = DepthScale.from_profile(prediction["horizons"], scale)
    located = (
        _locate_horizons(horizons, depth_scale, find_class) if depth_scale and depth_scale.cm_per_height > 0 else []
    )
    if not 0 < len(located) <= MAX_HORIZONS:
        return None
    levels = [located[0]["top"]]
    levels += [(upper["bottom"] + lower["top"]) / 2 for upper, lower in pairwise(located)]
    levels.append(located[-1]["bottom"])
    boundaries = np.tile(np.array(levels) * GRID_SIZE, (GRID_SIZE, 1)).T
    layout = HorizonLayout.from_boundaries([horizon["label"] for horizon in located], boundaries)
    label = build_label(_ignore_undescribed_rows(layout, located, prediction), _get_size(prediction))
    pairs = zip(located, label["horizons"], strict=True)
    return label | {"horizons": [described | drawn for described, drawn in pairs]}


def _get_size(prediction: ProfilePrediction) -> tuple[int, int]:
    return prediction["width"], prediction["height"]


def _locate_horizons(
    horizons: Sequence[DescribedHorizon], scale: DepthScale, find_class: Callable[[DescribedHorizon], str | None]
) -> list[Horizon]:
    """Return the horizons that the photo shows. A depth beyond the photo's edge is left out of its horizon."""
    located: list[Horizon] = []
    for index, described in enumerate(horizons):
        top = scale.estimate_position(described["top_cm"])
        next_top = scale.estimate_position(horizons[index + 1]["top_cm"]) if index + 1 < len(horizons) else 1
        bottom = scale.estimate_position(described["bottom_cm"]) if "bottom_cm" in described else next_top
        extent = {"top": max(top, 0), "bottom": min(bottom, 1)}
        horizon = cast(Horizon, {"label": find_class(described), **extent, **get_reported_fields(described)})
        is_contained = bool(located) and horizon["bottom"] <= located[-1]["bottom"]
        if horizon["bottom"] - horizon["top"] < 1 / GRID_SIZE or is_contained:
            continue
        if round(top, 4) < 0:
            del horizon["top_cm"]
        if round(bottom, 4) > 1:
            horizon.pop("bottom_cm", None)
        located.append(horizon)
    return located


def _ignore_undescribed_rows(
    layout: HorizonLayout, located: Sequence[Horizon], prediction: ProfilePrediction
) -> HorizonLayout:
    """Mark as IGNORED the rows that no horizon covers, except those above the surface."""
    positions = (np.arange(GRID_SIZE) + 0.5) / GRID_SIZE
    starts_at_surface = located[0].get("top_cm", 0) <= 0
    is_undescribed = positions >= (located[0] if starts_at_surface else prediction["horizons"][0])["top"]
    for horizon in located:
        is_undescribed &= (positions < horizon["top"]) | (positions > horizon["bottom"])
    mask = layout.mask.copy()
    mask[is_undescribed] = IGNORED
    return replace(layout, mask=mask)
