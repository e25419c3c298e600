"""Spectral transforms: absorbance, Savitzky-Golay smoothing and derivatives, and standard normal variate (SNV)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import scipy  # loads a submodule on first use: every process would otherwise spend 0.7 s on importing scipy.signal

from ml.spectra import grid

MIN_REFLECTANCE = 0.005  # lower values are noise, which a logarithm would amplify
NARROW_BAND_COUNT = 400  # a range with fewer bands is that of a sensor such as the Nirone

_DERIVATIVE_ORDERS = {"SG1": 1, "SG2": 2}


@dataclass(frozen=True)
class Preprocessing:
    """A chain of transforms.

    `steps` are joined by "+", in this order: A (absorbance), SG1 or SG2 (derivatives), SNV. R is none of them. Each
    chain smooths with a Savitzky-Golay filter and subsamples the bands. The exception, "level", is the mean absorbance.
    """

    steps: str
    window_size: int  # in bands, of 2 nm in the near infrared

    def transform(self, spectra: np.ndarray, bands: np.ndarray) -> np.ndarray:
        """Return `(scans, features)` for `spectra` `(scans, bands.sum())`."""
        steps = self.steps.split("+")
        if "level" in steps:
            return convert_to_absorbance(spectra).mean(axis=1, keepdims=True)
        values = convert_to_absorbance(spectra) if "A" in steps else spectra
        run_lengths = tuple(map(len, grid.split_contiguous_runs(bands)))
        derivative_order = sum(_DERIVATIVE_ORDERS.get(step, 0) for step in steps)
        values = values @ _build_filter_matrix(run_lengths, self.window_size, derivative_order)
        if "SNV" in steps:
            values = (values - values.mean(axis=1, keepdims=True)) / (values.std(axis=1, keepdims=True) + 1e-9)
        return values


def convert_to_absorbance(reflectance: np.ndarray) -> np.ndarray:
    return -np.log10(reflectance.clip(MIN_REFLECTANCE))


def make_preprocessings(chains: Sequence[str], bands: np.ndarray) -> list[Preprocessing]:
    """Return a Preprocessing for each of `chains`, with a window for the width of `bands`.

    A second derivative gets a wider window.
    """
    window_size = 13 if bands.sum() < NARROW_BAND_COUNT else 21
    return [Preprocessing(steps, 2 * window_size - 1 if "SG2" in steps else window_size) for steps in chains]


def apply_preprocessings(preprocessings: Sequence[Preprocessing], spectra: np.ndarray, bands: np.ndarray) -> np.ndarray:
    """Return the concatenated features of all `preprocessings`."""
    return np.hstack([preprocessing.transform(spectra, bands) for preprocessing in preprocessings])


@lru_cache(maxsize=64)
def _build_filter_matrix(run_lengths: tuple[int, ...], window_size: int, derivative_order: int) -> np.ndarray:
    """Return the subsampled Savitzky-Golay filter as a block-diagonal matrix, so that no window spans a gap."""
    stride = 2 if sum(run_lengths) < NARROW_BAND_COUNT else 5
    blocks = []
    for run_length in run_lengths:
        max_odd_size = run_length - 1 + run_length % 2
        run_window_size = min(window_size, max_odd_size)
        polynomial_order = min(3, run_window_size - 1)
        block = scipy.signal.savgol_filter(np.eye(run_length), run_window_size, polynomial_order, derivative_order)
        blocks.append(block[:, ::stride])
    return scipy.linalg.block_diag(*blocks)
