"""Parses the lab value in one cell of a lab sheet, a spectral library or a table of horizons."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from statistics import median
from typing import NamedTuple

from backend.kinds.imports.items import ImportSourceError, Measurement, SampleLocation
from backend.kinds.spectrum.catalogue import STANDARD_PROPERTIES, UNSTATED_MEDIUM
from backend.kinds.spectrum.headings import Heading
from backend.kinds.spectrum.units import convert_to_property_unit
from ml.io.account import SheetAccount
from ml.io.cells.missing import MISSING_VALUES
from ml.io.cells.numbers import UNBOUNDED, Bounds, NumberParser, Quantity, parse_number
from ml.io.cells.units import can_convert, convert_value
from ml.io.errors import CellError
from ml.spectra import limits

TEXTURE_SAMPLE_SIZE = 200  # the samples from which the unit of clay, silt and sand is inferred

# No soil exceeds these. They also tell a code such as 999 from a result.
_MAXIMA_BY_UNIT = {"%": 100, "cmol/kg": 900, "g/cm3": 5, "dS/m": 900}
BELOW_LIMIT = re.compile(r"(?i)<\s*(lod|loq|lor|m?dl)|b\.?d\.?l?\.?")
_NON_NUMERIC_RESULT = re.compile(
    rf"{BELOW_LIMIT.pattern}|n\.?[adst]\.?|n/[adst]|i[./]s\.?|lod|loq|dl|tr\.?|traces?|nil|not? \w+|"
    r"insufficient( \w+)?|missing|pending|[-\N{EN DASH}\N{EM DASH}?*.]+"
)
# A unit may follow the uncertainty. A percent sign there makes the uncertainty relative, and is not the result's unit.
_UNCERTAINTY = re.compile(r"(?P<result>.*?\d.*?) ?\(?(±|\+/?-) ?\d*[.,]?\d+ ?%?\)?(?P<unit> ?[^\d\s.,].*|)")
_FOOTNOTE_MARK = re.compile(r"(?P<result>.*?\d.*?) ?\(?[*†‡#]{1,3}\)?(?P<unit> [^\d\s.,].*|)")
MAX_ANNOTATED_LENGTH = 60


class ResultCell(NamedTuple):
    line: int
    sample: str
    name: str  # of the property, as the source gives it
    text: str
    location: SampleLocation | None = None


class ResultParser:
    """Parses the results in one column, and enters those that it leaves out in `account`.

    Args:
        locate: Returns the start of a message about a line.
        is_strict: Whether an impossible value, or a pH without its medium, is an error. Otherwise such a value is left
            out, as every large library has a few, and such a pH is kept.
    """

    def __init__(
        self,
        create_number_parser: Callable[[Bounds], NumberParser],
        account: SheetAccount,
        locate: Callable[[int], str],
        *,
        is_strict: bool = True,
    ) -> None:
        self.get_number_parser = cache(create_number_parser)
        self.account = account
        self.locate = locate
        self.is_strict = is_strict
        self.detection_limit = ""  # the text of a cell that gives it for the whole column
        self.impossible_values: dict[int, str] = {}  # a message by line

    def parse(self, cell: ResultCell, heading: Heading) -> Measurement | None:
        """Return the measurement in its property's unit, or None if the cell holds no result."""
        result_text = self._remove_annotations(cell)
        quantity = self._parse_quantity(cell, result_text, heading)
        if quantity is None:
            return None
        if not cell.sample:
            raise ImportSourceError(f"{self.locate(cell.line)} has a {cell.name} but no sample code.")
        if self.is_strict and heading.method == UNSTATED_MEDIUM:
            message = 'is this pH in water, CaCl2 or KCl? Name it, as in "pH (H2O)".'
            raise ImportSourceError(f"{self.locate(cell.line)}: {message}", option="column")
        unit = quantity.unit or heading.unit
        value = self._convert_value(cell, quantity.value, unit, heading)
        low, high = get_plausible_bounds(heading.property.code, unit)
        if not low <= quantity.value <= high:
            self._reject_value(cell, f"{quantity.value:g} {unit}".strip())
            return None
        location = cell.location
        if heading.depth_cm:
            location = (location or SampleLocation())._replace(
                top_cm=heading.depth_cm[0], bottom_cm=heading.depth_cm[1]
            )
        return Measurement(
            line=cell.line,
            sample=cell.sample,
            heading=cell.name,
            property=heading.property,
            value=value,
            stated_value=quantity.value,
            stated_unit=unit,
            qualifier=quantity.qualifier,
            method=heading.method,
            location=location,
            stated_text="" if result_text == cell.text else cell.text,
        )

    def _remove_annotations(self, cell: ResultCell) -> str:
        """Return the cell's text without an uncertainty or a footnote mark, and enter those in the account."""
        text = cell.text
        if len(text) > MAX_ANNOTATED_LENGTH or text.replace(".", "").isdecimal():
            return text
        for pattern, description in ((_FOOTNOTE_MARK, "footnote mark"), (_UNCERTAINTY, "± uncertainty")):
            if match := pattern.fullmatch(text):
                text = match["result"] + match["unit"]
                reason = f'the {description} of a result in "{cell.name}": the number is read, and its text is kept'
                self.account.skip_cell(cell.line, reason)
        return text

    def _parse_quantity(self, cell: ResultCell, text: str, heading: Heading) -> Quantity | None:
        if text in MISSING_VALUES:
            return None
        if self.detection_limit and BELOW_LIMIT.fullmatch(text):
            text = f"<{self.detection_limit}"
        if _NON_NUMERIC_RESULT.fullmatch(text):
            self.account.skip_cell(cell.line, f'the {cell.name} "{text}" is no number')
            return None
        parser = self.get_number_parser(get_plausible_bounds(heading.property.code, heading.unit))
        try:
            quantity = parser.parse_quantity(text)
        except CellError as error:
            raise CellError(f'{self.locate(cell.line)}: the {cell.name[:60]} "{cell.text[:40]}" {error}.') from None
        if quantity is None:
            self.account.skip_cell(cell.line, f'{text} in "{cell.name}" is a missing-value code')
        return quantity

    def _convert_value(self, cell: ResultCell, value: float, unit: str, heading: Heading) -> float:
        target_unit = heading.property.unit
        if target_unit and not unit:
            units = ("g/kg", "%") if target_unit in ("g/kg", "%") else (target_unit,)
            examples = " or ".join(f'"{cell.name} ({example_unit})"' for example_unit in units)
            message = f"No unit is given for {cell.name}. Name it, as in {examples}."
            raise ImportSourceError(f"{self.locate(cell.line)}: {message}", option="column")
        converted_value = convert_to_property_unit(value, unit, heading.property)
        if converted_value is None:
            raise ImportSourceError(
                f"{self.locate(cell.line)}: {cell.name} is in {unit}, not {target_unit or 'unitless'}.", option="column"
            )
        return converted_value

    def _reject_value(self, cell: ResultCell, value_text: str) -> None:
        message = f"{self.locate(cell.line)}: {cell.name} cannot be {value_text}."
        if self.is_strict:
            raise ImportSourceError(f"{message} Is the unit right?")
        self.impossible_values[cell.line] = message
        self.account.skip_cell(cell.line, f"{cell.name} cannot be {value_text}")


