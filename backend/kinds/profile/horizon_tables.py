"""The table of horizons in boundaries.csv, whose rows are also embedded in exported annotation files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import cast

import numpy as np

from backend.kinds.imports.items import ImportItem, ImportSourceError
from backend.kinds.imports.manifests import CLASS, MANIFEST_ROLES, ManifestRow
from backend.kinds.profile.depths import ENDS, ESTIMATED, REPORTED
from ml.contract import Json
from ml.io.cells.numbers import parse_number
from ml.io.roles import BOTTOM, TOP, Role
from ml.metadata import ObservationMetadata
from ml.types.horizons import Horizon
from ml.types.labels import ProfileLabel

BOUNDARIES_STEM = "boundaries"
EMBEDDED_TABLE_KEY = "spadework_horizons"  # in a Labelme document, and in a Label Studio task's data
COLUMNS = (
    *("file", "order", "top_row", "bottom_row", "class", "designation", "top_cm", "bottom_cm"),
    *("top_source", "bottom_source", "colour", "colour_dry"),
)
PHOTO_DEPTH = Role("depth_cm", "Depth of the pit", ("depth_cm pit_depth profile_depth",), "cm")
ORDER = Role("order", "Order of the horizon")
PIXEL_ROW_ROLES = (Role("top_row", "Top pixel row"), Role("bottom_row", "Bottom pixel row"))
NUMBER_ROLES = (*PIXEL_ROW_ROLES, TOP, BOTTOM)
TEXT_ROLES = (
    Role("designation", "Designation"),
    Role("top_source", "Source of the top depth"),
    Role("bottom_source", "Source of the bottom depth"),
    Role(
        "munsell", "Munsell colour", ("munsell munsell_code munsell_colour munsell_color munsell_moist moist_munsell",)
    ),
    Role("colour", "Colour", ("colour color colour_moist color_moist moist_colour moist_color",)),
    Role("munsell_dry", "Munsell colour, dry", ("munsell_dry dry_munsell",)),
    Role("colour_dry", "Colour, dry", ("colour_dry color_dry dry_colour dry_color",)),
    Role("colour_source", "Source of the colour"),
    Role("hue", "Munsell hue"),
    Role("value", "Munsell value"),
    Role("chroma", "Munsell chroma"),
)
ROLES = (*MANIFEST_ROLES, PHOTO_DEPTH, ORDER, *NUMBER_ROLES, *TEXT_ROLES)

type Row = tuple[str, dict[str, str]]  # its location for messages, and its cells


@dataclass(frozen=True)
class HorizonRecord:
    """A row that describes a horizon."""

    source: str
    cells: Mapping[str, str]
    numbers: Mapping[str, float]  # `top_row` and `bottom_row`, and any of `top_cm` and `bottom_cm`
    reported_fields: Json  # the keys that the row adds to a label's horizon


def read_row(manifest_row: ManifestRow) -> Row:
    """Return the cells that describe a horizon, by role, in the form in which an annotation file embeds them."""
    _, item, table, row = manifest_row
    cells = {role.name: text for role in (CLASS, *TEXT_ROLES) if (text := table.get_text(row, role.name))}
    numbers = {role.name: table.get_number(row, role.name) for role in NUMBER_ROLES}
    return item.source, cells | {name: str(number) for name, number in numbers.items() if number is not None}


def build_photo_item(manifest_rows: Sequence[ManifestRow]) -> ImportItem:
    """Return the item for the rows of one photo. A column whose cells differ gives an attribute with all of them."""
    _, item, table, row = manifest_rows[0]
    if ORDER.name in table.indices:
        table.account.skip_column(table.indices[ORDER.name], "horizons are ordered by their top rows")
    metadata = item.metadata
    for manifest_row in manifest_rows[1:]:
        metadata = manifest_row.item.metadata | metadata
    if (depth_cm := table.get_number(row, PHOTO_DEPTH.name)) is not None:
        metadata = metadata | {"depth_cm": depth_cm}
    attributes = {}
    for name in dict.fromkeys(name for manifest_row in manifest_rows for name in manifest_row.item.attributes):
        cells = [manifest_row.item.attributes.get(name) for manifest_row in manifest_rows]
        attributes[name] = cells[0] if all(cell == cells[0] for cell in cells) else cells
    return replace(item, metadata=metadata, attributes=attributes)


def read_horizons(rows: Sequence[Row]) -> list[HorizonRecord]:
    """Return the rows that describe horizons, from the top. Raise ImportSourceError unless they are contiguous."""
    horizons = []
    for source, cells in rows:
        numbers = {role.name: _parse_number(source, cells, role.name) for role in NUMBER_ROLES if role.name in cells}
        if numbers or cells.keys() & {"class", "designation"}:
            if not numbers.get("top_row", np.inf) < numbers.get("bottom_row", -np.inf):
                raise ImportSourceError(f"{source}: a horizon needs a top_row, and a greater bottom_row.")
            horizons.append(HorizonRecord(source, cells, numbers, _read_reported_fields(cells, numbers)))
    horizons.sort(key=lambda horizon: horizon.numbers["top_row"])
    for upper, lower in pairwise(horizons):
        if abs(lower.numbers["top_row"] - upper.numbers["bottom_row"]) > 1:
            raise ImportSourceError(f"{lower.source}: its top_row is not the bottom_row of the horizon above it.")
        # A boundary's depth may be reported by either of its horizons.
        if "bottom_cm" in upper.reported_fields:
            lower.reported_fields.setdefault("top_cm", upper.reported_fields["bottom_cm"])
        if "top_cm" in lower.reported_fields:
            upper.reported_fields.setdefault("bottom_cm", lower.reported_fields["top_cm"])
    _check_depth_order(horizons)
    return horizons


def add_reported_fields(label: ProfileLabel, records: Sequence[HorizonRecord]) -> ProfileLabel:
    """Return `label` with the designations, depths and colours of `records`, which has one for each horizon."""
    pairs = zip(label["horizons"], records, strict=True)
    return label | {"horizons": [cast(Horizon, {**horizon, **record.reported_fields}) for horizon, record in pairs]}


def get_scale(horizons: Sequence[HorizonRecord], height_px: int) -> ObservationMetadata:
    """Return the observation's `tape_marks`, from the first and last depth in the table, or nothing without two."""
    marks = sorted(
        [round(min(1, horizon.numbers[f"{end}_row"] / height_px), 4), horizon.numbers[f"{end}_cm"]]
        for horizon in horizons
        for end in ENDS
        if f"{end}_cm" in horizon.numbers
    )
    return {"tape_marks": [marks[0], marks[-1]]} if marks and marks[0][0] < marks[-1][0] else {}


