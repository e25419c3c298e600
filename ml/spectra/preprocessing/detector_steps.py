"""Removal of the steps at which an ASD spectrometer's three detectors meet."""

from collections.abc import Sequence

import numpy as np

ASD_WAVELENGTHS_NM = np.arange(350, 2501)
ASD_SPLICES_NM = (1000, 1800, 1830)  # the second depends on the model
FIT_WIDTH_NM = 10
MIN_FIT_BANDS = 2
MIN_DETECTED_STEP = 0.002
MIN_STEP_TO_NOISE = 8


def correct_detector_steps(
    wavelengths_nm: np.ndarray, reflectance: np.ndarray, splices_nm: Sequence[float] = ()
) -> np.ndarray:
    """Shift the outer detectors of each scan `(scans, bands)` to meet the one after the first splice.

    A splice is the last wavelength of a detector. Without `splices_nm`, a table with exactly ASD's bands is corrected
    at those usual splices where it has a clear step.
    """
    is_export = not splices_nm and np.array_equal(wavelengths_nm, ASD_WAVELENGTHS_NM)
    if not splices_nm and not is_export:
        return reflectance
    corrected = reflectance.copy()
    for scan in corrected:
        for index, splice_nm in enumerate(splices_nm or ASD_SPLICES_NM):
            boundary = int(np.searchsorted(wavelengths_nm, splice_nm, side="right"))
            levels = _extrapolate_levels(wavelengths_nm, scan, boundary)
            if levels is None or (is_export and not _is_clear_step(scan, boundary, levels[1] - levels[0])):
                continue
            if index == 0:
                _shift_detector(scan[:boundary], *levels)
            else:
                _shift_detector(scan[boundary:], *reversed(levels))
    return corrected


def _extrapolate_levels(wavelengths_nm: np.ndarray, scan: np.ndarray, boundary: int) -> tuple[float, float] | None:
    """Return the lower and the upper detector's reflectance where they meet, or None if a band there is missing."""
    if not 0 < boundary < len(scan):
        return None
    last_nm, first_nm = wavelengths_nm[boundary - 1 : boundary + 1]
    band_count = max(MIN_FIT_BANDS, round(FIT_WIDTH_NM / (first_nm - last_nm)))
    bands = slice(max(0, boundary - band_count), boundary + band_count)
    if np.isfinite(scan[bands]).sum() < 2 * band_count:
        return None
    offsets_nm = np.split(wavelengths_nm[bands] - (last_nm + first_nm) / 2, 2)
    lower, upper = (np.polyfit(x, y, 1)[1] for x, y in zip(offsets_nm, np.split(scan[bands], 2), strict=True))
    return lower, upper


def _is_clear_step(scan: np.ndarray, boundary: int, step: float) -> bool:
    changes = np.abs(np.diff(scan[boundary - FIT_WIDTH_NM : boundary + FIT_WIDTH_NM]))
    return bool(abs(step) > max(MIN_DETECTED_STEP, MIN_STEP_TO_NOISE * np.median(changes)))


def _shift_detector(values: np.ndarray, level: float, target_level: float) -> None:
    """Add the difference in place. Scale instead if that would turn a dark band negative."""
    shifted = values + (target_level - level)
    if ((shifted <= 0) & (values > 0)).any() and min(level, target_level) > 0:
        shifted = values * (target_level / level)
    values[:] = shifted
