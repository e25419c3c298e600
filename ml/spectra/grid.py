"""The common bands to which every scan is resampled.

A spectrum is an array over BANDS_NM, with NaN for a band that the scan lacks. `bands` is a boolean mask over BANDS_NM.
"""

import numpy as np

# Every 2 nm, then every 4 cm⁻¹ through the mid-infrared. Stored models refer to bands by their index here.
BANDS_NM = np.concatenate([np.arange(340, 2600, 2.0), 1e7 / np.arange(3844, 396, -4.0)])
MAX_INTERPOLATED_GAP = 21  # in bands; a wider gap in a scan stays NaN
MIN_BAND_COUNT = 20


def resample_spectrum(wavelengths_nm: np.ndarray, reflectance: np.ndarray) -> np.ndarray:
    """Interpolate one scan, with ascending `wavelengths_nm`, onto BANDS_NM."""
    is_finite = np.isfinite(reflectance)
    if is_finite.sum() < 2:
        return np.full(len(BANDS_NM), np.nan, np.float32)
    wavelengths_nm = wavelengths_nm[is_finite]
    spectrum = np.interp(BANDS_NM, wavelengths_nm, reflectance[is_finite]).astype(np.float32)
    spectrum[~make_band_mask((wavelengths_nm[0] - 0.5, wavelengths_nm[-1] + 0.5))] = np.nan
    steps = np.diff(np.interp(wavelengths_nm, BANDS_NM, np.arange(len(BANDS_NM))))
    for index in np.flatnonzero(steps > MAX_INTERPOLATED_GAP):
        local_step = np.median(steps[max(0, index - 2) : index + 3])
        if steps[index] > 2.5 * local_step:  # a gap, as opposed to the regular step of a coarse instrument
            spectrum[make_band_mask((wavelengths_nm[index] + 0.01, wavelengths_nm[index + 1] - 0.01))] = np.nan
    return spectrum


def make_band_mask(range_nm: tuple[float, float]) -> np.ndarray:
    """Return the mask of the bands in `range_nm`, including both ends."""
    return (range_nm[0] <= BANDS_NM) & (range_nm[1] >= BANDS_NM)


def get_range_nm(bands: np.ndarray) -> list[int]:
    """Return the first and the last wavelength of `bands`."""
    return [round(wavelength_nm) for wavelength_nm in BANDS_NM[bands][[0, -1]]]


def split_contiguous_runs(bands: np.ndarray) -> list[np.ndarray]:
    """Return the gap-free runs of `bands`, as column indices into a spectrum that is cropped to `bands`."""
    band_indices = np.flatnonzero(bands)
    return np.split(np.arange(len(band_indices)), np.flatnonzero(np.diff(band_indices) > 1) + 1)


def crop_spectra(spectra: np.ndarray, bands: np.ndarray) -> np.ndarray:
    """Return the `bands` of `spectra` `(scans, BANDS_NM)`. The few that a scan lacks are interpolated."""
    cropped = spectra[:, bands].astype(float)
    for row in np.flatnonzero(np.isnan(cropped).any(axis=1)):
        is_finite = np.isfinite(spectra[row])
        cropped[row] = np.interp(BANDS_NM[bands], BANDS_NM[is_finite], spectra[row, is_finite])
    return cropped


def has_bands(spectra: np.ndarray, bands: np.ndarray) -> np.ndarray:
    """Return which `spectra` have `bands`, apart from the few at an end by which instruments of one make differ."""
    return np.isnan(spectra[..., bands]).sum(axis=-1) <= max(3, bands.sum() // 100)
