"""Parsing the column to map as classes or as values."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ml.io.cells.missing import find_missing_codes
from ml.io.cells.numbers import NumberParser, parse_number
from ml.io.cells.units import can_convert, convert_value, extract_unit
from ml.io.errors import CellError, InputError
from ml.soilmaps.class_names import normalise_class_name, unify_spellings
from ml.soilmaps.settings import Settings

MAX_CLASS_CODES = 30  # up to this many distinct integers may be either class codes or values


def parse_targets(cells: Sequence[object], settings: Settings, locations: Sequence[str]) -> np.ndarray:
    """Return `cells` as class names or as floats. `locations` identifies each cell in error messages."""
    names = [normalise_class_name(cell) for cell in cells]
    locations_by_name = dict(zip(reversed(names), reversed(locations), strict=True))
    distinct_names = list(filter(None, dict.fromkeys(names)))
    if not distinct_names:
        raise InputError(f'The column "{settings.target}" is empty.')
    if (settings.target_is or _infer_target_type(settings.target, distinct_names)) == "classes":
        return np.array(unify_spellings(names), str)
    parser = NumberParser(distinct_names, distinct_names)
    unit = find_target_unit("", distinct_names)
    values_by_name = {}
    for name in distinct_names:
        try:
            values_by_name[name] = _parse_value(parser, name, unit)
        except CellError as error:
            raise CellError(f'{locations_by_name[name]}: the {settings.target} "{name[:40]}" {error}.') from None
    values = np.array([values_by_name.get(name, np.nan) for name in names])
    values[np.isin(values, find_missing_codes(values_by_name.values()))] = np.nan
    return values


def find_target_unit(heading: str, cells: Sequence[str]) -> str:
    """Return the unit that most distinct `cells` name, or else that of `heading`, or an empty string."""
    units = Counter(extract_unit(cell)[0] for cell in dict.fromkeys(cells) if parse_number(cell) is None)
    del units[""]
    return max(units, key=units.__getitem__, default="") or extract_unit(heading)[0]


def _parse_value(parser: NumberParser, text: str, unit: str) -> float:
    quantity = parser.parse_quantity(text)
    if quantity is None:
        return np.nan
    if quantity.qualifier or not can_convert(quantity.unit or unit, unit):
        raise CellError("is not a plain number")
    return convert_value(quantity.value, quantity.unit or unit, unit)


def _infer_target_type(target: str, distinct_names: Sequence[str]) -> str:
    """Return "classes" or "values"."""
    parts = [extract_unit(name) if parse_number(name) is None else ("", name) for name in distinct_names]
    numbers = [number for _, text in parts if (number := parse_number(text)) is not None]
    if len(numbers) <= len(distinct_names) / 2:
        return "classes"
    has_units = any(unit for unit, _ in parts)
    if has_units or len(numbers) > MAX_CLASS_CODES or not all(number.is_integer() for number in numbers):
        return "values"
    if len(numbers) == len(distinct_names):
        raise InputError(
            f'"{target}" holds a few whole numbers. Set target_is to classes or values.', option="target_is"
        )
    return "classes"
