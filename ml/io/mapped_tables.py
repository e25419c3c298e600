"""A table whose columns have roles, and whose cells are parsed with the evidence of their columns."""

import re
from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING

from ml.io.cells.dates import depends_on_day_order, infer_day_first, parse_time, parse_time_of_day
from ml.io.cells.missing import MISSING_VALUES, is_missing, is_missing_code
from ml.io.cells.numbers import UNBOUNDED, Bounds, NumberParser, Quantity
from ml.io.cells.units import can_convert, convert_value, extract_length_unit, extract_unit
from ml.io.errors import CellError
from ml.io.roles import BOTTOM, DEPTH, OBSERVED_AT, TIME_OF_DAY, TOP
from ml.io.sheets import Row, Rows
from ml.io.tables import Table

if TYPE_CHECKING:
    from ml.io.columns import Schema

_DEPTH_RANGE = re.compile(r"(\d[\d.,]*) ?([a-z]*?) ?(?:[-\N{EN DASH}\N{EM DASH}~/]|to|a) ?(\d[\d.,]*)\+? ?([a-z]*)")
_DEPTH_BOUNDS = {"m": (-1, 100), "ft": (-3, 300), "cm": (-90, 990), "in": (-30, 900)}

type AttributeValue = str | list[str | None]  # only the export of a form has lists


