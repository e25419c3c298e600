"""The numerical components of the spectrum model."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestRegressor
from sklearn.svm import SVR

from ml.spectra import kernels, limits
from ml.spectra.predictors import CubistPredictor, ForestPredictor, SvmPredictor
from ml.spectra.selection import select_kennard_stone
from ml.spectra.synthetic import SyntheticSoil
from ml.spectra.transfer.network import CnnMapper


def make_cubist():
    return pytest.importorskip("cubist", reason="needs the extra cubist").Cubist(n_committees=3)


@pytest.mark.parametrize(
    ("predictor_class", "make_estimator"),
    [
        (ForestPredictor, lambda: RandomForestRegressor(10)),
        (SvmPredictor, lambda: SVR(gamma=0.2)),
        (CubistPredictor, make_cubist),
    ],
    ids=["forest", "SVM", "Cubist"],
)
def test_predictor_matches_its_estimator(predictor_class, make_estimator):
    inputs = np.random.default_rng(0).normal(size=(400, 5))
    targets = np.where(inputs[:, 0] > 0, 3 * inputs[:, 1], np.abs(inputs[:, 2])) + inputs[:, 3]
    estimator = make_estimator().fit(inputs[:300], targets[:300])

    predictor = predictor_class.from_estimator(estimator)

    np.testing.assert_allclose(predictor.predict(inputs[300:]), estimator.predict(inputs[300:]), atol=1e-3)


def test_cnn_beats_mean_dried_spectrum():
    soils = [SyntheticSoil.from_seed(seed) for seed in range(1000, 1150)]
    moist = np.array([soil.scan_moist() for soil in soils])
    dried = np.array([soil.scan_dried() for soil in soils])

    corrected = CnnMapper.fit(moist[:100], dried[:100]).transform(moist[100:], bands=None)

    assert np.abs(corrected - dried[100:]).mean() < np.abs(dried[:100].mean(axis=0) - dried[100:]).mean()


def test_leave_one_group_out_predictions_match_refit():
    points, targets = np.random.default_rng(0).normal(size=(2, 30, 2))
    covariance = kernels.compute_matern_kernel(points, points, 1)
    groups = np.arange(30) % 7
    is_train = groups > 0

    _, out_of_fold = kernels.fit_gaussian_process(covariance, 0.1, targets, groups)

    train_covariance = covariance[np.ix_(is_train, is_train)]
    weights, _ = kernels.fit_gaussian_process(train_covariance, 0.1, targets[is_train], groups[is_train])
    np.testing.assert_allclose(out_of_fold[~is_train], covariance[np.ix_(~is_train, is_train)] @ weights)


@given(st.lists(st.tuples(*[st.floats(0, 100)] * 3), min_size=2, max_size=3))
def test_normalised_texture_is_physically_possible(triples):
    estimates = {
        code: np.array([[value, low, high]])
        for code, (low, value, high) in zip(limits.TEXTURE_PROPERTIES, map(sorted, triples), strict=False)
    }

    values, low, high = np.concatenate(list(limits.normalise_texture(estimates).values())).T

    assert values.sum() == pytest.approx(100) or (len(triples) == 2 and values.sum() < 100)
    assert ((low >= 0) & (low <= values) & (values <= high) & (high <= 100 + 1e-9)).all()


def test_kennard_stone_selects_extremes_first():
    points = np.array([[5.0], [0], [1], [11], [8.5]])

    assert select_kennard_stone(points, 4, existing_points=points[:0]) == [3, 1, 0, 4]
