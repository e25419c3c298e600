"""Fixed rules that reject a scan as not soil. They need no training, and no available real soil meets any of them."""

import numpy as np

from ml.spectra import grid

ADVICE = {
    "white_reference": "This looks like the white reference. Put the sensor on the soil and scan again.",
    "no_signal": "The sensor saw no light, or only noise. Check its lamp and window, and scan again.",
    "too_bright": "This is brighter than any soil. Take a new white reference and scan again.",
    "vegetation": "This looks like a green plant. Clear the spot and scan again.",
    "plastic": "This looks like plastic. Take the soil out of its bag and scan again.",
    "not_soil": "This does not look like soil. Clear away plants, litter and stones, and scan again.",
}


def find_rejection_reason(spectrum: np.ndarray) -> str:
    """Return the key in ADVICE of the first rule that `spectrum` meets, or an empty string."""
    values = spectrum[np.isfinite(spectrum)]
    if len(values) < grid.MIN_BAND_COUNT:
        return "no_signal"
    block_size = len(values) // grid.MIN_BAND_COUNT
    blocks = values[: block_size * grid.MIN_BAND_COUNT].reshape(grid.MIN_BAND_COUNT, block_size)
    darkest, median, brightest = np.quantile(np.median(blocks, axis=1), [0.05, 0.5, 0.95])
    if 0.9 < median < 1.1 and brightest - darkest < 0.05:
        return "white_reference"
    if brightest < 0.01 or brightest - darkest < 1e-4 or _is_noise(values):
        return "no_signal"
    if np.isfinite(spectrum[grid.BANDS_NM > 3000]).any():
        return ""  # mid-infrared scans are relative to a mirror, and the rules below do not hold for them
    if any(_get_level(spectrum, *range_nm) > 1.1 for range_nm in ((1500, 2400), (1760, 2140), (500, 900))):
        return "too_bright"
    if _is_vegetation(spectrum):
        return "vegetation"
    if _is_plastic(spectrum):
        return "plastic"
    return ""


def _get_level(spectrum: np.ndarray, low_nm: float, high_nm: float) -> float:
    """Return the median reflectance in a range. It is NaN, which meets no rule, if the scan lacks those bands."""
    return max(float(np.median(spectrum[grid.make_band_mask((low_nm, high_nm))])), 1e-4)


def _is_noise(values: np.ndarray) -> bool:
    """Test for uncorrelated neighbouring bands, at a lag beyond the interpolation of a coarse instrument."""
    lag = min(8, len(values) // 10)
    median = np.median(values)
    median_deviation = np.median(np.abs(values - median))
    return bool(np.median(np.abs(values[lag:] - values[:-lag])) > max(median_deviation, 0.08 * median))


def _is_vegetation(spectrum: np.ndarray) -> bool:
    """Test for the red edge and the green peak."""
    red = _get_level(spectrum, 660, 680)
    return _get_level(spectrum, 750, 790) > 2.2 * red and _get_level(spectrum, 540, 560) > red


def _is_plastic(spectrum: np.ndarray) -> bool:
    """Test for carbon-hydrogen bonds, which absorb near 1,210 and 1,730 nm.

    The water in gypsum absorbs there too, but less than near 1,950 nm.
    """
    band = min(_get_level(spectrum, 1716, 1736), _get_level(spectrum, 1656, 1666))
    right_shoulder = _get_level(spectrum, 1780, 1800)
    shoulder = min(_get_level(spectrum, 1590, 1610), right_shoulder)
    water_band = _get_level(spectrum, 1960, 1980)
    if band / shoulder < 0.9 and water_band > 0.8 * right_shoulder:
        return True
    return _get_level(spectrum, 1752, 1768) < 0.8 * water_band < _get_level(spectrum, 1860, 1880)
