"""Numbers with either decimal mark, thousands separators, qualifiers and units."""

import math
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ml.io.cells.missing import MISSING_VALUES, is_missing, resembles_missing_code
from ml.io.cells.units import extract_length_unit, extract_unit
from ml.io.errors import CellError

type Bounds = tuple[float, float]

UNBOUNDED = (-math.inf, math.inf)
QUALIFIERS = {"<": "<", "<=": "<", "≤": "<", ">": ">", ">=": ">", "≥": ">", "=": "", "": ""}

_TRANSLATION = str.maketrans(
    "\N{MINUS SIGN}\N{EN DASH}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\N{RIGHT SINGLE QUOTATION MARK}",
    "--   '",
) | {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}  # full-width forms of ASCII
_QUANTITY = re.compile(
    r"(?s)'?(?P<qualifier>[<>]=?|[≤≥=]?) ?"
    r"(?P<number>[-+]?[.,]?\d+(?:[.,' ]\d+)*[.,]?(?:[eE][-+]?\d+)?) ?(?P<unit>.*)"
)
# The last group has three digits. India's earlier ones have two.
_GROUPED_NUMBER = re.compile(
    r"(?P<whole>[-+]?[1-9]\d{0,2}(?P<separator>[.,' ])(?:\d{3}(?P=separator)|\d\d,)*\d{3})"
    r"(?:(?!(?P=separator))(?P<mark>[.,])(?P<fraction>\d+))?"
)
_AMBIGUOUS_NUMBER = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
_OTHER_MARK = {".": ",", ",": "."}


class Quantity(NamedTuple):
    value: float
    qualifier: str = ""  # "<" or ">" for a limit of detection
    unit: str = ""  # if the cell names one


def parse_number(text: str) -> float | None:
    """Return the finite number in `text`, or None. A single point or comma is the decimal mark.

    Use a NumberParser where "1,250" could be 1250.
    """
    text = text.translate(_TRANSLATION).strip()
    match = _GROUPED_NUMBER.fullmatch(text)
    if match and not _AMBIGUOUS_NUMBER.fullmatch(text):
        text = f"{match['whole'].replace(match['separator'], '').replace(',', '')}.{match['fraction'] or 0}"
    try:
        number = float(text.replace(",", ".").replace("_", "?"))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def parse_number_array(cells: Sequence[str]) -> np.ndarray:
    """Return the bands of a scan as floats, with NaN where one is missing. A comma is a decimal mark.

    The CellError's message starts with the invalid cell.
    """
    try:
        values = np.array(cells, float)
    except ValueError:
        values = np.array([_parse_band(cell) for cell in cells])
    for index in np.flatnonzero(values <= -999).tolist():
        if is_missing(cells[index]):
            values[index] = np.nan
    return values


def _parse_band(text: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        number = math.nan if text in MISSING_VALUES else parse_number(text.removesuffix("%"))
    if number is None:
        raise CellError(f'"{text[:40]}" is not a plain decimal number')
    return number


def find_decimal_marks(cells: Iterable[str]) -> set[str]:
    """Return the decimal marks that `cells` imply. A cell such as "1,250" implies none."""
    marks = set()
    for cell in cells:
        match = _QUANTITY.fullmatch(cell.translate(_TRANSLATION))
        if not match or match["unit"] not in ("", "%") or _AMBIGUOUS_NUMBER.fullmatch(match["number"]):
            continue
        if grouped := _GROUPED_NUMBER.fullmatch(match["number"]):
            marks.add(grouped["mark"] or _OTHER_MARK.get(grouped["separator"], ""))
        elif parse_number(match["number"]) is not None:
            marks.update(mark for mark in ".," if mark in match["number"])
    return marks - {""}


class NumberParser:
    """Parses the cells of one column, whose other cells decide whether "1,250" is 1.25 or 1250.

    Args:
        column_cells: The column's cells. They are consumed only when an ambiguous cell is met.
        table_cells: Cells of the whole table, consumed only if the column does not decide.
        bounds: The possible values. A reading outside them loses to one inside, and -99 or 9999 outside them is a
            missing-value code. Other values outside them are returned.
        has_typed_cells: Whether the file stores numbers as such, in which case a point is decimal unless the
            cell or its column shows that it was stored as text.
    """

    def __init__(
        self,
        column_cells: Iterable[str] = (),
        table_cells: Iterable[str] = (),
        bounds: Bounds = UNBOUNDED,
        *,
        has_typed_cells: bool = False,
    ) -> None:
        self._column_cells = column_cells
        self._table_cells = table_cells
        self._bounds = bounds
        self._has_typed_cells = has_typed_cells

    def parse(self, text: str) -> float | None:
        """Return the number, which may have a percent sign, or None if it is missing."""
        quantity = self.parse_quantity(text)
        if quantity and (quantity.qualifier or quantity.unit not in ("", "%")):
            raise CellError("is not a plain decimal number")
        return quantity.value if quantity else None

    def parse_quantity(self, text: str) -> Quantity | None:
        """Return the number with its qualifier and unit, or None if it is missing."""
        if is_missing(text):
            return None
        match = _QUANTITY.fullmatch(text.translate(_TRANSLATION))
        value = parse_number(match["number"]) if match else None
        if not match or value is None:
            raise CellError("is not a plain decimal number")
        unit = _parse_unit(match["unit"])
        if is_missing(match["number"]):
            return None
        if ambiguous := _AMBIGUOUS_NUMBER.fullmatch(match["number"]):
            may_be_typed = self._has_typed_cells and ambiguous[1] == "." and not match["number"].endswith("0")
            value = self._select_reading(ambiguous[1], value, float(round(value * 1000)), may_be_typed=may_be_typed)
        if not self._is_possible(value) and resembles_missing_code(value):
            return None
        return Quantity(value, QUALIFIERS[match["qualifier"]], unit)

    def _select_reading(self, mark: str, as_decimal: float, as_thousands: float, *, may_be_typed: bool) -> float:
        if may_be_typed and self._column_marks != {","}:
            return as_decimal
        if self._is_possible(as_decimal) and not self._is_possible(as_thousands):
            return as_decimal
        if mark == "." and "," not in self._table_marks:
            return as_decimal
        if self._column_marks == {mark}:
            return as_decimal
        if self._column_marks == {_OTHER_MARK[mark]} and not may_be_typed:
            return as_thousands
        if self._is_possible(as_thousands) and not self._is_possible(as_decimal):
            return as_thousands
        if not self._column_marks and self._table_marks == {mark}:
            return as_decimal
        raise CellError(f'could be {as_decimal:g} or {as_thousands:.0f}: the "{mark}" could mark decimals or thousands')

    def _is_possible(self, value: float) -> bool:
        return self._bounds[0] <= value <= self._bounds[1]

    @cached_property
    def _column_marks(self) -> set[str]:
        return find_decimal_marks(self._column_cells)

    @cached_property
    def _table_marks(self) -> set[str]:
        return find_decimal_marks(self._table_cells) or self._column_marks


def _parse_unit(text: str) -> str:
    """Return the unit that `text` consists of."""
    if not text:
        return ""
    for extract in (extract_unit, extract_length_unit):
        unit, rest = extract(text)
        if unit and not rest.strip("()[] "):
            return unit
    raise CellError("is not a plain decimal number")
