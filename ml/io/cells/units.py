"""Units in headings and cells, and conversions between them."""

import re
from typing import NamedTuple
from unicodedata import normalize


class _Unit(NamedTuple):
    dimension: str
    factor: float  # in the dimension's base unit
    pattern: str


_PER = r"[\W_]*(?:per[\W_]*)?"
_ELEMENT = r"(?: (?-i:[A-Z][a-z]?|P2O5|K2O|CaCO3))?"  # as in "mg P/kg"
_MICRO = "(?:u|\N{GREEK SMALL LETTER MU}|micro)"
_CHARGE = r"(?:[\W_]*c|\s?\(\+\)|\+)?"
_INVERSE = r"(?:[\W_]*[-\N{MINUS SIGN}_]1)?"
_CUBED = r"[\W_]*3"
_LITRE = rf"(?:dm{_CUBED}|l{_INVERSE})"

_UNITS = {
    "cmol/kg": _Unit("charge", 1, rf"cmol{_CHARGE}{_PER}kg{_INVERSE}|meq?{_PER}100[\W_]*g{_INVERSE}|meq? ?%"),
    "mmol/kg": _Unit("charge", 0.1, rf"mmol{_CHARGE}{_PER}kg{_INVERSE}|meq{_PER}kg{_INVERSE}"),
    "cmol/dm3": _Unit("charge by volume", 1, rf"cmol{_CHARGE}{_PER}{_LITRE}|meq?{_PER}100[\W_]*(?:ml|cm3)"),
    "mmol/dm3": _Unit("charge by volume", 0.1, rf"mmol{_CHARGE}{_PER}{_LITRE}"),
    "mg/kg": _Unit("mass fraction", 1, rf"mg{_ELEMENT}{_PER}kg{_INVERSE}|ppm|{_MICRO}g{_PER}g{_INVERSE}"),
    "mg/100g": _Unit("mass fraction", 10, rf"mg{_ELEMENT}{_PER}100[\W_]*g{_INVERSE}"),
    "µg/kg": _Unit("mass fraction", 0.001, rf"{_MICRO}g{_PER}kg{_INVERSE}|ppb"),
    "dag/kg": _Unit("mass fraction", 10_000, rf"dag{_PER}kg{_INVERSE}"),
    "g/kg": _Unit("mass fraction", 1000, rf"g{_ELEMENT}{_PER}kg{_INVERSE}|mg{_PER}g{_INVERSE}|‰"),
    "%": _Unit("mass fraction", 10_000, rf"(?:w\.)?pct|wt\.? ?%|percent|perc|g{_PER}100[\W_]*g{_INVERSE}"),
    "g/cm3": _Unit("density", 1, rf"g{_PER}(?:cm{_CUBED}|cc|ml)|kg{_PER}dm{_CUBED}|(?:t|(?-i:Mg)){_PER}m{_CUBED}"),
    "kg/m3": _Unit("density", 0.001, rf"kg{_PER}m{_CUBED}"),
    "g/dm3": _Unit("concentration", 1000, rf"g{_PER}{_LITRE}"),
    "mg/dm3": _Unit("concentration", 1, rf"mg{_PER}{_LITRE}"),
    "dS/m": _Unit("conductivity", 1, rf"ds{_PER}m{_INVERSE}"),
    "mS/cm": _Unit("conductivity", 1, rf"(?:ms|mmhos?){_PER}cm{_INVERSE}"),
    "mS/m": _Unit("conductivity", 0.01, rf"ms{_PER}m{_INVERSE}"),
    "µS/cm": _Unit("conductivity", 0.001, rf"{_MICRO}(?:s|mhos?){_PER}cm{_INVERSE}"),
    "kg/ha": _Unit("mass by area", 1, rf"kg{_PER}ha{_INVERSE}"),
    "lb/ac": _Unit("mass by area", 1.120851156, rf"lbs?{_PER}a(?:c|cre)?"),
    "t/ha": _Unit("mass by area", 1000, rf"(?:t|(?-i:Mg)){_PER}ha{_INVERSE}"),
    "mm": _Unit("length", 0.001, "mm|millimet(?:er|re)s?"),
    "cm": _Unit("length", 0.01, "cms?|centimet(?:er|re)s?"),
    "m": _Unit("length", 1, "m|met(?:er|re)s?"),
    "km": _Unit("length", 1000, "km|kilomet(?:er|re)s?"),
    "in": _Unit("length", 0.0254, r"in(?![\W_]*[a-z])|inch(?:es)?"),
    "ftUS": _Unit("length", 1200 / 3937, r"us[\W_]*(?:survey[\W_]*)?f(?:oo|ee)?t|f(?:oo|ee)?t[\W_]*us"),
    "ft": _Unit("length", 0.3048, "f(?:oo|ee)?t"),
}
# A match that is followed by a denominator has taken an element for a numerator, as in "Mg (g/kg)".
_PATTERNS = {
    name: re.compile(rf"(?i)(?<![a-z])(?:{unit.pattern})(?![a-z])(?![\W_]*(?:kg|ha|dm|100[\W_]*g)(?![a-z]))")
    for name, unit in _UNITS.items()
}
_LENGTH_UNITS = [name for name, unit in _UNITS.items() if unit.dimension == "length"]
_PROPERTY_UNITS = [name for name in _UNITS if name not in _LENGTH_UNITS]


def extract_unit(text: str) -> tuple[str, str]:
    """Return the unit of a soil property that `text` names, or an empty string, and `text` without it."""
    unit, rest = _extract_first_unit(text, _PROPERTY_UNITS)
    if not unit and "%" in rest:
        return "%", rest.replace("%", "")
    return unit, rest


def extract_length_unit(text: str) -> tuple[str, str]:
    """Like `extract_unit`, for lengths. In a property's heading a length is not the unit, as in "Sand 0.05-2 mm"."""
    return _extract_first_unit(text, _LENGTH_UNITS)


def is_unit(text: str) -> bool:
    """Return whether `text` is only a unit, such as "cm", "(g/kg)" or "degrees"."""
    if re.fullmatch(r"(?i)\W*(°|deg|(decimal )?degrees?|dd) ?[NSEW]?\W*", text):
        return True
    return any(unit and not rest.strip("()[] ") for unit, rest in (extract_unit(text), extract_length_unit(text)))


def can_convert(source_unit: str, target_unit: str) -> bool:
    if source_unit in _UNITS and target_unit in _UNITS:
        return _UNITS[source_unit].dimension == _UNITS[target_unit].dimension
    return source_unit == target_unit


def convert_value(value: float, source_unit: str, target_unit: str) -> float:
    """Convert `value` between two units for which `can_convert` holds, without rounding noise."""
    if source_unit == target_unit:
        return value
    return float(f"{value * _UNITS[source_unit].factor / _UNITS[target_unit].factor:.10g}")


def _extract_first_unit(text: str, units: list[str]) -> tuple[str, str]:
    text = normalize("NFKC", text)
    for unit in units:
        if match := _PATTERNS[unit].search(text):
            return unit, text[: match.start()] + text[match.end() :]
    return "", text
