"""Dates and times in any usual spelling, and Excel's serial numbers."""

import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta
from functools import lru_cache

import dateutil.parser

from ml.io.errors import CellError

_YEAR_LAST_DATE = re.compile(r"(?<![\d:/.-])(\d\d?)([-/. ]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d:/])")
_YEAR_FIRST_DATE = re.compile(r"^(\d{4}) ?[:.年년] ?(\d\d?) ?[:.月월] ?(\d\d?)[日일.]?")
_HAS_YEAR = re.compile(r"\d{4}|^\d\d?[-/ ][^\W\d]+\.?[-/ ]\d\d")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_EXCEL_SERIAL = re.compile(r"[1-6]\d{4}(?:[.,]\d+)?")  # 1927 to 2091
_EXCEL_EPOCH = datetime(1899, 12, 30)  # noqa: DTZ001
_UNIX_TIME = re.compile(r"(1\d{9})(\d{3})?")
# These differ in every part, so a date that lacks one parses to two different values.
_DEFAULT_DATES = (datetime(2000, 1, 1), datetime(2004, 3, 3))  # noqa: DTZ001


class _DateVocabulary(dateutil.parser.parserinfo):
    """English, Spanish, Portuguese, French and German month names."""

    JUMP = (*dateutil.parser.parserinfo.JUMP, "de", "del")  # type: ignore[assignment]
    MONTHS = [
        tuple(names.split())  # type: ignore[misc]
        for names in (
            "jan january ene enero janeiro janv janvier januar",
            "feb february febrero fev fevereiro févr février februar",
            "mar march marzo março mars mär märz mrz",
            "apr april abr abril avr avril",
            "may mayo mai maio",
            "jun june junio junho juin juni",
            "jul july julio julho juil juillet juli",
            "aug august ago agosto août",
            "sep sept september septiembre set setembro septembre",
            "oct october octubre out outubro octobre okt oktober",
            "nov november noviembre novembro novembre",
            "dec december dic diciembre dez dezembro déc décembre dezember",
        )
    ]


_PARSER = dateutil.parser.parser(_DateVocabulary())


def infer_day_first(cells: Iterable[str]) -> bool | None:
    """Return whether a column's dates are like 31/07/2026 or 07/31/2026, or None if that is ambiguous."""
    pairs = ((int(match[1]), int(match[3])) for match in map(_YEAR_LAST_DATE.search, cells) if match)
    orders = {first > 12 for first, second in pairs if max(first, second) > 12}
    return orders.pop() if len(orders) == 1 else None


def depends_on_day_order(text: str) -> bool:
    """Return whether `parse_time` uses `day_first` for `text`."""
    return bool(_YEAR_LAST_DATE.search(text))


@lru_cache(maxsize=4096)
def parse_time(text: str, day_first: bool | None = None) -> datetime:
    """Parse a complete, unambiguous date with an optional time. The result is naive unless `text` has an offset."""
    if _ISO_DATE.match(text):
        with suppress(ValueError):
            return datetime.fromisoformat(text)
    if _EXCEL_SERIAL.fullmatch(text):
        return _EXCEL_EPOCH + timedelta(seconds=round(float(text.replace(",", ".")) * 86_400))
    if match := _UNIX_TIME.fullmatch(text):
        return datetime.fromtimestamp(int(match[1]), UTC)
    text = re.sub(r"(UTC|GMT)(?=[+-])", "", text)  # dateutil reads UTC+8 as POSIX does: eight hours behind
    text = _YEAR_FIRST_DATE.sub(r"\1-\2-\3 ", text)
    if match := _YEAR_LAST_DATE.search(text):
        text = f"{_convert_to_iso_date(match, day_first)} {text[: match.start()]} {text[match.end() :]}"
    try:
        with warnings.catch_warnings(action="error"):  # an unknown zone name is otherwise dropped
            results = {_PARSER.parse(text, default=date) for date in _DEFAULT_DATES}
    except ValueError, OverflowError, Warning:
        results = set()
    if len(results) != 1 or not _HAS_YEAR.search(text):
        raise CellError("is not a whole date")
    return results.pop()


def parse_time_of_day(text: str) -> time:
    """Parse "14:05", "2:05 PM", or a fraction of a day as Excel stores it."""
    if re.fullmatch(r"0[.,]\d{3,}", text):
        return (_EXCEL_EPOCH + timedelta(seconds=round(float(text.replace(",", ".")) * 86_400))).time()
    if re.search(r"(?i)\d(:\d|h|\s?[ap]\.?m)", text):
        with suppress(ValueError, OverflowError):
            return _PARSER.parse(text, default=_DEFAULT_DATES[0]).timetz()
    raise CellError("is not a time of day")


def _convert_to_iso_date(match: re.Match[str], day_first: bool | None) -> str:
    first = int(match[1])
    second = int(match[3])
    has_short_year = len(match[4]) == 2
    year = _PARSER.info.convertyear(int(match[4])) if has_short_year else int(match[4])
    as_day_first = f"{year:04}-{second:02}-{first:02}"
    as_month_first = f"{year:04}-{first:02}-{second:02}"
    if has_short_year and match[2] == "-" and len(match[1]) == 2 and second <= 12 and 0 < int(match[4]) <= 31:
        raise CellError(f"could have its year last or first: {as_day_first} or 20{match[1]}-{second:02}-{match[4]}")
    if day_first is None and first != second and max(first, second) <= 12:
        raise CellError(f"could have its day or its month first: {as_day_first} or {as_month_first}")
    is_day_first = first > 12 if day_first is None else day_first
    return as_day_first if is_day_first else as_month_first
