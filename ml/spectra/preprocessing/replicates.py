"""Merging of an observation's replicate scans into one spectrum."""

import warnings

import numpy as np

from ml.contract import Features
from ml.spectra.screening.rules import find_rejection_reason

OUTLIER_THRESHOLD = 0.05  # mean absolute deviation in reflectance from the median of the replicates


def merge_replicates(replicates: np.ndarray) -> Features:
    """Return the median of `replicates` `(replicates, BANDS_NM)`, without outliers and scans that a rule rejects.

    The keys are those of the feature cache: `reflectance`; `is_stray`, which marks the excluded replicates; and
    `disagree`, which is true if even the remaining ones deviate by more than OUTLIER_THRESHOLD.
    """
    is_outlier = np.array([len(replicates) > 1 and bool(find_rejection_reason(scan)) for scan in replicates])
    if is_outlier.all():
        is_outlier[:] = False
    with warnings.catch_warnings(action="ignore"):  # NumPy warns about bands that all replicates lack
        deviations = np.nanmean(np.abs(replicates - _compute_median(replicates[~is_outlier])), axis=1)
        median_deviation = np.median(deviations[~is_outlier])
        is_outlier |= deviations > max(OUTLIER_THRESHOLD, 3 * median_deviation)
        spectrum = _compute_median(replicates[~is_outlier])
    return {
        "reflectance": spectrum,
        "is_stray": is_outlier,
        "disagree": np.array([median_deviation > OUTLIER_THRESHOLD]),
    }


def _compute_median(replicates: np.ndarray) -> np.ndarray:
    return np.nanmedian(replicates, axis=0) if len(replicates) > 1 else replicates[0]
