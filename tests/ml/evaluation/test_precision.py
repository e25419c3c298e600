import pytest
from hypothesis import given, strategies
from scipy.stats import binomtest

from ml.evaluation import precision
from ml.evaluation.precision import ReviewResult


def make_results(correct_count, error_count=0, predicted_class="iron"):
    outcomes = [False] * error_count + [True] * correct_count
    return [ReviewResult(predicted_class, is_correct, object()) for is_correct in outcomes]


@given(strategies.integers(1, 88), strategies.integers(0, 12))
def test_rule_agrees_with_exact_binomial_bound(correct_count, error_count):
    test = binomtest(correct_count, correct_count + error_count, 0.8, alternative="greater")

    expected = test.statistic >= 0.9 and test.pvalue < 0.05
    assert precision.is_precision_shown(make_results(correct_count, error_count)) == expected


@pytest.mark.parametrize(
    ("correct_count", "error_count", "expected"), [(0, 0, 14), (14, 0, 0), (10, 1, 11), (0, 100, 90)]
)
def test_missing_result_count(correct_count, error_count, expected):
    assert precision.count_missing_results(make_results(correct_count, error_count)) == expected


def test_results_of_one_group_count_once():
    assert precision.count_missing_results([ReviewResult("iron", True, "place 1")] * 50) == 13


def test_old_successes_do_not_hide_recent_errors():
    assert not precision.is_precision_shown(make_results(900, 11))


def test_frequent_class_does_not_hide_failing_class():
    results = make_results(90, 1, "healthy") + make_results(1, 4, "potassium")

    assert precision.is_precision_shown(results)
    assert precision.find_failing_classes(results) == ["potassium"]
