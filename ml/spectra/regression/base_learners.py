"""The base learners besides the Gaussian processes: PLSR, and the paper's random forest, SVR and Cubist."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec

import numpy as np

from ml.evaluation.folds import assign_folds, get_validation_masks
from ml.spectra.predictors import CubistPredictor, ForestPredictor, LinearPredictor, Predictor, SvmPredictor
from ml.spectra.preprocessing.transforms import NARROW_BAND_COUNT, Preprocessing, make_preprocessings

PAPER_CHAINS = ("R", "A", "SNV", "SG1", "A+SG1", "SG1+SNV", "A+SG2")
MAX_PAPER_ROWS = 4000  # the training time of the paper's learners is superlinear in the row count
FOREST_TREE_COUNT = 100


@dataclass(frozen=True)
class BaseLearner:
    """A fitted predictor on standardised features."""

    name: str
    preprocessing: Preprocessing
    mean: np.ndarray
    std: np.ndarray
    predictor: Predictor

    def predict(self, spectra: np.ndarray, bands: np.ndarray) -> np.ndarray:
        return self.predictor.predict((self.preprocessing.transform(spectra, bands) - self.mean) / self.std)


@dataclass(frozen=True)
class LearnerConfig:
    name: str
    preprocessing: Preprocessing
    fit_predictor: Callable[[np.ndarray, np.ndarray], Predictor]
    max_rows: int | None = MAX_PAPER_ROWS


def list_learner_configs(recipe: str, bands: np.ndarray) -> Iterator[LearnerConfig]:
    """Yield PLSR for the recipe "quick", the paper's learners for "paper", and both for "full"."""
    if recipe != "paper":
        for preprocessing in make_preprocessings(["A", "A+SG1"], bands):
            for count in (8, 16):
                yield LearnerConfig(f"PLSR({count})", preprocessing, partial(_fit_plsr, max_components=count), None)
    if recipe != "quick":
        window_size = 13 if bands.sum() < NARROW_BAND_COUNT else 51  # the paper's 25 and 101 nm
        for steps in PAPER_CHAINS:
            preprocessing = Preprocessing(steps, window_size)
            yield LearnerConfig("random forest", preprocessing, _fit_forest)
            for cost, gamma_scale in ((3, 1), (30, 0.1)):
                fit_svr = partial(_fit_svr, cost=cost, gamma_scale=gamma_scale)
                yield LearnerConfig(f"SVR(C={cost})", preprocessing, fit_svr)
            if find_spec("cubist"):
                yield LearnerConfig("Cubist", preprocessing, _fit_cubist)


def fit_base_learner(
    config: LearnerConfig, spectra: np.ndarray, bands: np.ndarray, targets: np.ndarray, groups: np.ndarray
) -> tuple[BaseLearner, np.ndarray]:
    """Return the learner and its out-of-fold predictions."""
    features = config.preprocessing.transform(spectra, bands)
    mean = features.mean(axis=0)
    std = features.std(axis=0) + 1e-9
    inputs = (features - mean) / std
    row_count = len(targets)
    is_sampled = np.random.default_rng(0).permutation(row_count) < (config.max_rows or row_count)
    fold_count = 10 if row_count < 1000 else 3
    out_of_fold = np.empty(row_count)
    for is_validation in get_validation_masks(assign_folds(groups, fold_count, order="random_rank")):
        is_train = is_sampled & ~is_validation
        fold_predictor = config.fit_predictor(inputs[is_train], targets[is_train])
        out_of_fold[is_validation] = fold_predictor.predict(inputs[is_validation])
    predictor = config.fit_predictor(inputs[is_sampled], targets[is_sampled])
    name = f"{config.name} on {config.preprocessing.steps}"
    return BaseLearner(name, config.preprocessing, mean, std, predictor), out_of_fold


def _fit_plsr(inputs: np.ndarray, targets: np.ndarray, max_components: int) -> Predictor:
    from sklearn.cross_decomposition import PLSRegression

    component_count = max(1, min(max_components, len(inputs) // 3, inputs.shape[1] // 2))
    with warnings.catch_warnings(action="ignore"):  # it warns if fewer components already explain the targets
        return LinearPredictor.from_estimator(PLSRegression(component_count, scale=False).fit(inputs, targets))


def _fit_svr(inputs: np.ndarray, targets: np.ndarray, cost: float, gamma_scale: float) -> Predictor:
    from sklearn.svm import SVR

    svr = SVR(C=cost, gamma=gamma_scale / inputs.shape[1], epsilon=0.1)
    return SvmPredictor.from_estimator(svr.fit(inputs, targets))


def _fit_forest(inputs: np.ndarray, targets: np.ndarray) -> Predictor:
    from sklearn.ensemble import RandomForestRegressor

    forest = RandomForestRegressor(
        FOREST_TREE_COUNT, max_features="sqrt", min_samples_leaf=2, random_state=0, n_jobs=-1
    )
    return ForestPredictor.from_estimator(forest.fit(inputs, targets))


def _fit_cubist(inputs: np.ndarray, targets: np.ndarray) -> Predictor:
    from cubist import Cubist

    return CubistPredictor.from_estimator(Cubist(n_committees=3, random_state=0).fit(inputs, targets))
