"""Correction factors from an internal soil standard, after Ben-Dor, Ong and Lau (2015)."""

import warnings
from collections.abc import Sequence

import numpy as np

from ml.spectra import grid

# A scan that needs factors outside this range is not of the standard.
MIN_FACTOR = 0.5
MAX_FACTOR = 2
MIN_USABLE_REFLECTANCE = 0.05


def compute_correction_factors(benchmark: np.ndarray, spectrum: np.ndarray) -> np.ndarray | None:
    """Return the factors, by band, that correct the scans of the instrument which measured `spectrum`.

    Return None if `spectrum` cannot be of the same material as `benchmark`.
    """
    is_usable = (benchmark > MIN_USABLE_REFLECTANCE) & (spectrum > MIN_USABLE_REFLECTANCE)
    if is_usable.sum() < max(grid.MIN_BAND_COUNT, np.isfinite(spectrum).sum() / 2):
        return None
    ratios = benchmark[is_usable] / spectrum[is_usable]
    low, high = np.quantile(ratios, [0.02, 0.98])
    if low < MIN_FACTOR or high > MAX_FACTOR:
        return None
    return np.interp(grid.BANDS_NM, grid.BANDS_NM[is_usable], ratios.clip(MIN_FACTOR, MAX_FACTOR)).astype(np.float32)


def average_spectra(spectra: Sequence[np.ndarray]) -> np.ndarray:
    """Return each band's mean over the spectra that have it."""
    with warnings.catch_warnings(action="ignore"):  # NumPy warns about bands that all spectra lack
        return np.nanmean(spectra, axis=0)
