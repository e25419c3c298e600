"""The soil classifier: the paper's ensemble of nearest neighbours, an SVM, a Gaussian process, a tree and a forest.

Trained on lab spectra alone, it confuses moist soil with leaves, and a handheld's dry soil with asphalt. Until it has
field scans it is therefore conservative: it rejects only clear cases, and merely flags the other negatives.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg
from scipy.special import expit

from ml.evaluation.folds import assign_folds, get_validation_masks
from ml.spectra import grid, kernels
from ml.spectra.predictors import ForestPredictor, GaussianProcessPredictor, NeighbourPredictor, SvmPredictor
from ml.spectra.preprocessing.augmentation import add_instrument_noise, add_moisture, perturb_shape
from ml.spectra.preprocessing.projection import PcaProjection
from ml.spectra.preprocessing.transforms import Preprocessing, apply_preprocessings

MIN_GROUPS_PER_CLASS = 10
MAX_SCANS_PER_CLASS = 2000
MAX_AUGMENTED_COUNT = 600
FOLD_COUNT = 3
TARGET_SOIL_RECALL = 0.995  # in cross-validation, which sets the threshold
MIN_THRESHOLD = 0.5
MAX_THRESHOLD = 0.7
LENGTH_SCALE = 0.7
PREPROCESSINGS = [
    *(Preprocessing(steps, 11) for steps in ("level", "A+SNV", "A+SG1", "A+SG1+SNV")),
    Preprocessing("A+SG2", 21),
]


@dataclass(frozen=True)
class SoilEnsemble:
    projection: PcaProjection
    neighbours: NeighbourPredictor
    svm: SvmPredictor
    gaussian_process: GaussianProcessPredictor  # predicts "not soil", so that its prior of 0 accepts novel spectra
    tree: ForestPredictor
    forest: ForestPredictor

    @classmethod
    def fit(cls, bands: np.ndarray, spectra: np.ndarray, is_soil: np.ndarray, *, is_conservative: bool) -> Self:
        from sklearn.ensemble import RandomForestClassifier
        from sklearn.svm import SVC
        from sklearn.tree import DecisionTreeClassifier

        spectra, is_soil = _augment_spectra(bands, spectra, is_soil, is_conservative=is_conservative)
        projection = PcaProjection.fit(PREPROCESSINGS, spectra, bands, max_components=40, whitening=0.7)
        points = projection.transform(spectra, bands)
        features = apply_preprocessings(PREPROCESSINGS, spectra, bands)
        covariance = kernels.compute_matern_kernel(points, points, LENGTH_SCALE) + 0.01 * np.eye(len(points))
        process_weights = linalg.solve(covariance, 1.0 - is_soil, assume_a="pos")
        tree_options = {"class_weight": "balanced", "random_state": 0, "max_features": "sqrt"}
        return cls(
            projection=projection,
            neighbours=NeighbourPredictor(points, is_soil.astype(float)),
            svm=SvmPredictor.from_estimator(SVC(C=30, gamma=4.0, class_weight="balanced").fit(points, is_soil)),
            gaussian_process=GaussianProcessPredictor(points, process_weights, LENGTH_SCALE),
            tree=ForestPredictor.from_estimator(DecisionTreeClassifier(**tree_options).fit(features, is_soil)),
            forest=ForestPredictor.from_estimator(RandomForestClassifier(40, **tree_options).fit(features, is_soil)),
        )

    def predict_scores(self, spectra: np.ndarray, bands: np.ndarray) -> np.ndarray:
        """Return the members' mean score for soil, from 0 to 1. The two least accurate members have half weight."""
        points = self.projection.transform(spectra, bands)
        features = apply_preprocessings(PREPROCESSINGS, spectra, bands)
        svm_scores = expit(3 * self.svm.predict(points))
        non_soil_scores = self.gaussian_process.predict(points).clip(0, 1)
        strong_sum = svm_scores + 1 - non_soil_scores + self.forest.predict(features)
        weak_sum = self.neighbours.predict(points) + self.tree.predict(features)
        return (strong_sum + weak_sum / 2) / 4

    def is_clear_non_soil(self, spectra: np.ndarray, bands: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Return which scans have a score near 0, or are much nearer to a non-soil example than to any soil."""
        points = self.projection.transform(spectra, bands)
        library = self.neighbours.points
        is_soil = self.neighbours.values > 0
        soil_distances = kernels.compute_neighbour_distances(points, library[is_soil], neighbour_count=1)
        non_soil_distances = kernels.compute_neighbour_distances(points, library[~is_soil], neighbour_count=1)
        return (scores < 0.04) | (non_soil_distances < 0.65 * soil_distances)


class ScreeningResult(NamedTuple):
    is_below_threshold: np.ndarray
    is_rejected: np.ndarray  # a subset of the above


@dataclass(frozen=True)
class SoilClassifier:
    """Screens spectra `(scans, bands.sum())` that are cropped to its `bands`."""

    bands: np.ndarray
    ensemble: SoilEnsemble
    threshold: float
    is_conservative: bool

    @classmethod
    def fit(
        cls, bands: np.ndarray, spectra: np.ndarray, is_soil: np.ndarray, is_field: np.ndarray, groups: np.ndarray
    ) -> tuple[Self, np.ndarray]:
        """Return the classifier, and which scans it rejects out of fold.

        A class with more than MAX_SCANS_PER_CLASS scans is subsampled, with a preference for field scans.
        """
        scan_count = len(spectra)
        is_conservative = len(set(groups[is_soil & is_field])) < MIN_GROUPS_PER_CLASS
        order = np.argsort(np.random.default_rng(0).random(scan_count) * np.where(is_field, 0.25, 1))
        is_sampled = np.zeros(scan_count, bool)
        folds = np.empty(scan_count, int)
        for is_in_class in (is_soil, ~is_soil):
            is_sampled[order[is_in_class[order]][:MAX_SCANS_PER_CLASS]] = True
            folds[is_in_class] = assign_folds(groups[is_in_class], FOLD_COUNT, order="random_rank")

        def fit_ensemble(is_train: np.ndarray) -> SoilEnsemble:
            return SoilEnsemble.fit(bands, spectra[is_train], is_soil[is_train], is_conservative=is_conservative)

        scores = np.empty(scan_count)
        is_clear = np.empty(scan_count, bool)
        for is_validation in get_validation_masks(folds):
            ensemble = fit_ensemble(is_sampled & ~is_validation)
            scores[is_validation] = ensemble.predict_scores(spectra[is_validation], bands)
            is_clear[is_validation] = ensemble.is_clear_non_soil(spectra[is_validation], bands, scores[is_validation])

        if is_conservative:
            threshold = MIN_THRESHOLD
            is_rejected = (scores < threshold) & is_clear
        else:
            threshold = float(np.quantile(scores[is_soil], 1 - TARGET_SOIL_RECALL).clip(MIN_THRESHOLD, MAX_THRESHOLD))
            is_rejected = scores < threshold
        return cls(bands, fit_ensemble(is_sampled), threshold, is_conservative), is_rejected

    def predict(self, spectra: np.ndarray) -> ScreeningResult:
        scores = self.ensemble.predict_scores(spectra, self.bands)
        is_below_threshold = scores < self.threshold
        is_rejected = is_below_threshold
        if self.is_conservative:
            is_rejected = is_below_threshold & self.ensemble.is_clear_non_soil(spectra, self.bands, scores)
        return ScreeningResult(is_below_threshold, is_rejected)


def _augment_spectra(
    bands: np.ndarray, spectra: np.ndarray, is_soil: np.ndarray, *, is_conservative: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Append moist copies of soils to `spectra` and `is_soil`. If conservative, also simulate other instruments."""
    rng = np.random.default_rng(0)
    wavelengths_nm = grid.BANDS_NM[bands]
    count = min(MAX_AUGMENTED_COUNT, 3 * is_soil.sum())
    soils = add_moisture(rng.choice(spectra[is_soil], count), wavelengths_nm, rng)
    non_soils = spectra[:0]
    if is_conservative:
        soils = np.vstack([soils, rng.choice(spectra[is_soil], count)])
        soils = add_instrument_noise(perturb_shape(soils, wavelengths_nm, rng), rng)
        non_soils = add_instrument_noise(rng.choice(spectra[~is_soil], min(count, (~is_soil).sum())), rng)
    labels = np.concatenate([is_soil, np.ones(len(soils), bool), np.zeros(len(non_soils), bool)])
    return np.vstack([spectra, soils, non_soils]), labels
