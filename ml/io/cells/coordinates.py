"""Latitudes and longitudes as decimal degrees, or as degrees, minutes and seconds, with signs or hemisphere letters."""

import re
from typing import Literal

from ml.io.cells.missing import is_missing
from ml.io.cells.numbers import parse_number
from ml.io.errors import CellError

type Axis = Literal["latitude", "longitude"]

MAX_DEGREES: dict[Axis, float] = {"latitude": 90, "longitude": 360}
_SIGNS: dict[Axis, dict[str, int]] = {"latitude": {"N": 1, "S": -1}, "longitude": {"E": 1, "W": -1}}
_HEMISPHERE = r"(?i:north|south|east|west|[NSEW])"
_PART = r"\d+(?:[.,]\d+)?"
_MARKS = r"(?:[\s:°º˚'\"`´’‘”“′″]|deg|[dm])"  # noqa: RUF001
_ANGLE = re.compile(
    rf"(?P<prefix>{_HEMISPHERE})?\s*(?P<sign>[-+\N{{MINUS SIGN}}\N{{EN DASH}}])?\s*(?P<degrees>{_PART})"
    rf"(?:{_MARKS}+(?P<minutes>{_PART})(?:{_MARKS}+(?P<seconds>{_PART})(?:(?<=m\d\d)s|s(?=\s*[NSEW]))?)?)?"
    rf"{_MARKS}*(?P<suffix>{_HEMISPHERE})?"
)
_HEADING_HEMISPHERE = re.compile(
    rf"(?i)(?:gps[\W_]*)?[a-z]+[\s_(\[,°º]+(?:(?:decimal|deg(?:rees?)?|dd)[\s_.,]*)*({_HEMISPHERE})[)\]]?"
)
_WKT_POINT = re.compile(r"(?i)point\s*z?\s*\(\s*(\S+)\s+([^\s)]+)[^)]*\)")
_PAIR_PATTERNS = [
    re.compile(r"(.+?[NS])[\s,;]*(\d.*[EW])"),
    re.compile(r"([NS].+?)[\s,;]*([EW].+)"),
    re.compile(r"([^\s;]+?)(?:\s*;\s*|,?\s+)([^\s;]+?)(?:,?\s+[-\d.]+){0,2}"),  # ODK adds altitude and accuracy
    re.compile(r"([^,]+),([^,]+)"),
]


def parse_degrees(text: str, axis: Axis, hemisphere: str = "") -> float | None:
    """Return the signed decimal degrees in `text`, or None if it is missing.

    `hemisphere` is a letter that applies if `text` has neither a minus sign nor a letter of its own.
    """
    if is_missing(text):
        return None
    degrees = parse_number(text) if " " not in text else None
    if degrees is None:
        degrees = _parse_angle(text, axis)
    if MAX_DEGREES[axis] < abs(degrees) <= MAX_DEGREES["longitude"]:
        raise CellError(f"is not a {axis} in degrees. Check whether latitude and longitude are swapped")
    if abs(degrees) > MAX_DEGREES[axis]:
        raise CellError(f"is not a {axis} in degrees", option="crs")
    if _SIGNS[axis].get(hemisphere) == -1 and not _has_hemisphere(text):
        return -abs(degrees)
    return degrees


def parse_hemisphere(text: str, axis: Axis) -> str:
    """Return the letter of `axis` for a cell such as "S" or "south", or an empty string."""
    letter = text[:1].upper()
    return letter if letter in _SIGNS[axis] and re.fullmatch(_HEMISPHERE, text, re.IGNORECASE) else ""


def extract_hemisphere(heading: str, axis: Axis) -> str:
    """Return the letter of `axis` in a heading such as "Latitude (°S)", or an empty string."""
    match = _HEADING_HEMISPHERE.fullmatch(heading[:100])
    return parse_hemisphere(match[1], axis) if match else ""


def parse_position(text: str) -> tuple[float, float] | None:
    """Return the longitude and latitude in a WKT point, or in a pair with the latitude first. None is missing."""
    if is_missing(text):
        return None
    if match := _WKT_POINT.fullmatch(text):
        longitude_text, latitude_text = match.groups()
    elif match := next(filter(None, (pattern.fullmatch(text[:100].strip("()")) for pattern in _PAIR_PATTERNS)), None):
        latitude_text, longitude_text = match.groups()
    else:
        raise CellError("is not a latitude and a longitude")
    longitude = parse_degrees(longitude_text.strip(), "longitude")
    latitude = parse_degrees(latitude_text.strip(), "latitude")
    return None if longitude is None or latitude is None else (longitude, latitude)


def _has_hemisphere(text: str) -> bool:
    match = _ANGLE.fullmatch(text)
    return bool(match and (match["prefix"] or match["suffix"]))


def _parse_angle(text: str, axis: Axis) -> float:
    match = _ANGLE.fullmatch(text) if len(text) < 60 else None
    if not match or (match["prefix"] and match["suffix"]):
        raise CellError(f"is not a {axis} in degrees")
    parts = [float(part.replace(",", ".")) for part in match.group("degrees", "minutes", "seconds") if part]
    if any(part > 60 for part in parts[1:]) or any(part % 1 for part in parts[:-1]):
        raise CellError("is not valid as degrees, minutes and seconds")
    magnitude = sum(part / 60**index for index, part in enumerate(parts))
    is_negative = match["sign"] not in (None, "+")
    hemisphere = (match["prefix"] or match["suffix"] or "")[:1].upper()
    if not hemisphere:
        return -magnitude if is_negative else magnitude
    if hemisphere not in _SIGNS[axis]:
        raise CellError(f"is not a {axis}: its hemisphere is {hemisphere}")
    if is_negative and _SIGNS[axis][hemisphere] > 0:
        raise CellError(f"could be {magnitude:g} or {-magnitude:g}: it has a minus sign and the letter {hemisphere}")
    return _SIGNS[axis][hemisphere] * magnitude
