"""Grouping related observations, and assigning each group to one split, so that no evaluation leaks training data."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

import scipy

from backend.learning.models import Split

TRAIN_GROUPS_PER_VALIDATION_GROUP = 4
# When a new link joins groups of different splits, only the members in the first of these splits stay in the dataset.
# An imported test split stays complete. Otherwise models have trained on the group, so it cannot validate them.
PRECEDENCE = (Split.TEST, Split.TRAIN, Split.VALIDATION)


@dataclass(frozen=True)
class SplitCandidate:
    stratum: str
    keys: Sequence[Hashable]  # place, sample, imported group: candidates with a common key are in one group
    split: str = ""  # the stored split, if there is one
    is_split_imported: bool = False


def find_groups(candidates: Sequence[SplitCandidate], linked_pairs: Iterable[tuple[int, int]]) -> list[list[int]]:
    """Return the candidates' indices by group, both in order of first appearance. `linked_pairs` also join groups."""
    groups = scipy.cluster.hierarchy.DisjointSet(range(len(candidates)))
    first_index_by_key: dict[Hashable, int] = {}
    for index, candidate in enumerate(candidates):
        for key in candidate.keys:
            groups.merge(first_index_by_key.setdefault(key, index), index)
    for first, second in linked_pairs:
        groups.merge(first, second)
    indices_by_root = defaultdict(list)
    for index in range(len(candidates)):
        indices_by_root[groups[index]].append(index)
    return list(indices_by_root.values())


def assign_splits(candidates: Sequence[SplitCandidate], groups: Sequence[Sequence[int]]) -> list[str]:
    """Return each group's split: the stored one, or else validation for every fifth group of its stratum."""
    splits = []
    strata = []
    group_counts: Counter[tuple[str, str]] = Counter()  # by stratum and split, without imported splits
    for group in groups:
        members = [candidates[index] for index in group]
        stored_splits = {member.split for member in members}
        split = next((split.value for split in PRECEDENCE if split in stored_splits), "")
        [(stratum, _)] = Counter(member.stratum for member in members).most_common(1)
        splits.append(split)
        strata.append(stratum)
        if not any(member.is_split_imported for member in members):
            group_counts[stratum, split] += 1
    for index, stratum in enumerate(strata):
        if not splits[index]:
            min_train_count = TRAIN_GROUPS_PER_VALIDATION_GROUP * (group_counts[stratum, Split.VALIDATION] + 1)
            splits[index] = Split.VALIDATION if group_counts[stratum, Split.TRAIN] >= min_train_count else Split.TRAIN
            group_counts[stratum, splits[index]] += 1
    return splits
