"""Kernel ridge regression from a projection of the field spectrum to the dried spectrum."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ml.spectra import kernels
from ml.spectra.preprocessing.projection import PcaProjection
from ml.spectra.preprocessing.transforms import MIN_REFLECTANCE, convert_to_absorbance, make_preprocessings

LENGTH_SCALE = 3.0
NOISE_VARIANCES = (0.001, 0.01, 0.1, 1)
WEIGHT_EXPONENT = 17  # a setting with 4% more error has half the weight in a blend
BASIS_SIZE = 40  # the number of principal components of the target
PROJECTION_CHAINS = (["A"], ["A+SG1", "A+SNV", "level"], ["A+SG2", "A"])


@dataclass(frozen=True)
class RidgeMapper:
    projection: PcaProjection
    is_linear: bool  # otherwise the kernel is Matérn
    target: str  # the dried "reflectance" or "absorbance", or the "change" in absorbance
    points: np.ndarray
    weights: np.ndarray  # (points, basis size)
    basis: np.ndarray  # (basis size, bands)
    mean: np.ndarray  # (bands,): of the target

    def transform(self, field: np.ndarray, bands: np.ndarray) -> np.ndarray:
        points = self.projection.transform(field, bands)
        points = points.clip(self.points.min(axis=0), self.points.max(axis=0))  # dark scans are noisy
        covariance = _compute_kernel(points, self.points, is_linear=self.is_linear)
        return _convert_target(self.target, covariance @ self.weights @ self.basis + self.mean, field)


def fit_ridge_mappers(
    bands: np.ndarray, field: np.ndarray, dried: np.ndarray, groups: np.ndarray, *, is_linear: bool
) -> Iterator[tuple[RidgeMapper, np.ndarray, float]]:
    """Yield a mapper for each target and projection, with its leave-one-group-out spectra and its blend weight.

    With so few pairs, which setting scores best is largely chance. All are therefore blended, weighted by their error.
    """
    dried_absorbance = convert_to_absorbance(dried)
    values_by_target = {
        "reflectance": dried,
        "absorbance": dried_absorbance,
        "change": dried_absorbance - convert_to_absorbance(field),
    }
    projections = [
        PcaProjection.fit(make_preprocessings(chains, bands), field, bands, max_components=30, whitening=0.5)
        for chains in PROJECTION_CHAINS
    ]
    for target, values in values_by_target.items():
        mean = values.mean(axis=0)
        basis = np.linalg.svd(values - mean, full_matrices=False).Vh[:BASIS_SIZE]
        coefficients = (values - mean) @ basis.T
        for projection in projections:
            points = projection.transform(field, bands)
            covariance = _compute_kernel(points, points, is_linear=is_linear)
            fits = [kernels.fit_gaussian_process(covariance, noise, coefficients, groups) for noise in NOISE_VARIANCES]
            fit_weights = []
            for _, out_of_fold in fits:
                error = compute_mean_error(_convert_target(target, out_of_fold @ basis + mean, field), dried)
                fit_weights.append((error + 1e-6) ** -WEIGHT_EXPONENT)
            dual_weights, out_of_fold = np.average(fits, axis=0, weights=fit_weights)
            mapper = RidgeMapper(projection, is_linear, target, points, dual_weights, basis, mean)
            yield mapper, _convert_target(target, out_of_fold @ basis + mean, field), sum(fit_weights)


def compute_mean_error(spectra: np.ndarray, dried: np.ndarray) -> float:
    """Return the mean absolute error in reflectance."""
    return float(np.abs(spectra - dried).mean())


def _compute_kernel(first: np.ndarray, second: np.ndarray, *, is_linear: bool) -> np.ndarray:
    """Return the kernel plus a constant, which gives each fold its own intercept."""
    kernel = first @ second.T if is_linear else kernels.compute_matern_kernel(first, second, LENGTH_SCALE)
    return 10 + kernel


def _convert_target(target: str, values: np.ndarray, field: np.ndarray) -> np.ndarray:
    """Convert predicted `values` of `target` to dried reflectance."""
    if target == "change":
        values = values + convert_to_absorbance(field)
    if target != "reflectance":
        values = 10 ** -values.clip(0, 5)
    return values.clip(MIN_REFLECTANCE, 1)