def build_row(horizon: Json, height_px: int) -> Json:
    """Return the cells for a label's horizon, which `read_horizons` reads back to the same reported fields."""
    cells = {column: horizon[column] for column in COLUMNS if column in horizon}
    cells["class"] = horizon["label"]
    for end in ENDS:
        cells[f"{end}_row"] = round(horizon[end] * height_px, 1)
    for column, key in (("colour", "munsell"), ("colour_dry", "munsell_dry")):
        if key in horizon:
            cells[column] = horizon[key]["colour"]
    return cells


def _parse_number(source: str, cells: Mapping[str, str], name: str) -> float:
    number = parse_number(cells[name])
    if number is None:
        raise ImportSourceError(f'{source}: the {name} "{cells[name]}" is not a plain decimal number.')
    return number


def _read_reported_fields(row: Mapping[str, str], numbers: Mapping[str, float]) -> Json:
    """Values that the row marks as estimates are left out."""
    fields: Json = {}
    if "designation" in row:
        fields["designation"] = row["designation"]
    for end in ENDS:
        if f"{end}_cm" in numbers and row.get(f"{end}_source") != ESTIMATED:
            fields[f"{end}_cm"] = numbers[f"{end}_cm"]
    colour = row.get("munsell") or _join_munsell_parts(row) or row.get("colour")
    if colour and row.get("colour_source") != ESTIMATED:
        fields["munsell"] = {"colour": colour, "source": REPORTED}
    if dry_colour := row.get("munsell_dry") or row.get("colour_dry"):
        fields["munsell_dry"] = {"colour": dry_colour, "source": REPORTED}
    return fields


def _join_munsell_parts(row: Mapping[str, str]) -> str:
    if "hue" not in row or "value" not in row:
        return ""
    return f"{row['hue']} {row['value']}/{row.get('chroma', '')}"


def _check_depth_order(horizons: Sequence[HorizonRecord]) -> None:
    """Neighbouring horizons may overlap or leave a gap, but tops and bottoms must each increase downwards."""
    deepest_cm = dict.fromkeys(ENDS, -np.inf)
    for horizon in horizons:
        for end in ENDS:
            depth_cm = horizon.reported_fields.get(f"{end}_cm")
            if depth_cm is None:
                continue
            minimum_cm = max(deepest_cm["top"], deepest_cm[end])
            if depth_cm < minimum_cm:
                raise ImportSourceError(
                    f"{horizon.source}: {end}_cm is {depth_cm:g}, expected at least {minimum_cm:g}. "
                    "Depths increase downwards."
                )
            deepest_cm[end] = depth_cm
