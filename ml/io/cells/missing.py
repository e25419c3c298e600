"""The words and codes that stand for a missing value."""

import math
import re
from collections.abc import Iterable

# These are case-sensitive, because Na is sodium.
MISSING_VALUES = {
    *("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<Null>", "<NA>", "None"),
    *("-", "--", "\N{EN DASH}", "\N{EM DASH}"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!"),
}
_CERTAIN_CODES = (-9999, -99_999, -999_999, -32_767, -32_768, 32_767, 65_535, -(2**31), 1 - 2**31, 2**31 - 1, 2**32 - 1)
NUMERIC_CODES: tuple[float, ...] = (*_CERTAIN_CODES, -99, -999, 255, 999, 9999, 99_999)
_MISSING_CODE = re.compile(
    r"[-\N{MINUS SIGN}](?:(?:9{3,}|9[.,]999)(?:[.,][09]+)?|3276[78](?:[.,]0+)?|3[.,]4\d*[eE]\+?0?38)"
)
_REPEATED_NINES = re.compile(r"-?9{2,}(?:\.0|\.9+)|-9\.0")


def is_missing_code(text: str) -> bool:
    """Return whether `text` is a number that is never a measurement, such as -9999."""
    return bool(_MISSING_CODE.fullmatch(text))


def is_missing(text: str) -> bool:
    return text in MISSING_VALUES or is_missing_code(text)


def resembles_missing_code(value: float) -> bool:
    """Return whether `value`, such as -99 or 9999, is a code in a column where it is impossible as a measurement."""
    return bool(_REPEATED_NINES.fullmatch(str(float(value))))


def is_outlying_code(code: float, low: float, high: float) -> bool:
    """Return whether one of NUMERIC_CODES means no data among values from `low` to `high`."""
    gap = max(low - code, code - high)
    if code in _CERTAIN_CODES:
        return gap > (high - low) / 10
    return gap > high - low > 0  # in a mask of 0 and 255, both are values


def find_missing_codes(values: Iterable[float]) -> list[float]:
    """Return those of NUMERIC_CODES among `values` that lie far outside the range of the others."""
    distinct_values = set(filter(math.isfinite, values))
    others = distinct_values.difference(NUMERIC_CODES) or {0}
    codes = distinct_values.intersection(NUMERIC_CODES) - {255}  # only rasters use 255
    return sorted(code for code in codes if is_outlying_code(code, min(others), max(others)))
