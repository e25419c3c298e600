"""The rows of a file as text: delimited text, plain or gzipped, each sheet of an xlsx workbook, or a file of points."""

import csv
import gzip
import io
import re
import tempfile
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Protocol

from ml.io.account import SourceAccount
from ml.io.errors import InputError
from ml.io.text import detect_encoding, read_encoding_sample, validate_encoding

if TYPE_CHECKING:
    from rasterio.crs import CRS

MAX_LINE_LENGTH = 2**24
MAX_SHEETS = 200
GEOMETRY_HEADINGS = ("geometry_x", "geometry_y")  # the columns that hold a point file's coordinates

_ZIP_MAGIC = b"PK\x03\x04"
_GZIP_MAGIC = b"\x1f\x8b"
_OLE_MAGIC = b"\xd0\xcf\x11\xe0"
_VECTOR_START = re.compile(rb'SQLite format 3\0|\0\0\x27\x0a|(\xef\xbb\xbf)?\s*\{\s*"')  # GeoPackage, .shp, GeoJSON
_INVALID_WORKBOOK_MESSAGE = "The workbook is damaged, or is not xlsx."
_FORMAT_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]')

type Source = Path | bytes | IO[bytes]
type Row = tuple[int, list[str]]  # the line number and the cells
type Rows = Iterator[Row]


class RowReader(Protocol):
    def __call__(self, *, strict: bool) -> Rows:
        """Yield the non-empty rows, from the first. A quoting error raises if `strict` is set, or else ends them."""


@dataclass(frozen=True)
class Sheet:
    name: str
    readers: Sequence[RowReader]  # alternative interpretations: one for each separator
    has_typed_cells: bool = False
    is_hidden: bool = False
    is_vector_layer: bool = False  # the first row is the header, and the other rows are numbered from 1
    crs: CRS | None = None


def open_sheets(
    source: Source, stack: ExitStack, account: SourceAccount, *, encoding: str, separators: str, max_bytes: int
) -> list[Sheet]:
    """Return the sheets of `source`, which can be read until `stack` closes, and set `account.encoding`."""
    if encoding:
        validate_encoding(encoding)
    if isinstance(source, Path) and not source.is_file():
        raise InputError(f"There is no file {source.name}.")
    content = source if isinstance(source, Path | bytes) else _copy_to_temporary_file(source, stack, max_bytes)
    _check_size(len(content) if isinstance(content, bytes) else content.stat().st_size, max_bytes)
    with _translate_file_errors():
        if _read_start(content).startswith(_GZIP_MAGIC):
            with _open_binary(content) as file, gzip.open(file) as unpacked:
                content = _copy_to_temporary_file(unpacked, stack, max_bytes)
        start = _read_start(content)
        member_names = _list_zip_members(content, max_bytes) if start.startswith(_ZIP_MAGIC) else None
    if start.startswith(_OLE_MAGIC):
        raise InputError("This is an old or protected Excel file. Save it as xlsx or CSV.")
    if _VECTOR_START.match(start) or any(name.lower().endswith(".shp") for name in member_names or ()):
        path = content if isinstance(content, Path) else _copy_to_temporary_file(io.BytesIO(content), stack, max_bytes)
        return _open_point_layers(path, account, encoding, max_bytes)
    if member_names is not None:
        return _open_worksheets(stack.enter_context(_open_binary(content)), max_bytes)
    with _open_binary(content) as file:
        account.encoding = encoding or detect_encoding(read_encoding_sample(file))
    return [Sheet("", [partial(_read_delimited_rows, content, account, separator) for separator in separators])]


@contextmanager
def _translate_file_errors() -> Iterator[None]:
    try:
        yield
    except (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error) as error:
        raise InputError("The file is damaged or cut short.") from error


def _open_binary(content: Path | bytes) -> IO[bytes]:
    return io.BytesIO(content) if isinstance(content, bytes) else content.open("rb")


def _read_start(content: Path | bytes) -> bytes:
    with _open_binary(content) as file:
        return file.read(256)


def _copy_to_temporary_file(file: IO[bytes] | gzip.GzipFile, stack: ExitStack, max_bytes: int) -> Path:
    """Copy the rest of `file`, so that several readers can be open at once."""
    path = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "table"
    with path.open("wb") as copy, _translate_file_errors():
        while block := file.read(2**20):
            copy.write(block)
            _check_size(copy.tell(), max_bytes)
    return path


