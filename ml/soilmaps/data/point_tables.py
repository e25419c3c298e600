"""Reading points with projected or geographic coordinates from a table or a vector file."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from rasterio.crs import CRS

from ml.io.account import SourceAccount
from ml.io.columns import Schema, open_mapped_tables, select_overrides
from ml.io.errors import ColumnQuestionError, InputError, prefix_errors
from ml.io.grid import reproject_points
from ml.io.mapped_tables import MappedTable
from ml.io.positions import PositionReader
from ml.io.roles import POSITION_ROLES, Role
from ml.io.text import normalise_heading

MAX_TABLE_BYTES = 200 * 2**20
POINT_SCHEMA = Schema(POSITION_ROLES, needs_position=True)


@dataclass(frozen=True)
class TableOptions:
    columns: Mapping[str, str] = field(default_factory=dict)  # overrides by heading; those that match none are unused
    encoding: str = ""


DEFAULT_OPTIONS = TableOptions()


@dataclass(frozen=True)
class PointTable:
    """The rows of all sheets that have coordinates."""

    file_name: str
    locations: list[str]  # for messages
    x: np.ndarray  # NaN where the cell is blank
    y: np.ndarray
    crs: CRS
    columns: dict[str, list[str]]  # by heading, without the coordinates
    account: SourceAccount

    def find_heading(self, *names: str) -> str | None:
        """Return the heading that matches the earliest of `names`: exactly, else without case, else without a unit."""
        for name in names:
            role = Role(normalise_heading(name), name)
            candidates = (
                [heading for heading in self.columns if heading == name]
                or [heading for heading in self.columns if normalise_heading(heading) == normalise_heading(name)]
                or [heading for heading in self.columns if role.get_rank(heading) is not None]
            )
            if len(candidates) > 1:
                message = f'{self.file_name}: more than one column could be "{name}": {", ".join(candidates)}.'
                raise ColumnQuestionError(message, role=name, candidates=candidates)
            if candidates:
                return candidates[0]
        return None

    def require_heading(self, name: str) -> str:
        heading = self.find_heading(name)
        if not heading:
            headings = ", ".join(self.columns) or "coordinates"
            raise InputError(f'{self.file_name} has no column "{name}", only: {headings}.')
        return heading

    def get_column(self, name: str) -> list[str]:
        return self.columns[self.require_heading(name)]


@contextmanager
def open_point_tables(
    path: Path, options: TableOptions, extra_roles: Sequence[Role] = (), account: SourceAccount | None = None
) -> Iterator[list[MappedTable]]:
    """Yield the sheets that have coordinates. An InputError, also from the block, is prefixed with the file's name."""
    with (
        prefix_errors(path),
        open_mapped_tables(
            path,
            replace(POINT_SCHEMA, roles=[*POINT_SCHEMA.roles, *extra_roles]),
            overrides=lambda header: select_overrides(header, options.columns),
            encoding=options.encoding,
            account=account,
            max_bytes=MAX_TABLE_BYTES,
        ) as tables,
    ):
        yield tables


def read_points(path: Path, crs: str = "", options: TableOptions = DEFAULT_OPTIONS) -> PointTable:
    """Read points with x and y in `crs`, or with longitude and latitude, which are in WGS 84 by default."""
    account = SourceAccount()
    with open_point_tables(path, options, account=account) as tables:
        return collect_points(tables, crs, account)


def collect_points(tables: Sequence[MappedTable], crs: str, account: SourceAccount) -> PointTable:
    """Concatenate the rows of `tables`, in the coordinate system of the first."""
    readers = [PositionReader(table, crs) for table in tables]
    columns: dict[str, list[str]] = {name: [] for table in tables for name in _index_columns(table)}
    locations = []
    coordinates = []
    for table, reader in zip(tables, readers, strict=True):
        indices = _index_columns(table)
        positions = []
        for row in table.iter_rows():
            line, cells = row
            locations.append(table.locate(line))
            positions.append(reader.read(row) or (np.nan, np.nan))
            for name, column in columns.items():
                column.append(cells[indices[name]] if name in indices else "")
        x, y = np.array(positions, float).reshape(-1, 2).T
        coordinates.append(reproject_points(x, y, reader.crs, readers[0].crs))
    x, y = map(np.concatenate, zip(*coordinates, strict=True))
    return PointTable(account.name, locations, x, y, readers[0].crs, columns, account)


def _index_columns(table: MappedTable) -> dict[str, int]:
    """Return the index of each attribute. A column that was renamed outranks one with that heading in the file."""
    indices = sorted(table.attribute_indices, key=lambda index: table.headings[index] != table.header[index])
    return {table.get_attribute_name(index): index for index in indices}
