"""Casts a profile's field description as a vote on its photo."""

from collections.abc import Sequence

from backend.kinds.profile.descriptions import build_description_label
from backend.labels.models import Vote
from backend.labels.votes import cast_vote
from backend.observations.models import Observation
from backend.profiles.horizon_classes import HorizonClasses

VOTE_REFERENCE = "description"


def label_new_descriptions(observations: Sequence[Observation]) -> None:
    """Cast the first vote of each described photo that has a prediction. Later predictions do not move its label."""
    described_ids = [observation.pk for observation in observations if observation.described_horizons]
    if not described_ids:
        return
    predicted = Observation.objects.filter(pk__in=described_ids, prediction__isnull=False)
    for observation in predicted.exclude(votes__reference=VOTE_REFERENCE).order_by("id"):
        update_description_vote(observation)


def update_description_vote(observation: Observation) -> None:
    """Vote for the label that the current description and scale imply, or withdraw the vote if they imply none."""
    if not observation.prediction:
        return
    find_class = HorizonClasses(observation.campaign).find_code
    label = build_description_label(
        observation.described_horizons, observation.scale, observation.prediction, find_class
    )
    source = Vote.Source.FIELD
    cast_vote(
        Vote(observation=observation, source=source, voter=observation.sender, reference=VOTE_REFERENCE, value=label)
    )
