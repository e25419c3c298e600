"""The time and position in an instrument file's header, which follows the regional settings of its computer."""

import re
from collections.abc import Sequence
from contextlib import suppress

from ml.io.cells.coordinates import parse_degrees
from ml.io.cells.dates import depends_on_day_order, infer_day_first, parse_time
from ml.io.errors import CellError
from ml.io.roles import LATITUDE, LONGITUDE, OBSERVED_AT, TIME_OF_DAY, Role
from ml.metadata import ObservationMetadata


def parse_header_time(text: str, *, usually_day_first: bool | None = None) -> ObservationMetadata:
    """Return `observed_at`, and `clock_is_doubtful` if its day and month are a guess.

    Args:
        usually_day_first: The order of a date such as 03/04/2026. If it is None, a date with points has its day
            first, one with AM or PM has its month first, and any other is guessed to have its day first.
    """
    day_first = infer_day_first([text])
    if day_first is None:
        day_first = usually_day_first
    if day_first is None and re.match(r"\d\d?\.", text):
        day_first = True
    if day_first is None and re.search(r"(?i)[ap]\.?m", text):
        day_first = False
    try:
        time = parse_time(text, day_first is not False)
        is_guess = day_first is None and depends_on_day_order(text) and parse_time(text, day_first=False) != time
    except CellError:
        return {}
    if not 1 < time.year < 9999:  # a placeholder, which would overflow in another time zone
        return {}
    metadata = ObservationMetadata(observed_at=time.isoformat())
    return metadata | {"clock_is_doubtful": True} if is_guess else metadata


def parse_row_metadata(headings: Sequence[str], cells: Sequence[str]) -> ObservationMetadata:
    """Return the time and position in a row of a scanner's table. A role with several columns is not read."""

    def get_cell(role: Role) -> str:
        matches = [cell for heading, cell in zip(headings, cells, strict=True) if role.get_rank(heading) is not None]
        return matches[0][:100] if len(matches) == 1 else ""

    metadata = parse_header_time(f"{get_cell(OBSERVED_AT)} {get_cell(TIME_OF_DAY)}".strip())
    with suppress(CellError):
        latitude = parse_degrees(get_cell(LATITUDE), "latitude")
        metadata |= build_position(latitude, parse_degrees(get_cell(LONGITUDE), "longitude"))
    return metadata


def convert_nmea_angle(angle: float) -> float:
    """Convert a signed DDMM.mmmm to decimal degrees."""
    degrees, minutes = divmod(abs(angle), 100)
    magnitude = degrees + minutes / 60
    return -magnitude if angle < 0 else magnitude


def build_position(latitude: float | None, longitude: float | None) -> ObservationMetadata:
    """Return no metadata for an invalid position, or for (0, 0), which an instrument without a fix writes."""
    if latitude is None or longitude is None or not (latitude or longitude):
        return {}
    return {"latitude": latitude, "longitude": longitude} if abs(latitude) <= 90 and abs(longitude) <= 180 else {}