@cache
def get_plausible_bounds(code: str, unit: str) -> Bounds:
    """Return the minimum and the maximum of the property `code` in `unit`."""
    if limits.is_ph(code):
        low, high = limits.get_bounds(code, unit)
        return low, high
    if code not in STANDARD_PROPERTIES and unit not in limits.UNIT_TOTALS:
        return UNBOUNDED
    maxima = (
        convert_value(maximum, base, unit) for base, maximum in _MAXIMA_BY_UNIT.items() if can_convert(base, unit)
    )
    return 0, next(maxima, UNBOUNDED[1])


def infer_texture_unit(cells: Iterable[tuple[object, str, str]]) -> str:
    """Return the unit that the median sum of clay, silt and sand implies, or an empty string.

    Each of `cells` has a key of its sample, a property's code and a text. Only the first samples are consumed.
    """
    fractions_by_sample: dict[object, dict[str, float]] = defaultdict(dict)
    sums = []
    for sample, code, text in cells:
        value = parse_number(text)
        if code not in limits.TEXTURE_PROPERTIES or value is None:
            continue
        fractions = fractions_by_sample[sample]
        fractions[code] = value
        if len(fractions) == len(limits.TEXTURE_PROPERTIES):
            sums.append(sum(fractions_by_sample.pop(sample).values()))
        if len(sums) == TEXTURE_SAMPLE_SIZE:
            break
    median_sum = median(sums or [0])
    return next((unit for unit, total in limits.UNIT_TOTALS.items() if 0.9 < median_sum / total < 1.1), "")
