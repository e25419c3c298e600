"""Particle size ranges in headings, such as "<2 µm" and "0.05-2 mm"."""

import re
from typing import NamedTuple

_NUMBER = r"\d+(?:[.,]\d+)?"
_UNIT = r"[\s_]*(?:[μu]m|microns?|mm)(?![a-z])"
_SIZE_RANGE = re.compile(
    rf"(?i)(?:(?P<sign>[<>≤≥])=?\s*|(?P<first>{_NUMBER})(?P<first_unit>{_UNIT})?\s*(?:[-\N{{EN DASH}}_]|to)\s*)?"
    rf"(?P<last>{_NUMBER})(?P<unit>{_UNIT})"
)
_FINE_EARTH_UM = 2000
_SILT_LIMITS_UM = (50, 53, 60, 63)  # the national standards that are close enough to be one property


class SizeRange(NamedTuple):
    low_um: float
    high_um: float | None
    text: str

    def is_implied_by(self, code: str) -> bool:
        """Return whether the property `code` denotes this range by itself."""
        if code == "clay" and self.high_um == 2:
            return self.low_um == 0
        if code == "silt" and self.low_um == 2:
            return self.high_um in _SILT_LIMITS_UM
        if code == "sand" and self.low_um in _SILT_LIMITS_UM:
            return self.high_um in (_FINE_EARTH_UM, None)
        if code.startswith("coarse_fragments"):
            return self.low_um == _FINE_EARTH_UM and self.high_um is None
        return self.low_um == 0 and self.high_um == _FINE_EARTH_UM

    def format(self) -> str:
        return f"over {self.low_um:g}um" if self.high_um is None else f"{self.low_um:g}-{self.high_um:g}um"


def extract_size_range(text: str) -> tuple[SizeRange | None, str]:
    """Return the size range that the NFKC-normalised `text` names, if any, and `text` without it."""
    match = _SIZE_RANGE.search(text)
    if not match:
        return None, text
    rest = f"{text[: match.start()]} {text[match.end() :]}"
    last_um = _convert_to_micrometres(match["last"], match["unit"])
    if match["sign"] in (">", "≥"):
        return SizeRange(last_um, None, match[0]), rest
    first_um = _convert_to_micrometres(match["first"] or "0", match["first_unit"] or match["unit"])
    return SizeRange(min(first_um, last_um), max(first_um, last_um), match[0]), rest


def _convert_to_micrometres(number: str, unit: str) -> float:
    factor = 1000 if unit.lower().endswith("mm") else 1
    return round(float(number.replace(",", ".")) * factor, 3)
