"""Exports profiles as a table that the R package aqp loads: a row for each horizon, with its lab values."""

import io
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import batched
from pathlib import Path

import numpy as np
from django.db.models import Q, QuerySet
from PIL import Image

from backend.campaigns.models import Member
from backend.kinds.imports.tables import write_table
from backend.kinds.profile import PROFILE
from backend.kinds.profile.depths import ESTIMATED, REPORTED
from backend.kinds.profile.munsell import parse_munsell
from backend.observations.files import get_upright_image
from backend.observations.models import Observation, Status
from backend.profiles.records import MODEL_SOURCE, Profile, ProfileHorizon, load_profiles
from ml.horizons.layout import GRID_SIZE, HorizonLayout

AQP_FORMAT = "aqp"
FETCH_BATCH_SIZE = 200
COPIED_KEYS = ("texture", "structure", "coarse_fragments_pct", "boundary_distinctness", "boundary_topography")
COLUMNS = (
    *("pit", "top", "bottom", "name", "colour", "hue", "value", "chroma"),
    *("designation", "source", "place", "latitude", "longitude"),
    *("top_source", "bottom_source", "colour_source", "colour_dry", "flags"),
    *("soil_class", *COPIED_KEYS),
)
VALUE_SUFFIXES = {"value": "", "unit": "_unit", "qualifier": "_qualifier", "method": "_method"}

type Cells = dict[str, object]


def write_aqp(member: Member, observations: QuerySet[Observation], output_path: Path) -> str:
    """Write the profiles among `observations` that have depths, and return a summary. `member` must be a curator."""
    codes = member.campaign.get_properties()
    value_columns = {code: f"lab_{code}" if code in COLUMNS else code for code in codes}
    columns = [*COLUMNS, *(column + suffix for column in value_columns.values() for suffix in VALUE_SUFFIXES.values())]
    counts = Counter[bool]()  # by whether the profile has depths

    def generate_rows() -> Iterator[Cells]:
        for observation, profile in _iter_profiles(member, observations):
            counts[bool(profile.horizons)] += 1
            yield from _build_rows(observation, profile, value_columns)

    write_table(output_path, columns, generate_rows())
    omission_note = f" Omitted, having no depth or tape marks: {counts[False]}." if counts[False] else ""
    return f"Wrote {counts[True]} pits.{omission_note}"


def _iter_profiles(member: Member, observations: QuerySet[Observation]) -> Iterator[tuple[Observation, Profile]]:
    """Yield the profiles that are described, or whose label or prediction shows a pit."""
    selected = observations.filter(Q(status=Status.ANSWERED) | ~Q(described_horizons=[]), kind=PROFILE.name)
    rows = selected.order_by("id").select_related("place").prefetch_related("files").iterator(FETCH_BATCH_SIZE)
    for batch in batched(rows, FETCH_BATCH_SIZE, strict=False):
        profiles = load_profiles(member, batch)
        for observation in batch:
            value = observation.label or observation.prediction or {}
            is_pit = value.get("horizons") and "not_a_pit" not in value.get("flags", ())
            if is_pit or observation.described_horizons or observation.is_description_only:
                yield observation, profiles[observation.pk]


def _build_rows(observation: Observation, profile: Profile, value_columns: Mapping[str, str]) -> Iterator[Cells]:
    profile_cells = _build_profile_cells(observation, profile)
    for horizon in _add_estimated_colours(observation, profile.horizons):
        row: Cells = {key: horizon.get(key) for key in ("name", "designation", *COPIED_KEYS)}
        top = _round_depth(horizon["top_cm"], horizon["top_source"])
        bottom = _round_depth(horizon["bottom_cm"], horizon["bottom_source"]) if "bottom_cm" in horizon else None
        sources = {"top_source": horizon["top_source"], "bottom_source": horizon.get("bottom_source")}
        if bottom is not None and bottom <= top and ESTIMATED in sources.values():
            continue
        for code, value in horizon["properties"].items():
            row |= {value_columns[code] + suffix: value.get(key) for key, suffix in VALUE_SUFFIXES.items()}
        yield {**profile_cells, **row, "top": top, "bottom": bottom, **sources, **_build_colour_cells(horizon)}


def _build_profile_cells(observation: Observation, profile: Profile) -> Cells:
    cells: Cells = {"pit": str(observation.uuid), "soil_class": profile.soil_class, "source": "label"}
    if observation.described_horizons:
        cells["source"] = "description"
    elif profile.source == MODEL_SOURCE:
        cells["source"] = "prediction"
        cells["flags"] = " ".join((observation.prediction or {}).get("flags", ()))
    if observation.place:
        cells["place"] = observation.place.code
    if observation.position:
        cells["longitude"], cells["latitude"] = observation.position.coords
    return cells


def _add_estimated_colours(observation: Observation, horizons: list[ProfileHorizon]) -> list[ProfileHorizon]:
    """Return `horizons` with a colour from the photo for each labelled horizon that states none."""
    if observation.described_horizons or not observation.label or all("colour" in horizon for horizon in horizons):
        return horizons
    from ml.horizons.description import estimate_munsell_colours  # its import takes a second

    photo = Image.open(io.BytesIO(get_upright_image(observation.files.all()[0])))
    pixels = np.asarray(photo.resize((GRID_SIZE, GRID_SIZE), Image.Resampling.BILINEAR))
    colours = estimate_munsell_colours(HorizonLayout.from_json(observation.label), pixels)
    return [
        {**horizon, "colour": colour, "colour_source": ESTIMATED} if colour and "colour" not in horizon else horizon
        for horizon, colour in zip(horizons, colours, strict=True)
    ]


def _round_depth(depth_cm: float, source: str) -> float:
    """Reported depths are exact. Estimates are rounded to whole centimetres, which aqp prefers."""
    return depth_cm if source == REPORTED and depth_cm != round(depth_cm) else round(depth_cm)


def _build_colour_cells(horizon: ProfileHorizon) -> Cells:
    cells: Cells = {key: horizon.get(key) for key in ("colour", "colour_source", "colour_dry")}
    if munsell := parse_munsell(horizon.get("colour", "")):
        cells |= {"hue": munsell.hue, "value": f"{munsell.value:g}", "chroma": f"{munsell.chroma:g}"}
    return cells
