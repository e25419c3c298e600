"""Reading of scan tables: wide, with a column for each band, or long, with a row for each band."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from ml.contract import UnreadableFileError
from ml.io.cells.missing import MISSING_VALUES
from ml.io.cells.numbers import parse_number, parse_number_array
from ml.io.errors import CellError, InputError
from ml.io.tables import MAX_TABLE_BYTES, Table, open_tables
from ml.io.text import normalise_heading
from ml.spectra.readers.bands import BandRange, find_band_ranges
from ml.spectra.readers.signals import extract_scans, has_white_reference, mask_named_signals
from ml.spectra.readers.units import Units

# In order of preference: a table may have both a sample's code and a running number.
SAMPLE_HEADINGS = (
    *("sample", "sample_id", "sampleid", "sample_code", "sample_name", "sample_no", "sample_number"),
    *("id_layer_uuid_txt", "bag", "bag_code", "code", "point_id", "pointid", "id", "name"),
)
REMARK_SAMPLE_SIZE = 20
SEPARATORS = ",;\t| "
_WHOLE_NUMBER = re.compile(r"[1-9]\d\d|[1-9]\d?[.,]\d{3}")
_MIXED_COLUMNS_MESSAGE = "Keep one column of wavelengths, and columns of values that are all in one unit."
NO_SCAN_MESSAGE = (
    "This is no scan: it is not ASD, SED, SIG, OPUS, JCAMP-DX or JSON, nor a table that has wavelengths along its "
    "header or down a column."
)


@dataclass(frozen=True)
class ScanRow:
    line: int
    details: list[str]  # the cells that are not bands
    values: np.ndarray


@dataclass(frozen=True)
class ScanTable:
    axis_values: np.ndarray  # wavelengths or wavenumbers
    units: Units
    headings: list[str]  # of each row's `details`
    rows: Iterator[ScanRow]
    is_wide: bool

    @property
    def sample_column(self) -> int | None:
        """The index in `headings` of the sample code, or None.

        Without one of SAMPLE_HEADINGS, it is a first column whose heading is empty or only names the units.
        """
        headings = list(map(normalise_heading, self.headings))
        for sample_heading in SAMPLE_HEADINGS:
            if sample_heading in headings:
                return headings.index(sample_heading)
        if headings and (not headings[0] or Units.from_text(self.headings[0]).axis):
            return 0
        return None


def read_scan_table(content: bytes, max_bytes: int = MAX_TABLE_BYTES) -> ScanTable:
    """Parse a CSV or Excel file. Of a wide table with several spectral ranges, only the longest is read."""
    try:
        with open_tables(content, score_header, separators=SEPARATORS, max_bytes=max_bytes) as tables:
            table = max(tables, key=lambda table: score_header(table.header), default=None)
            if table is None:
                raise UnreadableFileError(NO_SCAN_MESSAGE)
            if band_ranges := find_band_ranges(tuple(table.header)):
                return _read_wide_table(table, band_ranges)
            return read_long_table(table)
    except InputError as error:
        raise UnreadableFileError(str(error)) from error


def score_header(cells: list[str]) -> float:
    """Score a row as the start of a table: a wide table's header above 1, a long table's first data row up to 1."""
    if band_ranges := find_band_ranges(tuple(cells)):
        return len(band_ranges[0].columns)
    first_cells = cells[:6]
    number_count = sum(parse_number(cell) is not None for cell in first_cells)
    blank_count = sum(cell in MISSING_VALUES for cell in first_cells)
    is_band_without_value = len(cells) == 2 and number_count == 1 and blank_count == 1
    if number_count >= 2 or is_band_without_value:
        return (number_count + blank_count) / len(first_cells)
    return 0


def check_band_columns(table: Table, band_ranges: Sequence[BandRange]) -> None:
    """Raise UnreadableFileError for another heading among the bands, which is probably a mistyped wavelength."""
    band_columns = {column for bands in band_ranges for column in bands.columns}
    for bands in band_ranges:
        for column in range(bands.columns[0], bands.columns[-1]):
            if column not in band_columns and table.header[column]:
                raise UnreadableFileError(
                    'Line %(line)s: the heading "%(heading)s" stands among the wavelengths.',
                    line=table.line,
                    heading=table.header[column],
                )


def get_wide_units(table: Table, bands: BandRange) -> Units:
    """Return the units that the headings of `bands`, the first heading or the title name."""
    units = bands.units
    # The first heading may be "wavelength (nm) / absorbance". Without an axis, its unit may be that of a property.
    corner_units = Units.from_text(table.header[0])
    if corner_units.axis:
        units = units.with_defaults(corner_units)
    return units.with_defaults(_parse_title_units(table.title))


def _read_wide_table(table: Table, band_ranges: Sequence[BandRange]) -> ScanTable:
    check_band_columns(table, band_ranges)
    header = table.header
    bands = band_ranges[0].columns
    detail_columns = sorted(set(range(len(header))) - set(bands))

    def iter_rows() -> Iterator[ScanRow]:
        for line, cells in table.iter_raw_rows():
            if cells == header or not any(cells[1:]):  # a repeated header, or a remark
                continue
            if any(cells[len(header) :]):
                raise UnreadableFileError("Line %(line)s has more cells than the header.", line=line)
            cells += [""] * (len(header) - len(cells))
            details = [cells[column] for column in detail_columns]
            yield ScanRow(line, details, _parse_values([cells[column] for column in bands], line))

    headings = [header[column] for column in detail_columns]
    units = get_wide_units(table, band_ranges[0])
    return ScanTable(np.array(band_ranges[0].axis_values), units, headings, iter(list(iter_rows())), is_wide=True)


def read_long_table(table: Table) -> ScanTable:
    """Parse a table whose `header` is its first data row, and whose headings are the last rows of its `title`."""
    width = max(column for column, cell in enumerate(table.header) if cell or column < 2) + 1
    heading_rows = [row for row in table.title[-2:] if len(row) >= width and not any(row[width:])]  # names, units
    headings = [" ".join(row[column] for row in heading_rows).strip() for column in range(width)]
    column_units = list(map(Units.from_text, headings))
    axis_column, signal_columns = _select_long_columns(headings, column_units, table)
    allows_extra_cells = bool(heading_rows) and len(heading_rows[-1]) != width

    rows = []
    for line, cells in chain([(table.line, table.header)], table.iter_raw_rows()):
        is_remark = not any(cells[1:]) and parse_number(cells[0]) is None
        if cells in heading_rows or is_remark:
            continue
        if any(cells[width:]) and not allows_extra_cells:
            raise UnreadableFileError("Line %(line)s has more cells than the header.", line=line)
        cells = cells + [""] * (width - len(cells))
        rows.append((line, [cells[column] for column in (axis_column, *signal_columns)]))
    _remove_thousands_separators([cells for _, cells in rows])
    values = np.array([_parse_values(cells, line) for line, cells in rows]).T
    scans = extract_scans([headings[column] for column in signal_columns], values[1:])
    value_columns = [signal_columns[index] for index in scans.indices]
    quantities = {column_units[column].quantity for column in value_columns} - {""}
    if len(quantities) > 1 and not scans.is_divided:
        raise UnreadableFileError(_MIXED_COLUMNS_MESSAGE)

    has_percent_signs = table.header[value_columns[0]].endswith("%")
    quantity = "percent" if has_percent_signs else column_units[value_columns[0]].quantity
    if scans.is_divided:
        quantity = "fraction"
    units = Units(column_units[axis_column].axis, quantity).with_defaults(_parse_title_units(table.title))
    scan_rows = (
        ScanRow(table.line, [headings[column]], scan) for column, scan in zip(value_columns, scans.values, strict=True)
    )
    return ScanTable(values[0], units, ["sample"], scan_rows, is_wide=False)


def _remove_thousands_separators(rows: Sequence[list[str]]) -> None:
    """Edit the columns of whole numbers that run from such as 990 to 1,000. Elsewhere, 1,000 is a decimal number."""
    for index, cells in enumerate(zip(*rows, strict=True)):
        if all(map(_WHOLE_NUMBER.fullmatch, cells)) and sum(map(str.isdecimal, cells)) > 1:
            for row in rows:
                row[index] = re.sub("[.,]", "", row[index])


def _select_long_columns(headings: Sequence[str], column_units: Sequence[Units], table: Table) -> tuple[int, list[int]]:
    """Return the column of wavelengths, and the columns of signals."""
    columns = range(len(headings))
    axis_candidates = (
        column for column in columns if column_units[column].axis or re.search("(?i)wave|wvl|lambda", headings[column])
    )
    axis_column = next(axis_candidates, 0)
    quantities = [units.quantity for units in column_units]
    numeric_columns = [column for column in columns if column != axis_column and not _holds_remarks(table, column)]
    is_signal = mask_named_signals([headings[column] for column in numeric_columns])
    candidates = [
        column
        for column, is_named in zip(numeric_columns, is_signal, strict=True)
        if column > axis_column or quantities[column] or is_named
    ]
    if not candidates:
        raise UnreadableFileError(_MIXED_COLUMNS_MESSAGE)
    if has_white_reference([headings[column] for column in candidates]):
        return axis_column, candidates
    return axis_column, [column for column in candidates if quantities[column] not in ("", "other")] or candidates


def _holds_remarks(table: Table, column: int) -> bool:
    """Return whether a column's first cells have text, and no number."""
    cells = [table.header[column], *(cells[column] for _, cells in table.sample_rows[:REMARK_SAMPLE_SIZE])]
    texts = [cell.removesuffix("%") for cell in cells if cell not in MISSING_VALUES]
    return bool(texts) and all(parse_number(text) is None for text in texts)


def _parse_title_units(title: Sequence[Sequence[str]]) -> Units:
    """Return only the unambiguous units of a title, which may also mention an unrelated percentage or resolution."""
    text = " ".join(cell for row in title for cell in row).lower()
    quantity_words = [word for word in ("absorbance", "reflectance", "transmittance") if word in text]
    axes = [axis for word, axis in (("wavenumber", "cm-1"), ("(nm)", "nm")) if word in text]
    quantity = Units.from_text(quantity_words[0]).quantity if len(quantity_words) == 1 else ""
    axis = axes[0] if len(axes) == 1 else ""
    return Units(axis, quantity)


def _parse_values(cells: Sequence[str], line: int) -> np.ndarray:
    """Return `cells` as floats, with NaN for a blank. `line` is for the error message."""
    try:
        return parse_number_array(cells)
    except CellError as error:
        raise UnreadableFileError(f"Line {line}: {error}.") from error
