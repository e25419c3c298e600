"""The coverage of the class fractions' intervals, on out-of-fold predictions for all banana photos."""

from collections import defaultdict

import numpy as np
import pytest

from backend.kinds import KINDS
from ml.evaluation.folds import assign_folds, get_validation_masks
from ml.evaluation.intervals import compute_wilson_interval
from ml.evaluation.prevalence import estimate_prevalences
from ml.leaf.model import LeafModel
from tests.benchmarks.test_leaf_learning import BANANA, load_examples
from tests.support.prevalence import group_observations

pytestmark = pytest.mark.benchmark

FOLD_COUNT = 5
# The number of draws, whether the classes have equal fractions, and the floor of each class's coverage.
# With random fractions, a class exceeds 5% in about 130 of 200 draws, so its coverage has a standard error of 2 points.
SIMULATIONS = ((200, True, 0.92), (200, False, 0.9), (4000, False, 0.94))
BLIND_FRACTION = 0.1
MIN_CLASS_FRACTION = 0.05


def predict_out_of_fold(examples):
    """Return the class that a summary would count for each example, from a model without the example's group."""
    predicted_classes = np.empty(len(examples), object)
    for is_held_out in get_validation_masks(assign_folds(np.array([row.group for row in examples]), FOLD_COUNT)):
        model, _ = LeafModel.fit([examples[index] for index in np.flatnonzero(~is_held_out)])
        predictions = model.predict([examples[index].features for index in np.flatnonzero(is_held_out)], [])
        predicted_classes[is_held_out] = [KINDS["leaf"].labels.get_class(prediction) for prediction in predictions]
    return predicted_classes


def simulate_surveys(true_classes, predicted_classes, draw_count, *, has_equal_fractions):
    """Return, by method and class, whether each interval covered the true fraction, and its width.

    Each survey resamples the photos to equal class fractions, or to its own from a flat Dirichlet distribution.
    """
    classes, class_indices, class_counts = np.unique(true_classes, return_inverse=True, return_counts=True)
    rng = np.random.default_rng(0)
    photo_count = len(true_classes)
    results = defaultdict(lambda: defaultdict(list))
    for _ in range(draw_count):
        equal_fractions = np.full(len(classes), 1 / len(classes))
        fractions = equal_fractions if has_equal_fractions else rng.dirichlet(np.ones(len(classes)))
        indices = rng.choice(photo_count, photo_count, p=(fractions / class_counts)[class_indices])
        labels = true_classes[indices]
        predictions = predicted_classes[indices]
        is_blind = rng.permutation(photo_count) < round(BLIND_FRACTION * photo_count)
        prevalences = estimate_prevalences(group_observations(predictions, labels, is_blind), classes.tolist())
        counted = np.where(is_blind, labels, predictions)
        counted = counted[np.isin(counted, classes)]
        for code, fraction in zip(classes, fractions, strict=True):
            if fraction <= MIN_CLASS_FRACTION:
                continue
            intervals = {
                "corrected": prevalences[code].interval,
                "blind": compute_wilson_interval(np.mean(labels[is_blind] == code), is_blind.sum()),
                "uncorrected": compute_wilson_interval(np.mean(counted == code), len(counted)),
            }
            for method, (low, high) in intervals.items():
                results[method][code].append((low <= fraction <= high, high - low))
    return results


def test_corrected_intervals_cover_shifted_fractions(report, check):
    examples = load_examples(BANANA, "train", "test")
    true_classes = np.array([example.label["label"] for example in examples])
    predicted_classes = predict_out_of_fold(examples)
    report(f"{len(examples)} photos, out-of-fold accuracy {np.mean(predicted_classes == true_classes):.3f}")

    for draw_count, has_equal_fractions, min_coverage in SIMULATIONS:
        report(f"{draw_count} draws with {'equal' if has_equal_fractions else 'random'} class fractions")
        results = simulate_surveys(true_classes, predicted_classes, draw_count, has_equal_fractions=has_equal_fractions)
        for code, rows in sorted(results["corrected"].items()):
            coverage, width = np.mean(rows, axis=0)
            blind_coverage, blind_width = np.mean(results["blind"][code], axis=0)
            uncorrected_coverage, _ = np.mean(results["uncorrected"][code], axis=0)
            baselines = f"blind labels alone {blind_coverage:.3f}, uncorrected {uncorrected_coverage:.3f}"
            check(f"{code}, {len(rows)} draws: coverage ({baselines})", coverage, at_least=min_coverage, goal=0.92)
            check(f"{code}: width relative to the blind labels alone", width / blind_width, at_most=1)
