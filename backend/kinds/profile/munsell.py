"""Munsell colour notation, as people write it."""

import re
from typing import NamedTuple

_VALUE = r"(?P<value>10|\d(?:\.\d+)?)"
_HUE = r"(?P<step>10|\d(?:\.\d+)?)(?P<letters>YR|GY|BG|PB|RP|[RYGBP])"
_PATTERNS = (
    re.compile(rf"{_HUE}{_VALUE}/(?P<chroma>\d\d?(?:\.\d+)?)"),
    re.compile(rf"N{_VALUE}(?:/0?)?"),
    re.compile(rf"GLEY[12]{_VALUE}/(?:N|{_HUE})"),  # the gley charts' columns have chroma 1
    re.compile(r"(?P<step>10|[27]\.?5|5)(?P<letters>YR|[RY])(?P<value>[2-8])(?P<chroma>[1-8])"),  # 75YR54
)
_STEPS_WITHOUT_POINT = {"25": "2.5", "75": "7.5"}


class Munsell(NamedTuple):
    hue: str  # "N" for a neutral colour
    value: float
    chroma: float

    def __str__(self) -> str:
        return f"{self.hue} {self.value:g}/{self.chroma:g}" if self.chroma else f"N {self.value:g}/"


def parse_munsell(text: str) -> Munsell | None:
    """Parse a notation such as "10YR 3/2", "7,5 yr 2.5/1", "N 4/" or "75YR54". Return None for any other text."""
    compact_text = "".join(text.upper().replace(",", ".").split())
    for pattern in _PATTERNS:
        if match := pattern.fullmatch(compact_text):
            parts = match.groupdict()
            if not parts.get("letters"):
                return Munsell("N", float(parts["value"]), 0)
            step = _STEPS_WITHOUT_POINT.get(parts["step"], parts["step"])
            return Munsell(step + parts["letters"], float(parts["value"]), float(parts.get("chroma", 1)))
    return None
