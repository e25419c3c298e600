from collections import Counter
from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from backend.learning.splits import SplitCandidate, assign_splits, find_groups

CANDIDATES = st.lists(
    st.builds(SplitCandidate, st.sampled_from("ab"), st.lists(st.integers(0, 60), max_size=2)), max_size=40
)


def get_splits(candidates, linked_pairs=()):
    """Return the split that each of `candidates` is assigned to."""
    groups = find_groups(candidates, linked_pairs)
    splits_by_index = {}
    for group, split in zip(groups, assign_splits(candidates, groups), strict=True):
        splits_by_index |= dict.fromkeys(group, split)
    return [splits_by_index[index] for index in range(len(candidates))]


@given(CANDIDATES)
def test_related_candidates_have_same_split(candidates):
    splits = get_splits(candidates, [(0, len(candidates) - 1)] if candidates else [])

    assert splits[:1] == splits[-1:]
    for key in range(61):
        assert len({split for candidate, split in zip(candidates, splits, strict=True) if key in candidate.keys}) <= 1


@given(CANDIDATES, st.integers(0, 20))
def test_new_candidates_do_not_change_stored_splits(candidates, new_count):
    splits = get_splits(candidates)
    assigned = [replace(candidate, split=split) for candidate, split in zip(candidates, splits, strict=True)]

    assert get_splits([SplitCandidate("a", [])] * new_count + assigned)[new_count:] == splits


def test_incremental_assignment_validates_on_a_fifth_of_each_class():
    assigned = []
    for stratum in ["a"] * 20 + ["b"] * 4:
        candidate = SplitCandidate(stratum, [])
        assigned.append(replace(candidate, split=get_splits([*assigned, candidate])[-1]))

    assert Counter((candidate.stratum, candidate.split) for candidate in assigned) == {
        ("a", "train"): 16,
        ("a", "held_out"): 4,
        ("b", "train"): 4,
    }


def test_imported_training_split_does_not_raise_validation_fraction():
    imported = [SplitCandidate("a", [], "train", is_split_imported=True)] * 100

    assert Counter(get_splits(imported + [SplitCandidate("a", [])] * 10)[100:]) == {"train": 8, "held_out": 2}
