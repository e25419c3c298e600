"""Parses a lab's results, in a wide layout (a column for each property) or a long one (a row for each result)."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from backend.kinds.imports.items import ImportSourceError, Measurement, SampleLocation
from backend.kinds.spectrum.analytes import get_method_key
from backend.kinds.spectrum.headings import parse_heading
from backend.kinds.spectrum.lab_columns import LabColumns
from backend.kinds.spectrum.lab_layers import build_layer_code
from backend.kinds.spectrum.lab_locations import LOCATION_ROLES, LocationReader
from backend.kinds.spectrum.lab_rows import ResultRow, parse_result_rows
from backend.kinds.spectrum.measurements import BELOW_LIMIT, ResultCell, ResultParser
from backend.kinds.vocabulary import Property
from ml.io.account import SourceAccount, format_account
from ml.io.cells.numbers import NumberParser
from ml.io.columns import OverrideLookup, Overrides, Schema, open_mapped_tables
from ml.io.errors import ColumnQuestionError
from ml.io.mapped_tables import MappedTable
from ml.io.roles import PLACE, SAMPLE, Role
from ml.io.sheets import Row
from ml.io.text import normalise_heading

MAX_SHEET_BYTES = 200 * 2**20
MAX_RESULT_COUNT = 2_000_000

PROPERTY = Role(
    "property", "Property, in a row for each result", ("property analyte parameter determinand", "test analysis")
)
VALUE = Role("value", "Value, in a row for each result", ("value result",))
UNIT = Role("unit", "Unit", ("unit units",))
METHOD = Role("method", "Method", ("method",))
QUALIFIER = Role("qualifier", "Qualifier", ("qualifier",))
DETECTION_LIMIT = Role("lod", "Detection limit", ("lod", "mdl", "dl", "detection_limit limit_of_detection"))
REPORTING_LIMIT = Role("loq", "Reporting limit", ("loq", "lor", "pql", "reporting_limit limit_of_quantification"))

_SUMMARY_ROW_NAMES = {"total", "sum", "mean", "average", "median", "min", "max"}
_UNREAD_COLUMN_REASON = "it names no soil property with a unit"


@dataclass(frozen=True)
class LabSheet:
    measurements: list[Measurement]
    remarks: list[str]  # the account of its sheets, columns and rows


def build_schema(properties: Mapping[str, Property]) -> Schema:
    roles = (SAMPLE, *LOCATION_ROLES, PROPERTY, VALUE, UNIT, METHOD, QUALIFIER, DETECTION_LIMIT, REPORTING_LIMIT)
    return Schema(roles, recognise=partial(parse_heading, properties=properties))


def read_sheet(
    content: bytes, properties: Mapping[str, Property], columns: Overrides | OverrideLookup | None = None
) -> LabSheet:
    """Parse a CSV or xlsx file. `properties` are the campaign's, and `columns` renames headings."""
    account = SourceAccount()
    schema = build_schema(properties)
    with open_mapped_tables(content, schema, overrides=columns, account=account, max_bytes=MAX_SHEET_BYTES) as tables:
        measurements = read_lab_tables(tables, properties)
    return LabSheet(measurements, [line.strip() for line in format_account(account.to_json())])


def read_results(results: Sequence[Mapping[str, str]], properties: Mapping[str, Property]) -> LabSheet:
    """Parse records with `sample`, `property` and `value`, and optionally `unit` and `method`."""
    account = SourceAccount()
    sheet_account = account.add_sheet()
    sheet_account.row_count = len(results)
    rows = [
        ResultRow(
            ResultCell(line, result["sample"], result["property"], result["value"]),
            result.get("unit", ""),
            result.get("method", ""),
        )
        for line, result in enumerate(results, 1)
    ]
    texts = [row.cell.text for row in rows]
    parser = ResultParser(partial(NumberParser, texts, texts), sheet_account, "Line {}".format)
    measurements = parse_result_rows(rows, properties, parser)
    if not measurements:
        raise ImportSourceError("It holds no results.")
    return LabSheet(measurements, [line.strip() for line in format_account(account.to_json())[1:]])


def read_lab_tables(
    tables: Sequence[MappedTable], properties: Mapping[str, Property], crs: str = ""
) -> list[Measurement]:
    """Return the results of all sheets. One sheet may give the locations of the samples in another."""
    properties = dict(properties)
    readers = []
    for table in tables:
        if SAMPLE.name in table.indices or PLACE.name in table.indices:
            readers.append(_SheetReader(table, properties, crs))
            properties |= {result.property.code: result.property for result in readers[-1].measurements}
        elif len(tables) > 1:
            table.account.skip("it has no column of sample codes")
    if not readers:
        raise _build_sample_question(max(tables, key=lambda table: len(table.header)))
    if not any(reader.measurements for reader in readers):
        raise ImportSourceError(
            'It holds no results. A column of results names its property and unit, as in "K (mg/kg)".', option="column"
        )
    locations_by_code: dict[str, set[SampleLocation]] = defaultdict(set)
    for reader in readers:
        for code, location in reader.locations:
            locations_by_code[code].add(location)
    for reader in readers:
        reader.measurements = [_fill_location(result, locations_by_code) for result in reader.measurements]
    return _merge_sheets(readers) if len(readers) > 1 else readers[0].measurements


