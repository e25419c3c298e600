"""Helpers for tests that change a leaf campaign's labels and retrain."""

from backend.labels.models import Vote
from backend.labels.votes import cast_vote
from backend.learning import serving
from tests.conftest import TRAINING_CLASSES


def cast_expert_vote(observation, label):
    cast_vote(Vote(observation=observation, source="expert", reference="a", value={"label": label, "second": None}))


def filter_split(campaign, split):
    return campaign.observations.filter(split_assignment__split=split)


def get_current_leaf_version(campaign):
    return serving.get_current_version(campaign.pk, "leaf")


def permute_labels(campaign, split):
    """Replace each class in `split` by another. A model can learn the result, and is then wrong on the other splits."""
    for observation in filter_split(campaign, split):
        cast_expert_vote(observation, TRAINING_CLASSES[TRAINING_CLASSES.index(observation.current_class) - 1])
