"""Augmentations of `(scans, bands)` that simulate moisture, another instrument or another soil."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

# The approximate absorption coefficient of liquid water, in cm⁻¹ by wavelength in nm.
_WATER_ABSORPTION = {
    **{700: 0.006, 900: 0.07, 970: 0.45, 1070: 0.14, 1200: 1.3, 1290: 1.2, 1350: 3.5, 1400: 14, 1450: 30, 1500: 20},
    **{1550: 11, 1600: 7.5, 1680: 5.4, 1750: 7, 1800: 8.5, 1850: 11, 1875: 27, 1900: 80, 1930: 125, 1960: 108},
    **{2000: 69, 2050: 42, 2100: 27, 2150: 21, 2200: 19, 2300: 24, 2400: 43, 2500: 85, 2600: 160},
}


def add_moisture(spectra: np.ndarray, wavelengths_nm: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Darken each spectrum and add the absorption of a water film, at a random wetness."""
    log_absorption = np.interp(wavelengths_nm, list(_WATER_ABSORPTION), np.log(list(_WATER_ABSORPTION.values())))
    wetness = rng.uniform(0.2, 1, (len(spectra), 1))
    path_cm = wetness**2 * rng.uniform(0.005, 0.04, wetness.shape)
    darkening = 1 - wetness * rng.uniform(0.2, 0.7, wetness.shape)
    # Light takes paths of many lengths through the film, so the bands saturate more slowly than exponentially.
    attenuation = (1 + np.exp(log_absorption) * path_cm / 2) ** rng.uniform(1, 2, wetness.shape)
    return spectra * darkening / attenuation


def add_instrument_noise(spectra: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Apply a random gain, and the weak ripples that are specific to an instrument."""
    fine = gaussian_filter1d(rng.normal(size=spectra.shape), 6, axis=1)
    coarse = gaussian_filter1d(rng.normal(size=spectra.shape), 25, axis=1)
    ripples = 0.005 * rng.random((len(spectra), 1)) * (fine / fine.std() + 2 * coarse / coarse.std())
    log_gain = rng.normal(0, 0.25, (len(spectra), 1))
    return spectra * np.exp(log_gain + ripples)


def perturb_shape(spectra: np.ndarray, wavelengths_nm: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Apply a random slope, and deepen or flatten the absorptions."""
    log_spectra = np.log(spectra.clip(1e-3))
    level = log_spectra.mean(axis=1, keepdims=True)
    contrast = np.exp(rng.normal(0, 0.5, level.shape))
    slope = rng.normal(0, 0.08, level.shape)
    trend = slope * (wavelengths_nm - wavelengths_nm.mean()) / max(400, np.ptp(wavelengths_nm) / 2.5)
    return np.exp(level + (log_spectra - level) * contrast + trend)
