"""Grouped cross-validation: all examples of a group are in one fold. Every assignment is deterministic."""

import warnings
from typing import Literal

import numpy as np

SEED = 0
NO_FOLD = -1

type FoldOrder = Literal["interleaved", "contiguous", "random_rank"]


def shuffle_groups(groups: np.ndarray) -> np.ndarray:
    """Return the distinct values of `groups` in a fixed random order. A prefix of it is a grouped holdout set."""
    return np.random.default_rng(SEED).permutation(np.unique(groups))


def assign_folds(
    groups: np.ndarray,
    fold_count: int,
    *,
    order: FoldOrder = "interleaved",
    is_validated: np.ndarray | None = None,
    random: np.random.Generator | None = None,
) -> np.ndarray:
    """Return each example's fold index. The folds' group counts differ by at most 1.

    With fewer groups than `fold_count`, each group is a fold.

    Args:
        groups: `(examples,)`.
        order: How one random permutation distributes the groups. The orders are statistically equivalent. Each model
            keeps its own, since another would change its results and its comparison with stored out-of-fold losses.
            "interleaved" deals the shuffled groups in turn, "contiguous" cuts them into runs, and "random_rank" uses
            the permutation as the groups' ranks.
        is_validated: `(examples,)`, by default all True. A group without such an example gets NO_FOLD.
        random: The generator, if the caller draws further numbers from it.
    """
    group_ids, group_indices = np.unique(groups, return_inverse=True)
    validated_groups = np.unique(group_indices if is_validated is None else group_indices[is_validated])
    permutation = (random or np.random.default_rng(SEED)).permutation(len(validated_groups))
    fold_by_group = np.full(len(group_ids), NO_FOLD)
    if order == "contiguous":
        for fold, run in enumerate(np.array_split(permutation, fold_count)):
            fold_by_group[validated_groups[run]] = fold
    else:
        ranks = permutation if order == "random_rank" else np.argsort(permutation)
        fold_by_group[validated_groups] = ranks % fold_count
    return fold_by_group[group_indices]


def assign_stratified_folds(groups: np.ndarray, targets: np.ndarray, fold_count: int) -> np.ndarray:
    """Return each example's fold index, with similar frequencies of the class indices `targets` in all folds.

    `fold_count` is reduced to the number of groups and to the size of the largest class. A fold may be empty.
    """
    from sklearn.model_selection import StratifiedGroupKFold  # takes a second to import; inference does not need it

    fold_count = min(fold_count, len(np.unique(groups)), int(np.bincount(targets).max()))
    splitter = StratifiedGroupKFold(fold_count, shuffle=True, random_state=SEED)
    folds = np.full(len(groups), NO_FOLD)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        for fold, (_, validation_indices) in enumerate(splitter.split(targets, targets, groups)):
            folds[validation_indices] = fold
    return folds


def get_validation_masks(folds: np.ndarray) -> list[np.ndarray]:
    """Return a boolean mask `(examples,)` for each fold in `folds` that is not empty, in the order of the indices."""
    return [folds == fold for fold in np.unique(folds[folds != NO_FOLD])]
