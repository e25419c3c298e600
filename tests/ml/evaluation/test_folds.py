import numpy as np
import pytest

from ml.evaluation.folds import NO_FOLD, assign_folds, assign_stratified_folds, get_validation_masks

GROUPS = np.arange(10, 17).repeat(3)


@pytest.mark.parametrize(
    ("order", "expected"),
    [
        ("interleaved", [2, 0, 0, 2, 1, 1, 0]),
        ("contiguous", [2, 2, 0, 0, 0, 1, 1]),
        ("random_rank", [2, 1, 0, 0, 2, 0, 1]),
    ],
)
def test_assignment_is_grouped_balanced_and_stable(order, expected):
    """Stored out-of-fold losses are comparable with new ones only while these assignments stay the same."""
    assert assign_folds(GROUPS, 3, order=order).tolist() == np.repeat(expected, 3).tolist()


def test_group_without_validated_example_has_no_fold():
    is_validated = np.arange(len(GROUPS)) >= 4

    folds = assign_folds(GROUPS, 3, is_validated=is_validated)

    assert (folds == NO_FOLD).tolist() == (GROUPS == 10).tolist()
    assert [mask.sum() for mask in get_validation_masks(folds)] == [6, 6, 6]


def test_fold_count_is_limited_by_group_count():
    assert len(get_validation_masks(assign_folds(GROUPS, 10))) == 7


def test_stratified_folds_have_one_group_of_each_class():
    groups = np.arange(10).repeat(2)

    masks = get_validation_masks(assign_stratified_folds(groups, groups % 2, 5))

    assert [sorted(np.unique(groups[mask]) % 2) for mask in masks] == [[0, 1]] * 5