class MappedTable:
    """One sheet. A `role` argument is a role's name, and a `row` is what `iter_rows` yields.

    Attributes:
        header: The headings in the file.
        headings: The headings after overrides. That of an ignored column is empty.
        indices: The column of each role that has one.
        attribute_indices: The columns that have a heading but no role, and are not ignored.
        free_indices: Those of them that the user has not declared to be attributes.
    """

    def __init__(
        self,
        table: Table,
        schema: Schema,
        headings: Sequence[str],
        indices: Mapping[str, int],
        ignored_indices: Set[int],
        kept_indices: Set[int],
    ) -> None:
        self.table = table
        self.schema = schema
        self.name = table.sheet.name
        self.crs = table.sheet.crs
        self.line = table.line
        self.title = table.title
        self.header = table.header
        self.keys = table.keys
        self.account = table.account
        self.locate = table.locate
        self.headings = list(headings)
        self.indices = dict(indices)
        self._kept_indices = kept_indices
        self._number_parsers: dict[tuple[int, Bounds], NumberParser] = {}
        self._units: dict[int, str] = {}
        for index in ignored_indices:
            self.account.skip_column(index, "ignored as requested")
        for role, index in indices.items():
            self.account.read_column(index, role, schema.get_role(role).label)
        for index, heading in enumerate(self.headings):
            if not heading and index not in ignored_indices and index not in kept_indices:
                self.account.skip_column(index, "it has no heading")
        self._update_free_columns()

    def release_role(self, role: str) -> None:
        """Keep the column of `role`, if there is one, as an attribute."""
        if role in self.indices:
            index = self.indices.pop(role)
            self._kept_indices = self._kept_indices | {index}
            self.account.keep_column(index)
            self._update_free_columns()

    def assign_role(self, index: int, role: str) -> None:
        """Read the column `index` as `role`, which its cells and not its heading imply."""
        self.release_role(role)
        self.indices[role] = index
        self.account.read_column(index, role, self.schema.get_role(role).label)
        self._update_free_columns()

    def iter_rows(self) -> Rows:
        """Yield the data rows, padded to the header's width. Each call starts again from the first."""
        return self.table.iter_rows()

    def get_text(self, row: Row, role: str) -> str:
        """Return the cell of `role`, or an empty string if it is missing or there is no such column."""
        text = row[1][self.indices[role]] if role in self.indices else ""
        return "" if text in MISSING_VALUES else text

    def get_attributes(self, row: Row) -> dict[str, AttributeValue]:
        """Return the cells of `attribute_indices` that are not missing, by `get_attribute_name`."""
        attributes: dict[str, AttributeValue] = {}
        for index in self.attribute_indices:
            if is_missing(row[1][index]):
                self.record_missing_cell(row, index)
            else:
                attributes[self.get_attribute_name(index)] = row[1][index]
        return attributes

    def get_attribute_name(self, index: int) -> str:
        return self.keys[index] if self.headings[index] == self.header[index] else self.headings[index]

    def create_number_parser(self, index: int, bounds: Bounds = UNBOUNDED) -> NumberParser:
        table_cells = (cell for _, cells in self.table.sample_rows for cell in cells)
        has_typed_cells = self.table.sheet.has_typed_cells
        return NumberParser(self.table.iter_column(index), table_cells, bounds, has_typed_cells=has_typed_cells)

    def get_quantity(self, row: Row, index: int, bounds: Bounds = UNBOUNDED) -> Quantity | None:
        """Parse a cell. A missing-value code gives None, and is entered in the account."""
        if (index, bounds) not in self._number_parsers:
            self._number_parsers[index, bounds] = self.create_number_parser(index, bounds)
        try:
            quantity = self._number_parsers[index, bounds].parse_quantity(row[1][index])
        except CellError as error:
            raise self._locate_error(error, row, index) from None
        if quantity is None and row[1][index] not in MISSING_VALUES:
            self._skip_missing_code(row, index)
        return quantity

    def get_number(self, row: Row, role: str, bounds: Bounds = UNBOUNDED) -> float | None:
        """Return the number of `role` in the role's unit, or None if it is missing or there is no such column."""
        if role not in self.indices:
            return None
        index = self.indices[role]
        quantity = self.get_quantity(row, index, bounds)
        if quantity is None:
            return None
        target_unit = self.schema.get_role(role).unit
        unit = quantity.unit or (target_unit and self.get_unit(index)) or target_unit
        if quantity.qualifier or not can_convert(unit, target_unit):
            raise self._locate_error(CellError("is not a plain decimal number"), row, index)
        return convert_value(quantity.value, unit, target_unit)

    def get_unit(self, index: int) -> str:
        """Return the unit in a column's heading. One in the file's heading outranks that in a role's name."""
        if index not in self._units:
            is_role_name = any(self.headings[index] == role.name for role in self.schema.roles)
            headings = [self.headings[index], self.header[index]]
            units = [extract_unit(heading)[0] or extract_length_unit(heading)[0] for heading in headings]
            self._units[index] = (units[1] or units[0]) if is_role_name else (units[0] or units[1])
        return self._units[index]

    def set_unit(self, index: int, unit: str) -> None:
        """Give a column the `unit` that something other than its heading names, such as a row of units."""
        self._units[index] = unit

    def get_time(self, row: Row) -> datetime | None:
        """Return the time of OBSERVED_AT and TIME_OF_DAY. It is naive unless a cell has an offset."""
        index = self.indices.get(OBSERVED_AT.name)
        if index is None:
            return None
        text = row[1][index]
        if is_missing(text):
            self.record_missing_cell(row, index)
            return None
        try:
            time = parse_time(text, self._is_day_first if depends_on_day_order(text) else None)
        except CellError as error:
            raise self._locate_error(CellError(f"{error}. Write it as 2026-07-31 14:05"), row, index) from None
        if time_text := self.get_text(row, TIME_OF_DAY.name):
            with self.locate_errors(row, self.indices[TIME_OF_DAY.name]):
                return datetime.combine(time.date(), parse_time_of_day(time_text))
        return time

    def get_depths(self, row: Row) -> tuple[float | None, float | None]:
        """Return the top and bottom in cm, from TOP and BOTTOM, or else from DEPTH: "0-20", or one depth for both."""
        if TOP.name in self.indices or BOTTOM.name in self.indices or DEPTH.name not in self.indices:
            return self._get_depth(row, TOP.name), self._get_depth(row, BOTTOM.name)
        index = self.indices[DEPTH.name]
        match = _DEPTH_RANGE.fullmatch(row[1][index].lower())
        if not match:
            depth = self._get_depth(row, DEPTH.name)
            return depth, depth
        top_text, top_unit, bottom_text, bottom_unit = match.groups()
        depths = []
        for text in (top_text + (top_unit or bottom_unit), bottom_text + (bottom_unit or top_unit)):
            depths.append(self._get_depth((row[0], [*row[1][:index], text]), DEPTH.name))
        return depths[0], depths[1]

    def record_missing_cell(self, row: Row, index: int) -> None:
        """Enter a missing cell in the account if it holds a code such as -9999."""
        if is_missing_code(row[1][index]):
            self._skip_missing_code(row, index)

    @contextmanager
    def locate_errors(self, row: Row, index: int) -> Iterator[None]:
        """Name the cell in a parser's CellError."""
        try:
            yield
        except CellError as error:
            raise self._locate_error(error, row, index) from None

    def _locate_error(self, error: CellError, row: Row, index: int) -> CellError:
        line, cells = row
        message = f'{self.locate(line)}: the {self.keys[index][:60]} "{cells[index][:40]}" {error}.'
        return CellError(message, option=error.option)

    def _skip_missing_code(self, row: Row, index: int) -> None:
        self.account.skip_cell(row[0], f'{row[1][index]} in "{self.keys[index]}" is a missing-value code')

    def _get_depth(self, row: Row, role: str) -> float | None:
        unit = self.get_unit(self.indices[role]) if role in self.indices else ""
        return self.get_number(row, role, _DEPTH_BOUNDS.get(unit or "cm", UNBOUNDED))

    def _update_free_columns(self) -> None:
        named_indices = {index for index, heading in enumerate(self.headings) if heading} | set(self._kept_indices)
        self.attribute_indices = sorted(named_indices - set(self.indices.values()))
        self.free_indices = [index for index in self.attribute_indices if index not in self._kept_indices]

    @cached_property
    def _is_day_first(self) -> bool | None:
        return infer_day_first(self.table.iter_column(self.indices[OBSERVED_AT.name]))
