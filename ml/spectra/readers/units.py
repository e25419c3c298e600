"""Conversion of a file's two axes to reflectance by wavelength.

Units are taken from the file, else from the sender, else inferred from the values.
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np

from ml.contract import UnreadableFileError

# Each maps a unit's name to its conversion: to nm, and to reflectance as a fraction.
AXES = {"nm": lambda x: x, "um": lambda x: 1000 * x, "cm-1": lambda x: 1e7 / x}
QUANTITIES = {"fraction": lambda y: y, "percent": lambda y: y / 100, "absorbance": lambda y: 10.0 ** -y.clip(max=30)}
MIN_POINT_COUNT = 10
MAX_POINT_COUNT = 50_000
MAX_DETECTOR_OVERLAP = 0.1  # as a fraction of the wavelength
MAX_MEDIAN_BY_QUANTITY = {"fraction": 3, "percent": 150, "absorbance": 6}

_AXIS_PATTERNS = {
    "cm-1": r"cm\W?[-\N{MINUS SIGN}⁻_]\s?[1¹]|1\s?/\s?cm|wave\W?numbers?",
    "um": r"[uµμ]m|microns?|micromet(er|re)s?",
    "nm": r"nm|nanomet(er|re)s?",
}
_QUANTITY_PATTERNS = {
    "absorbance": r"abs|absorbance|log(10)?\W*1\W*r",
    "percent": r"percent|pct|perc",
    "fraction": r"fraction|1\.0\]|0-1\)",
    "reflectance": r"ref|refl|reflect|reflectance|reflectivity",
    "other": r"transmi\w+|radiance|counts|dn|intensity|kubelka\W?munk",
}


@dataclass(frozen=True)
class Units:
    """The units of a scan's two axes. An empty string means unknown."""

    axis: str = ""  # a key of AXES
    quantity: str = ""  # a key of QUANTITIES; in a file also "reflectance", with no scale, or "other"

    @classmethod
    @lru_cache(maxsize=256)
    def from_text(cls, text: str) -> Units:
        """Return the units that a heading or a title mentions."""
        text = text.lower()
        quantity = _match_unit(_QUANTITY_PATTERNS, text)
        if quantity in ("percent", "") and "transmi" in text and "refl" not in text:
            quantity = "other"
        if "%" in text and quantity in ("reflectance", ""):
            quantity = "percent"
        return cls(_match_unit(_AXIS_PATTERNS, text), quantity)

    def with_defaults(self, defaults: Units) -> Units:
        """Return these units, with an unknown axis, quantity or reflectance scale taken from `defaults`."""
        quantity = self.quantity or defaults.quantity
        if quantity == "reflectance" and defaults.quantity in ("fraction", "percent"):
            quantity = defaults.quantity
        return Units(self.axis or defaults.axis, quantity)


def resolve_units(axis_values: np.ndarray, values: np.ndarray, units: Units) -> Units:
    """Return `units` with the unknown parts inferred from `axis_values` `(points,)` and `values` `(scans, points)`.

    Raises:
        UnreadableFileError: The units are ambiguous, or the values are implausible for them.
    """
    if units.quantity == "other":
        raise UnreadableFileError(
            "It holds neither reflectance nor absorbance, but another quantity, such as transmittance or counts."
        )
    if not MIN_POINT_COUNT <= len(axis_values) <= MAX_POINT_COUNT:
        raise UnreadableFileError(
            "A scan has %(min)s to %(max)s bands, and this has %(count)s.",
            min=MIN_POINT_COUNT,
            max=f"{MAX_POINT_COUNT:,}",
            count=f"{len(axis_values):,}",
        )
    if not np.isfinite(axis_values).all() or axis_values.min() <= 0:
        raise UnreadableFileError("A wavelength is missing, or is not above 0.")
    if np.isfinite(values).sum(axis=1).max() < MIN_POINT_COUNT:
        raise UnreadableFileError("Fewer than %(limit)s bands have a value.", limit=MIN_POINT_COUNT)

    axis = units.axis or _infer_axis(axis_values)
    wavelengths_nm = AXES[axis](axis_values)
    min_nm = wavelengths_nm.min()
    max_nm = wavelengths_nm.max()
    if min_nm < 150 or max_nm > 100_000:
        raise UnreadableFileError(
            "Read as %(axis)s, its bands span %(min)s to %(max)s nm. Is that the unit?",
            axis=axis,
            min=f"{min_nm:g}",
            max=f"{max_nm:g}",
        )

    median = np.median(values[np.isfinite(values)])
    quantity = units.quantity
    if quantity not in QUANTITIES:
        quantity = _infer_quantity(wavelengths_nm, values, median, is_reflectance=bool(quantity))
    if median > MAX_MEDIAN_BY_QUANTITY[quantity]:
        raise UnreadableFileError(
            "Its values are about %(median)s, which cannot be %(quantity)s. Is that the unit?",
            median=f"{median:.3g}",
            quantity=quantity,
        )
    return Units(axis, quantity)


