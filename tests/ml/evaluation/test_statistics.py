import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import binomtest

from ml.evaluation.calibration import fit_temperature
from ml.evaluation.conformal import compute_conformal_quantile
from ml.evaluation.statistics import (
    compute_paired_p_value,
    compute_proportion_interval,
    select_within_one_standard_error,
)


@pytest.mark.parametrize("group_size", [1, 10])
def test_duplicates_do_not_narrow_interval(group_size):
    outcomes = (np.arange(50) < 35).astype(float).repeat(group_size)
    groups = np.arange(50).repeat(group_size)
    expected = binomtest(35, 50).proportion_ci(method="wilson")

    assert compute_proportion_interval(outcomes, groups) == pytest.approx(expected, abs=0.003)


def test_paired_test_keeps_significance_level_on_grouped_data():
    random = np.random.default_rng(0)
    groups = np.arange(40).repeat(5)

    p_values = [compute_paired_p_value(*random.integers(2, size=(2, 40)).repeat(5, axis=1), groups) for _ in range(600)]

    assert 0.02 < np.mean(np.array(p_values) < 0.05) < 0.08


def test_constant_difference_is_significant_only_with_enough_groups():
    assert compute_paired_p_value(np.zeros(200), np.ones(200), np.arange(40).repeat(5)) < 0.001
    assert compute_paired_p_value(np.zeros(2), np.ones(2), np.arange(2)) > 0.05


@pytest.mark.parametrize(
    ("level", "options", "expected"),
    [
        (0.9, {}, 37),
        (0.1, {}, 4),
        (0.9, {"interpolate": True}, 36.9),
        (0.9, {"group_count": 20}, 38),
        (0.01, {}, 1),
        (0.01, {"bound": 0}, 0),
        (0.99, {}, 40),
    ],
)
def test_conformal_quantile_has_finite_sample_correction(level, options, expected):
    scores = np.arange(40, 0, -1)

    assert compute_conformal_quantile(scores, level, **options) == pytest.approx(expected)


@pytest.mark.parametrize("options", [{}, {"smooth_labels": True}, {"candidates": np.array([1, 2, 3, 4])}])
def test_temperature_corrects_overconfident_logits(options):
    random = np.random.default_rng(0)
    logits = random.normal(0, 2, (2000, 3))
    targets = random.multinomial(1, softmax(logits, axis=1)).argmax(axis=1)

    assert fit_temperature(3 * logits, targets, **options).temperature == pytest.approx(3, rel=0.1)


def test_label_smoothing_bounds_confidence_without_errors():
    targets = np.arange(20) % 2
    logits = np.eye(2)[targets]

    temperature = fit_temperature(logits, targets, smooth_labels=True).temperature

    assert softmax(logits / temperature, axis=1).max() == pytest.approx(21 / 22, abs=1e-3)


@pytest.mark.parametrize(("excess_loss", "expected_index"), [(0.1, 0), (0.5, 1)])
def test_simplest_candidate_within_one_standard_error_is_selected(excess_loss, expected_index):
    best_losses = np.tile([1.0, 3.0], 8)  # the standard error of the mean is 0.26
    losses = [best_losses + excess_loss, best_losses + 0.2, best_losses]

    assert select_within_one_standard_error(losses, np.arange(16)) == expected_index