class _SheetReader:
    """Reads one sheet into `measurements`, and into `locations` the upper-case code and location of each row."""

    def __init__(self, table: MappedTable, properties: Mapping[str, Property], crs: str) -> None:
        self.table = table
        self.location_reader = LocationReader(table, crs)
        self.locations: set[tuple[str, SampleLocation]] = set()
        self.measurements: list[Measurement] = []
        if PROPERTY.name in table.indices and VALUE.name in table.indices:
            self._read_long_layout(properties)
        else:
            self._read_wide_layout(properties)
        if not self.measurements and not self.locations:
            table.account.skip("it holds no results")

    def _read_long_layout(self, properties: Mapping[str, Property]) -> None:
        table = self.table
        rows = self.location_reader.iter_locations(filter(self._is_data_row, table.iter_rows()))
        self._skip_columns(table.attribute_indices, "it is not part of a result")
        create_number_parser = partial(table.create_number_parser, table.indices[VALUE.name])
        parser = ResultParser(create_number_parser, table.account, table.locate)
        self.measurements = parse_result_rows(self._iter_result_rows(rows), properties, parser)

    def _iter_result_rows(self, rows: Iterable[tuple[Row, SampleLocation | None]]) -> Iterator[ResultRow]:
        table = self.table
        for count, (row, location) in enumerate(rows, 1):
            _check_result_count(count)
            text = self._read_value(row)
            name = row[1][table.indices[PROPERTY.name]]  # "NA" may be sodium
            cell = ResultCell(row[0], self._read_sample(row, location), name, text, location)
            yield ResultRow(cell, table.get_text(row, UNIT.name), table.get_text(row, METHOD.name))

    def _read_value(self, row: Row) -> str:
        """Return the row's result with its qualifier. One such as "<LOD" takes the row's limit of that kind."""
        text = self.table.get_text(row, VALUE.name)
        if BELOW_LIMIT.fullmatch(text):
            role = REPORTING_LIMIT if text.lower().endswith(("loq", "lor")) else DETECTION_LIMIT
            limit = self.table.get_text(row, role.name).lstrip("< ")
            return f"<{limit}" if limit else text
        if text and not text.startswith(("<", ">")):
            return self.table.get_text(row, QUALIFIER.name) + text
        return text

    def _read_wide_layout(self, properties: Mapping[str, Property]) -> None:
        table = self.table
        for role in (PROPERTY, VALUE, QUALIFIER, DETECTION_LIMIT, REPORTING_LIMIT):
            table.release_role(role.name)
        columns = LabColumns(table, properties, is_strict=True)
        data_rows = (row for row in table.iter_rows() if not columns.skip_subheader(row) and self._is_data_row(row))
        rows = self.location_reader.iter_locations(data_rows)
        self._skip_columns(sorted(set(table.attribute_indices) - set(columns.indices)), _UNREAD_COLUMN_REASON)
        for row, location in rows:
            unit = table.get_text(row, UNIT.name)
            method = table.get_text(row, METHOD.name)
            measurements = columns.read_row(row, self._read_sample(row, location), location, unit=unit, method=method)
            if columns.indices and not measurements:
                table.account.skip_row(row[0], "it holds no result")
            self.measurements += measurements
            _check_result_count(len(self.measurements))

    def _is_data_row(self, row: Row) -> bool:
        is_summary = normalise_heading(self.table.get_text(row, SAMPLE.name)) in _SUMMARY_ROW_NAMES
        if is_summary:
            self.table.account.skip_row(row[0], "a summary of other rows")
        return not is_summary

    def _read_sample(self, row: Row, location: SampleLocation | None) -> str:
        """Return the row's sample code, and record its location. Without a column of codes, the location names it."""
        sample = self.table.get_text(row, SAMPLE.name)
        if SAMPLE.name not in self.table.indices and location and location.place:
            sample = build_layer_code(location.place, location.top_cm, location.bottom_cm, location.horizon)
        if sample and location:
            self.locations.add((sample.upper(), location))
        return sample

    def _skip_columns(self, indices: Sequence[int], default_reason: str) -> None:
        for index in indices:
            self.table.account.skip_column(index, self.location_reader.unread_reasons.get(index, default_reason))


def _build_sample_question(table: MappedTable) -> ColumnQuestionError:
    table.account.skip("")
    headings = ", ".join(f'"{key[:40]}"' for key in table.keys[:20])
    return ColumnQuestionError(
        f'No header row with a "sample" column was found. The headings are: {headings}.',
        role=SAMPLE.name,
        candidates=[table.keys[index] for index in table.attribute_indices[:100]],
        sheet=table.name,
    )


def _check_result_count(result_count: int) -> None:
    if result_count > MAX_RESULT_COUNT:
        raise ImportSourceError(f"A sheet may hold {MAX_RESULT_COUNT:,} results. Divide it into several files.")


def _fill_location(measurement: Measurement, locations_by_code: Mapping[str, set[SampleLocation]]) -> Measurement:
    """Give a result without a location the only one that other rows give its sample code."""
    locations = locations_by_code.get(measurement.sample.upper(), ())
    if measurement.location or len(locations) != 1:
        return measurement
    return replace(measurement, location=next(iter(locations)))


def _merge_sheets(readers: Sequence[_SheetReader]) -> list[Measurement]:
    """Return all results. Two sheets may repeat a result, but nothing shows that different values are replicates."""
    sources: dict[tuple[object, ...], _SheetReader] = {}
    values: dict[tuple[object, ...], set[float]] = defaultdict(set)
    measurements = []
    for reader in readers:
        for result in reader.measurements:
            key = (result.sample.upper(), result.location, result.property.code, get_method_key(result.method))
            source = sources.setdefault(key, reader)
            if source is reader:
                values[key].add(result.value)
                measurements.append(result)
            elif result.value in values[key]:
                reader.table.account.skip_cell(result.line, f'it repeats the sheet "{source.table.name}"')
            else:
                raise ImportSourceError(
                    f'{reader.table.locate(result.line)}: the sheet "{source.table.name}" gives "{result.sample}" '
                    f"another {result.property.name}. Add a column of depths, or keep one of the sheets."
                )
    return measurements