def _list_zip_members(content: Path | bytes, max_bytes: int) -> list[str]:
    with _open_binary(content) as file, zipfile.ZipFile(file) as archive:
        _check_size(sum(member.file_size for member in archive.infolist()), max_bytes)
        return archive.namelist()


def _check_size(byte_count: int, max_bytes: int) -> None:
    if byte_count > max_bytes:
        raise InputError(f"The table is over the limit of {max_bytes // 2**20:,} MB, unpacked.")


def _read_delimited_rows(content: Path | bytes, account: SourceAccount, separator: str, *, strict: bool) -> Rows:
    with io.TextIOWrapper(_open_binary(content), account.encoding, "replace") as text:
        lines = _iter_lines(text.readline, account)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
        try:
            for raw_cells in reader:
                cells = list(map(str.strip, raw_cells))
                if any(cells):
                    yield reader.line_num, cells
        except csv.Error as error:
            if strict:
                raise InputError(f"Line {reader.line_num}: {error}. Look for a stray quotation mark.") from error
        except UnicodeError as error:
            raise InputError(f"The text is not in {account.encoding}.", option="encoding") from error


def _iter_lines(read_line: Callable[[int], str], account: SourceAccount) -> Iterator[str]:
    while line := read_line(MAX_LINE_LENGTH):
        if len(line) == MAX_LINE_LENGTH:
            raise InputError(f"A line is over the limit of {MAX_LINE_LENGTH:,} characters.")
        if "\N{REPLACEMENT CHARACTER}" in line:
            account.add_note(f"Some characters are not valid in {account.encoding}. Check the encoding.")
        yield line.replace("\0", "").removeprefix("\ufeff")


def _open_point_layers(path: Path, account: SourceAccount, encoding: str, max_bytes: int) -> list[Sheet]:
    from ml.io.vectors import read_point_layers

    def read_rows(layer: Any, *, strict: bool) -> Rows:
        yield 0, [*GEOMETRY_HEADINGS, *layer.columns]
        yield from enumerate(layer.iter_cells(), 1)

    layers = read_point_layers(path, encoding, max_bytes)
    account.encoding = layers[0].encoding
    return [
        Sheet(layer.name, [partial(read_rows, layer)], has_typed_cells=True, is_vector_layer=True, crs=layer.crs)
        if layer.has_points
        else Sheet(layer.name, [])
        for layer in layers
    ]


def _open_worksheets(file: IO[bytes], max_bytes: int) -> list[Sheet]:
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"):
            workbook = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
    except Exception as error:  # openpyxl propagates the exceptions of its parsers
        raise InputError(_INVALID_WORKBOOK_MESSAGE) from error
    if len(workbook.worksheets) > MAX_SHEETS:
        raise InputError(f"The workbook has {len(workbook.worksheets):,} sheets, and the limit is {MAX_SHEETS}.")
    return [
        Sheet(
            sheet.title,
            [partial(_read_worksheet_rows, sheet, max_bytes)],
            has_typed_cells=True,
            is_hidden=sheet.sheet_state != "visible",
        )
        for sheet in workbook.worksheets
    ]


def _read_worksheet_rows(sheet: Any, max_bytes: int, *, strict: bool) -> Rows:
    sheet.reset_dimensions()  # some programs write incorrect ones
    csv_byte_count = 0
    try:
        for line, raw_cells in enumerate(sheet.iter_rows(), 1):
            # One distant cell takes a few bytes in the file, but implies many empty cells.
            csv_byte_count += 1 + len(raw_cells)
            _check_size(csv_byte_count, max_bytes)
            cells = list(map(_format_cell, raw_cells))
            if any(cells):
                yield line, cells
    except InputError:
        raise
    except Exception as error:
        raise InputError(_INVALID_WORKBOOK_MESSAGE) from error


def _format_cell(cell: Any) -> str:
    value = cell.value
    if type(value) in (int, float):
        return _get_number_formatter(cell.number_format or "")(value)
    return "" if value is None else str(value).strip()


@lru_cache(maxsize=256)
def _get_number_formatter(number_format: str) -> Callable[[float], str]:
    """Return a function that keeps all digits, and a format's percent sign or leading zeros."""
    if "%" in _FORMAT_LITERAL.sub("", number_format):
        return lambda value: f"{100 * value:.10g}%"  # Excel stores 23% as 0.23
    if re.search(r'\\%|" ?%"', number_format):  # a literal sign, which does not scale
        return lambda value: f"{value}%"
    if re.fullmatch("00+", number_format):
        return lambda value: str(value).zfill(len(number_format))
    return str
