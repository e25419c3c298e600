"""Finds the columns of a wide table that are bands, from its header."""

import re
from collections import defaultdict
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ml.spectra.readers.units import MAX_DETECTOR_OVERLAP, MIN_POINT_COUNT, Units

MIN_JUMP_STEPS = 20  # between two ranges, in median steps
MAX_WAVENUMBER_START = 2400  # a mid-infrared range in nm starts above this

# Matches 350, X350, spc.350 and scan_nir.1350_ref.
_BAND_HEADING = re.compile(
    r"(?P<prefix>[^\d\s]{0,16} ?)(?P<number>\d+(?:[.,]\d+)?(?:[eE]\+?\d\d?)?)(?P<suffix> ?(?:\D{0,12}|cm-1))"
)
_MID_INFRARED = re.compile(r"(?<![a-z])mir(?![a-z])")


class BandRange(NamedTuple):
    """The columns of one spectral range."""

    columns: list[int]
    axis_values: list[float]  # wavelengths or wavenumbers
    affixes: str  # the text around the numbers

    @property
    def units(self) -> Units:
        """The units that the headings name or imply."""
        is_wavenumber = _MID_INFRARED.search(self.affixes) and 150 <= min(self.axis_values) < MAX_WAVENUMBER_START
        return Units.from_text(self.affixes).with_defaults(Units("cm-1" if is_wavenumber else ""))


@lru_cache(maxsize=32)
def find_band_ranges(header: tuple[str, ...]) -> list[BandRange]:
    """Return each series of numbered headings that can be the bands of a scan, the longest first.

    A library may have several, such as visible-near-infrared and mid-infrared.
    """
    if len(header) < MIN_POINT_COUNT:
        return []
    numbers_by_affixes: dict[str, dict[int, float]] = defaultdict(dict)
    for column, heading in enumerate(header):
        if match := _BAND_HEADING.fullmatch(heading):
            affixes = f"{match['prefix']} {match['suffix']}".lower()
            numbers_by_affixes[affixes][column] = float(match["number"].replace(",", "."))
    series = [
        BandRange(list(numbers), list(numbers.values()), affixes) for affixes, numbers in numbers_by_affixes.items()
    ]
    ranges = [part for bands in series if _is_axis(bands.axis_values) for part in _split_at_jumps(bands)]
    return sorted(ranges, key=lambda bands: -len(bands.columns))


def _is_axis(values: list[float]) -> bool:
    return len(values) >= MIN_POINT_COUNT and (min(values) >= 150 or _is_micrometre_axis(values))


def _is_micrometre_axis(values: list[float]) -> bool:
    """Distinguish wavelengths in µm from a running number."""
    is_in_range = min(values) > 0.3 and 1.5 < max(values) < 30
    has_decimals = any(value % 1 for value in values)
    is_monotonic = values in (sorted(values), sorted(values, reverse=True))
    return is_in_range and has_decimals and is_monotonic


def _split_at_jumps(bands: BandRange) -> list[BandRange]:
    """Separate ranges whose headings are alike, as in 350 to 2500 and then 4000 to 600. A gap does not turn back."""
    steps = np.diff(bands.axis_values)
    is_jump = abs(steps) > np.maximum(
        MIN_JUMP_STEPS * np.median(abs(steps)), MAX_DETECTOR_OVERLAP * np.array(bands.axis_values[:-1])
    )
    jumps: list[int] = np.flatnonzero(is_jump).tolist()
    starts = [index + 1 for index in jumps if len(set(np.sign(steps[index - 1 : index + 2]))) > 1]
    bounds = list(pairwise([0, *starts, len(bands.columns)]))
    if any(end - start < MIN_POINT_COUNT for start, end in bounds):
        return [bands]
    return [BandRange(bands.columns[start:end], bands.axis_values[start:end], bands.affixes) for start, end in bounds]