def convert_to_reflectance(axis_values: np.ndarray, values: np.ndarray, units: Units) -> tuple[np.ndarray, np.ndarray]:
    """Return ascending wavelengths in nm, and reflectance from 0 to 1. `units` is a result of `resolve_units`."""
    wavelengths_nm = AXES[units.axis](axis_values)
    order = _sort_bands(wavelengths_nm)
    values = np.where((values > -10) & (values < 1e6), values, np.nan)  # sentinels such as -9999 mark a missing band
    return wavelengths_nm[order], QUANTITIES[units.quantity](values[:, order])


def _match_unit(patterns: dict[str, str], text: str) -> str:
    """Return the first key of `patterns` whose pattern is a whole word of `text`, or an empty string."""
    for name, pattern in patterns.items():
        if re.search(f"(?<![a-z])({pattern})(?![a-z])", text):
            return name
    return ""


def _infer_axis(axis_values: np.ndarray) -> str:
    low = axis_values.min()
    high = axis_values.max()
    if high < 30:
        return "um"
    if high <= 2700:
        return "nm"
    if low >= 3500 or (low < 2400 and high > 3500):
        return "cm-1"
    raise UnreadableFileError(
        "Bands from %(low)s to %(high)s could be nm or cm-1. "
        "Name it in the file, in the instrument's record, or with `axis_unit`.",
        low=f"{low:g}",
        high=f"{high:g}",
    )


def _infer_quantity(wavelengths_nm: np.ndarray, values: np.ndarray, median: float, *, is_reflectance: bool) -> str:
    """Return "percent" or "fraction". `is_reflectance` means that only the scale is unknown."""
    percent_threshold = 1.5 if is_reflectance else 4
    if median > percent_threshold:
        return "percent"
    if is_reflectance or (median <= 1.5 and _has_water_dip(wavelengths_nm, values)):
        return "fraction"
    raise UnreadableFileError(
        "Its values could be reflectance or absorbance. "
        "Name it in the file, in the instrument's record, or with `quantity`."
    )


def _has_water_dip(wavelengths_nm: np.ndarray, values: np.ndarray) -> bool:
    """Test the water band near 1,940 nm, which in any soil is a dip in reflectance and a peak in absorbance."""
    windows = [
        values[:, (low <= wavelengths_nm) & (wavelengths_nm <= high)]
        for low, high in ((1750, 1850), (1900, 1980), (2080, 2150))
    ]
    if not all(window.size for window in windows):
        return False
    left_shoulder, band, right_shoulder = (np.ma.masked_invalid(window).mean(axis=1) for window in windows)
    rise = band - (left_shoulder + right_shoulder) / 2
    relative_rise = (rise / np.ma.maximum(left_shoulder, 0.02)).compressed()
    return len(relative_rise) > 0 and np.median(relative_rise) < 0.001


def _sort_bands(wavelengths_nm: np.ndarray) -> np.ndarray:
    """Return band indices by ascending wavelength. An overlap of two detectors is divided at its midpoint."""
    order = np.arange(len(wavelengths_nm))
    steps = np.diff(wavelengths_nm)
    if (steps > 0).all():
        return order
    if np.median(steps) <= 0:
        order = order[::-1]
    detectors = np.split(order, np.flatnonzero(np.diff(wavelengths_nm[order]) <= 0) + 1)
    overlaps = [(wavelengths_nm[upper[0]], wavelengths_nm[lower[-1]]) for lower, upper in pairwise(detectors)]
    if len(overlaps) <= 3 and all(end - start <= MAX_DETECTOR_OVERLAP * end for start, end in overlaps):
        cuts_nm = [0, *((start + end) / 2 for start, end in overlaps), np.inf]
        order = np.concatenate(
            [
                bands[(low < wavelengths_nm[bands]) & (wavelengths_nm[bands] <= high)]
                for bands, (low, high) in zip(detectors, pairwise(cuts_nm), strict=True)
            ]
        )
    if len(np.unique(wavelengths_nm[order])) < len(order):
        raise UnreadableFileError("Its wavelengths repeat. Give each scan a column or a row of its own.")
    return order[np.argsort(wavelengths_nm[order])]
