"""Finds and reads the columns of lab values in a table that has a column for each property."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from backend.kinds.imports.items import ImportSourceError, Measurement, SampleLocation
from backend.kinds.spectrum.catalogue import STANDARD_PROPERTIES
from backend.kinds.spectrum.headings import Heading, parse_heading
from backend.kinds.spectrum.measurements import ResultCell, ResultParser, infer_texture_unit
from backend.kinds.spectrum.ossl_lucas import complete_lucas_headings
from backend.kinds.vocabulary import Property
from ml.io.cells.numbers import parse_number
from ml.io.cells.units import extract_length_unit, extract_unit
from ml.io.errors import ColumnQuestionError
from ml.io.mapped_tables import MappedTable
from ml.io.roles import BOTTOM, DEPTH, SAMPLE, TOP
from ml.io.sheets import Row
from ml.spectra.limits import TEXTURE_PROPERTIES

RESULT_ROLE = "lab_value"
ROWS_PER_TOLERATED_ERROR = 20
UNIT_SAMPLE_SIZE = 20  # the rows in which a unit is sought, if the heading has none

_SUBHEADER_LABELS = {
    "units": re.compile(r"(?i)units?:?"),
    "methods": re.compile(r"(?i)(test )?methods?( code| ref\w*\.?)?:?"),
    "detection limits": re.compile(
        r"(?i)(lo[dqr]|mdl|pql|(detection|reporting) limits?|limits? of (detection|reporting|quanti\w+)):?"
    ),
    "uncertainties": re.compile(r"(?i)(measurement )?uncertaint(y|ies)( \(.*\))?:?"),
}


@dataclass(frozen=True)
class _Column:
    index: int
    name: str
    unit: str  # from the rows below the header, like `method`
    method: str
    parser: ResultParser


class LabColumns:
    """The lab values of `table`, in those of its free columns, or of `indices`, that name a soil property.

    Args:
        properties: The campaign's, by code.
        is_strict: See `ResultParser`. Without it, call `check_impossible_values` after the last row.
        reads_other_depths: Whether to read a column whose heading has a depth, and so denotes another sample.

    Attributes:
        indices: The columns that are read.
    """

    def __init__(
        self,
        table: MappedTable,
        properties: Mapping[str, Property],
        indices: Sequence[int] | None = None,
        *,
        is_strict: bool = False,
        reads_other_depths: bool = True,
    ) -> None:
        self.table = table
        self.is_strict = is_strict
        self.reads_other_depths = reads_other_depths
        self._campaign_codes = set(properties)
        self._properties = dict(properties)  # a new property takes the unit of its first column
        self._subheaders = _find_subheaders(table)
        self._headings: dict[tuple[int, str, str], Heading | None] = {}
        self._texture_unit = ""
        self._measured_row_count = 0
        names = complete_lucas_headings(table.headings)
        indices = table.free_indices if indices is None else indices
        candidates = (self._build_column(index, names[index]) for index in indices)
        self._columns = list(filter(None, candidates))
        self.indices = [column.index for column in self._columns]
        self._check_distinct_columns()
        self._infer_texture_unit()
        self._apply_depth_units()
        for column, heading in self._iter_headings():
            table.account.read_column(column.index, RESULT_ROLE, describe_heading(heading))

    def skip_subheader(self, row: Row) -> bool:
        """Return whether `row` gives the columns' units, methods or detection limits, and enter it in the account."""
        content = next((content for content, (line, _) in self._subheaders.items() if line == row[0]), "")
        label = self.table.get_text(row, SAMPLE.name) or next(filter(None, row[1]), "")
        if content := content or _get_subheader_content(label):  # such a row may also follow the results
            self.table.account.skip_row(row[0], f"it gives {content}")
        return bool(content)

    def read_row(
        self, row: Row, sample: str, location: SampleLocation | None = None, *, unit: str = "", method: str = ""
    ) -> list[Measurement]:
        """Return the results in `row`. `unit` and `method` apply to the columns that name none."""
        line, cells = row
        measurements = []
        for column in self._columns:
            text = cells[column.index]
            heading = text and self._get_heading(column, unit, method)
            if not heading:
                continue
            if measurement := column.parser.parse(ResultCell(line, sample, column.name, text, location), heading):
                measurements.append(measurement)
        self._measured_row_count += bool(measurements)
        return measurements

    def check_impossible_values(self) -> None:
        """Raise ImportSourceError if so many values were left out that a unit must be wrong."""
        messages = {line: text for column in self._columns for line, text in column.parser.impossible_values.items()}
        if len(messages) > max(1, self._measured_row_count // ROWS_PER_TOLERATED_ERROR):
            raise ImportSourceError(
                f"{len(messages)} rows hold impossible values, so is a unit wrong? {messages[min(messages)]}",
                option="column",
            )

    def _build_column(self, index: int, name: str) -> _Column | None:
        unit = self._get_subheader_cell("units", index)
        method = self._get_subheader_cell("methods", index)
        heading = parse_heading(name, self._properties, method, unit)
        if not heading or not heading.unit:
            cell_unit = self._find_cell_unit(index)
            completed_heading = cell_unit and parse_heading(name, self._properties, method, cell_unit)
            if completed_heading and completed_heading.property.code in STANDARD_PROPERTIES | self._properties:
                heading = completed_heading
        if not heading or not self._is_lab_value(index, heading):
            return None
        self._properties.setdefault(heading.property.code, heading.property)
        create_number_parser = partial(self.table.create_number_parser, index)
        parser = ResultParser(create_number_parser, self.table.account, self.table.locate, is_strict=self.is_strict)
        parser.detection_limit = self._get_subheader_cell("detection limits", index).lstrip("< ")
        self._headings[index, "", ""] = heading
        return _Column(index, name, unit, method, parser)

    def _is_lab_value(self, index: int, heading: Heading) -> bool:
        """Without a unit, a word such as "gravel" or "EC" may head something else."""
        code = heading.property.code
        if heading.depth_cm and not self.reads_other_depths:
            return False
        if heading.unit or not heading.property.unit or code in self._campaign_codes or code in TEXTURE_PROPERTIES:
            return True
        return self.is_strict and any(parse_number(cells[index]) for _, cells in self.table.table.sample_rows)

    def _find_cell_unit(self, index: int) -> str:
        """Return the unit in the column's first cells, or in a column of units."""
        rows = self.table.table.sample_rows[:UNIT_SAMPLE_SIZE]
        texts = [*(cells[index] for _, cells in rows), *(self.table.get_text(row, "unit") for row in rows)]
        return next(filter(None, (extract_unit(text)[0] for text in texts if parse_number(text) is None)), "")

    def _get_subheader_cell(self, content: str, index: int) -> str:
        text = self._subheaders[content][1][index] if content in self._subheaders else ""
        return "" if _get_subheader_content(text) else text

    def _get_heading(self, column: _Column, unit: str = "", method: str = "") -> Heading | None:
        key = (column.index, unit, method)
        if key not in self._headings:
            unit = column.unit or unit or self._find_cell_unit(column.index)
            heading = parse_heading(column.name, self._properties, column.method or method, unit)
            self._headings[key] = heading and apply_texture_unit(heading, self._texture_unit)
        return self._headings[key]

    def _iter_headings(self) -> Iterator[tuple[_Column, Heading]]:
        return ((column, heading) for column in self._columns if (heading := self._get_heading(column)))

    def _check_distinct_columns(self) -> None:
        keys_by_meaning: dict[tuple[object, ...], str] = {}
        for column, heading in self._iter_headings():
            key = self.table.keys[column.index]
            first_key = keys_by_meaning.setdefault((heading.property.code, heading.method, heading.depth_cm), key)
            if first_key != key:
                message = f'Both "{first_key}" and "{key}" could be {heading.property.name}. Keep one.'
                raise ColumnQuestionError(message, candidates=[first_key, key], sheet=self.table.name)

    def _apply_depth_units(self) -> None:
        for role in (TOP, BOTTOM, DEPTH):
            index = self.table.indices.get(role.name)
            if index is not None and (unit := extract_length_unit(self._get_subheader_cell("units", index))[0]):
                self.table.set_unit(index, unit)

    def _infer_texture_unit(self) -> None:
        codes_by_index = {
            column.index: heading.property.code
            for column, heading in self._iter_headings()
            if heading.property.code in TEXTURE_PROPERTIES and not heading.unit
        }
        if len(codes_by_index) < len(TEXTURE_PROPERTIES):
            return
        self._texture_unit = infer_texture_unit(
            (line, code, cells[index])
            for line, cells in self.table.table.iter_raw_rows(strict=False)
            for index, code in codes_by_index.items()
            if index < len(cells)
        )
        for column, heading in self._iter_headings():
            self._headings[column.index, "", ""] = apply_texture_unit(heading, self._texture_unit)


def apply_texture_unit(heading: Heading, unit: str) -> Heading:
    lacks_unit = heading.property.code in TEXTURE_PROPERTIES and not heading.unit
    return replace(heading, unit=unit) if lacks_unit else heading


def describe_heading(heading: Heading) -> str:
    """Return what a column is read as, such as "SOC [soc], in g/kg, Walkley-Black"."""
    unit_text = heading.unit and f"in {heading.unit}"
    depth_text = "{:g}-{:g} cm".format(*heading.depth_cm) if heading.depth_cm else ""
    parts = (f"{heading.property.name} [{heading.property.code}]", unit_text, heading.method, depth_text)
    return ", ".join(filter(None, parts))


def _find_subheaders(table: MappedTable) -> dict[str, Row]:
    """Return the rows of units, methods and detection limits, which labs put under the header, by their content."""
    subheaders = {}
    for row in table.table.sample_rows:
        content = _classify_subheader(table, row)
        if not content:
            break
        subheaders[content] = row
    return subheaders


def _classify_subheader(table: MappedTable, row: Row) -> str:
    cells = row[1]
    sample = table.get_text(row, SAMPLE.name)
    if content := _get_subheader_content(sample) or _get_subheader_content(next(filter(None, cells), "")):
        return content
    if sample or any(parse_number(cell) is not None for cell in cells):
        return ""
    parts = list(map(extract_unit, cells))
    has_values = any(parse_number(text) is not None for _, text in parts)
    return "units" if any(unit for unit, _ in parts) and not has_values else ""


def _get_subheader_content(label: str) -> str:
    return next((content for content, pattern in _SUBHEADER_LABELS.items() if pattern.fullmatch(label)), "")
