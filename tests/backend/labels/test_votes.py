"""How an observation's label follows from its votes."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from backend.kinds.leaf import LEAF
from backend.labels.models import Vote
from backend.labels.votes import cast_vote

VOTE_VALUES = st.fixed_dictionaries(
    {"label": st.sampled_from(["iron", "zinc", "cannot_tell"]), "second": st.sampled_from([None, "silicon"])}
)


@pytest.fixture
def observation(owner):
    return owner.send()


@pytest.fixture
def vote_for(observation):
    """A function that casts a vote on `observation`, or withdraws it for None, and returns the label's class."""

    def cast_and_get_class(code, reference, voter=None, source="expert", note=""):
        value = {"label": code, "second": None} if code else None
        vote = Vote(observation=observation, source=source, voter=voter, reference=reference, value=value, note=note)
        cast_vote(vote)
        observation.refresh_from_db()
        return observation.label["label"] if observation.label else None

    return cast_and_get_class


@given(st.lists(VOTE_VALUES, min_size=1, max_size=7), st.randoms())
def test_merge_is_invariant_to_order_and_repetition(votes, random):
    label = LEAF.labels.merge_votes(votes)

    assert LEAF.labels.merge_votes(random.sample(votes, len(votes))) == label
    assert LEAF.labels.merge_votes(votes * 2) == label


@given(st.lists(VOTE_VALUES, min_size=1, max_size=7))
def test_merge_returns_only_a_class_that_was_voted_for(votes):
    label = LEAF.labels.merge_votes(votes)

    assert label is None or label["label"] in {vote["label"] for vote in votes}
    assert LEAF.labels.merge_votes(votes[:1]) == votes[0]


def test_newest_vote_of_a_reference_sets_the_label(vote_for, observation):
    assert vote_for("iron", "a") == "iron"
    assert vote_for("iron", "a") == "iron"
    assert vote_for("zinc", "a") == "zinc"

    assert observation.status == "answered"
    assert observation.current_class == "zinc"
    assert [vote.value["label"] for vote in observation.votes.all()] == ["iron", "zinc"]


def test_withdrawal_is_appended_and_removes_the_label(vote_for, observation):
    vote_for("zinc", "a")

    assert vote_for(None, "a") is None
    assert observation.status == "awaiting_expert"
    assert observation.current_class == ""
    assert [vote.value for vote in observation.votes.all()] == [{"label": "zinc", "second": None}, None]


def test_expert_vote_overrides_import_until_withdrawn(vote_for):
    assert vote_for("iron", "import", source="import") == "iron"
    assert vote_for("zinc", "a") == "zinc"
    assert vote_for(None, "a") == "iron"


def test_cannot_tell_abstains_and_tie_gives_no_label(vote_for):
    assert vote_for("cannot_tell", "a") == "cannot_tell"
    assert vote_for("iron", "b") == "iron"
    assert vote_for("zinc", "c") is None
    assert vote_for("zinc", "d") == "zinc"


def test_voter_counts_once(vote_for, curator, viewer):
    vote_for("iron", "a", curator.user)
    vote_for("iron", "b", curator.user)

    assert vote_for("zinc", "c", viewer.user) is None


def test_new_note_does_not_mark_the_label_as_changed(vote_for, observation):
    vote_for("iron", "a")
    changed_at = observation.consensus.changed_at

    vote_for("iron", "a", note="Drain the field.")

    assert observation.label["note"] == "Drain the field."
    assert observation.consensus.changed_at == changed_at
