"""Reads where the sample in each row of a lab sheet or a library was taken."""

from collections.abc import Iterator

from backend.kinds.imports.items import ImportSourceError, SampleLocation
from backend.kinds.imports.rows import iter_positions
from backend.kinds.spectrum.headings import find_depth
from backend.kinds.spectrum.lab_layers import Depths
from ml.io.mapped_tables import MappedTable
from ml.io.roles import BOTTOM, DEPTH, PLACE, POSITION_ROLES, SAMPLE, TOP, Role, X, Y
from ml.io.sheets import Row, Rows
from ml.io.text import normalise_heading
from ml.metadata import ObservationMetadata

HORIZON = Role("horizon", "Horizon or layer", ("horizon horizon_designation hzname", "layer"))
SAMPLING_DATE = Role(
    "sampling_date",
    "Sampling date",
    ("sampling_date sample_date date_sampled collection_date date_collected survey_date", "season", "year", "date"),
)
LOCATION_ROLES = (PLACE, TOP, BOTTOM, DEPTH, *POSITION_ROLES, HORIZON, SAMPLING_DATE)


def release_unplaceable_coordinates(table: MappedTable, crs: str) -> list[int]:
    """Make x and y attributes if their coordinate system is unknown, and return their indices."""
    if crs or table.crs:
        return []
    indices = [table.indices[role.name] for role in (X, Y) if role.name in table.indices]
    table.release_role(X.name)
    table.release_role(Y.name)
    return indices


def release_named_depths(table: MappedTable) -> int | None:
    """Make a depth column an attribute if it holds words such as "topsoil", and return its index."""
    index = table.indices.get(DEPTH.name)
    if index is None:
        return None
    texts = [table.get_text(row, DEPTH.name) for row in table.table.sample_rows]
    if not any(texts) or any(character.isdigit() for text in texts for character in text):
        return None
    table.release_role(DEPTH.name)
    return index


def read_depths(table: MappedTable, row: Row) -> Depths:
    """Return the row's depths, or else those in the sheet's name: some workbooks have a sheet for each depth."""
    depths = table.get_depths(row)
    sheet_depths = find_depth(table.name)
    return sheet_depths if sheet_depths and depths == (None, None) else depths


class LocationReader:
    """Reads the place, layer and position of a lab sheet's rows. `crs` is that of the columns x and y.

    Attributes:
        unread_reasons: Why a column that has a role of a location is not read, by index.
    """

    def __init__(self, table: MappedTable, crs: str) -> None:
        self.table = table
        self.crs = crs
        unplaceable_indices = release_unplaceable_coordinates(table, crs)
        self.unread_reasons = dict.fromkeys(unplaceable_indices, "no coordinate system (CRS) is given")
        named_depth_index = release_named_depths(table)
        if named_depth_index is not None:
            table.assign_role(named_depth_index, HORIZON.name)
        if any(role.name in table.indices for role in (TOP, BOTTOM, DEPTH)):
            self._release_role(HORIZON, "the depth identifies the layer")
        date_index = table.indices.get(SAMPLING_DATE.name)
        is_plain_date = date_index is not None and normalise_heading(table.headings[date_index]) == "date"
        if is_plain_date and SAMPLE.name in table.indices:
            self._release_role(SAMPLING_DATE, "it may be the date of analysis")

    def iter_locations(self, rows: Rows) -> Iterator[tuple[Row, SampleLocation | None]]:
        """Return each of `rows` with its location, or None. The coordinate columns not used become attributes."""
        role_indices = set(self.table.indices.values())
        positions = iter_positions(self.table, self.crs, rows=rows)
        unused_indices = role_indices.difference(self.table.indices.values())
        self.unread_reasons |= dict.fromkeys(unused_indices, "it is not part of the position that is read")
        return ((row, self._read_location(row, position)) for row, position in positions)

    def _read_location(self, row: Row, position: ObservationMetadata) -> SampleLocation | None:
        top_cm, bottom_cm = read_depths(self.table, row)
        if top_cm is not None and bottom_cm is not None and top_cm > bottom_cm:
            raise ImportSourceError(
                f"{self.table.locate(row[0])}: the top, {top_cm:g} cm, lies below the bottom, {bottom_cm:g} cm."
            )
        coordinates = (position.get("longitude") or 0, position.get("latitude") or 0)
        location = SampleLocation(
            place=self.table.get_text(row, PLACE.name),
            top_cm=top_cm,
            bottom_cm=bottom_cm,
            position=coordinates if any(coordinates) else None,
            horizon=self.table.get_text(row, HORIZON.name),
            date=self.table.get_text(row, SAMPLING_DATE.name).removesuffix(" 00:00:00"),
        )
        return None if location == SampleLocation() else location

    def _release_role(self, role: Role, reason: str) -> None:
        if role.name in self.table.indices:
            self.unread_reasons[self.table.indices[role.name]] = reason
            self.table.release_role(role.name)
