"""Reads an observation's position, time, place and split from the rows of a mapped table."""

import math
from collections.abc import Collection, Iterator
from itertools import batched

import numpy as np

from backend.kinds.imports.items import ImportSourceError
from backend.kinds.imports.sources import SPLITS
from ml.io.grid import WGS84, reproject_points
from ml.io.mapped_tables import MappedTable
from ml.io.positions import PositionReader
from ml.io.roles import ACCURACY, OBSERVED_AT, PLACE, POSITION_ROLES, SPLIT, TIME_OF_DAY
from ml.io.sheets import Row, Rows
from ml.metadata import ObservationMetadata

POSITION_DECIMALS = 7  # about 1 cm
BATCH_CELL_COUNT = 100_000  # of the rows that are reprojected at once


def locate_row(file_name: str, table: MappedTable, row: Row) -> str:
    """Return the `source` of a row's item, such as "sites.csv, line 3"."""
    location = table.locate(row[0])
    return f"{file_name}, {location[0].lower()}{location[1:]}"


def iter_positions(
    table: MappedTable, crs: str = "", *, rows: Rows | None = None, rounds_degrees: bool = False
) -> Iterator[tuple[Row, ObservationMetadata]]:
    """Return each row with its position in WGS 84, which is empty if it has none. Reprojected positions are rounded.

    Call this before reading attributes: the coordinate and time columns that are not used become attributes.
    `rows` are those of the table to read, by default all.
    """
    reader = PositionReader(table, crs)
    if OBSERVED_AT.name not in table.indices:
        table.release_role(TIME_OF_DAY.name)
    return _read_positions(table, rows or table.iter_rows(), reader, is_rounded=rounds_degrees or reader.crs != WGS84)


def _read_positions(
    table: MappedTable, table_rows: Rows, reader: PositionReader, *, is_rounded: bool
) -> Iterator[tuple[Row, ObservationMetadata]]:
    batch_size = 1 + BATCH_CELL_COUNT // max(len(table.header), 50)
    for rows in batched(table_rows, batch_size, strict=False):
        points = np.array([reader.read(row) or (np.nan, np.nan) for row in rows])
        is_given = np.isfinite(points[:, 0])
        points[is_given] = np.column_stack(
            reproject_points(points[is_given, 0], points[is_given, 1], reader.crs, WGS84)
        )
        if is_rounded:
            points = points.round(POSITION_DECIMALS)
        for row, (longitude, latitude) in zip(rows, points.tolist(), strict=True):
            if longitude == latitude == 0:  # validation removes it, as from a submission
                table.account.skip_cell(row[0], "the position 0, 0 counts as unknown")
            if math.isfinite(longitude + latitude):
                yield row, {"longitude": longitude, "latitude": latitude}
                continue
            if any(table.get_text(row, role.name) for role in POSITION_ROLES):
                table.account.skip_cell(row[0], "the position is incomplete, or outside its coordinate system")
            yield row, {}


def read_metadata(table: MappedTable, row: Row) -> ObservationMetadata:
    """Return the row's place, position accuracy and time, as far as the table has those roles."""
    metadata: ObservationMetadata = {}
    if place := table.get_text(row, PLACE.name):
        metadata["place"] = place
    accuracy_m = table.get_number(row, ACCURACY.name)
    if accuracy_m is not None:
        metadata["accuracy_m"] = accuracy_m
    if time := table.get_time(row):
        metadata["observed_at"] = time.isoformat()
    return metadata


def read_split(table: MappedTable, row: Row) -> str:
    """Return the stored name of the row's split, or an empty string if it names none."""
    text = table.get_text(row, SPLIT.name)
    if text and text.lower() not in SPLITS:
        raise ImportSourceError(f'{table.locate(row[0])}: the split "{text}" is none of train, validation and test.')
    return SPLITS.get(text.lower(), "")


def list_blank_attributes(table: MappedTable, attributes: Collection[str]) -> list[str]:
    """Return the table's attribute columns that a row's `attributes` lack."""
    if len(attributes) == len(table.attribute_indices):
        return []
    return [name for name in map(table.get_attribute_name, table.attribute_indices) if name not in attributes]
