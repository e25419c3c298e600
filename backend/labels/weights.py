"""Annotator weights, computed from each expert's gold scores."""

from django.db.models import Count, Sum

from backend.campaigns.models import Campaign
from backend.jobs.models import Job
from backend.labels.consensus import DEFAULT_WEIGHT, compute_weight
from backend.labels.models import AnnotatorWeight, GoldScore, Vote
from backend.labels.votes import recompute_label
from backend.observations.models import Observation

MIN_WEIGHT_CHANGE = 0.15  # a smaller change does not justify recomputing all of the annotator's labels


def find_changed_weights(campaign: Campaign) -> dict[tuple[int, str], float]:
    """Return the new weights that differ enough from the stored ones, by voter ID and kind."""
    stored_weights = {
        (weight.voter_id, weight.kind): weight.value for weight in AnnotatorWeight.objects.filter(campaign=campaign)
    }
    scores = GoldScore.objects.filter(observation__campaign=campaign, observation__excluded="")
    totals = scores.values_list("voter", "observation__kind").annotate(Sum("score"), Count("pk"))
    new_weights = dict.fromkeys(stored_weights, DEFAULT_WEIGHT)
    for voter_id, kind, correct_count, scored_count in totals:
        new_weights[voter_id, kind] = compute_weight(correct_count, scored_count, len(campaign.get_vocabulary(kind)))
    return {
        key: weight
        for key, weight in new_weights.items()
        if abs(weight - stored_weights.get(key, DEFAULT_WEIGHT)) >= MIN_WEIGHT_CHANGE
    }


def update_annotator_weights(job: Job, campaign_id: int) -> str:
    """Store the changed weights, and recompute the labels that their annotators voted on.

    A label that depended on an unreliable annotator is removed, so its observation returns to the review queue.
    """
    campaign = Campaign.objects.get(pk=campaign_id)
    changed_weights = find_changed_weights(campaign)
    for (voter_id, kind), value in changed_weights.items():
        AnnotatorWeight.objects.update_or_create(
            campaign=campaign, voter_id=voter_id, kind=kind, defaults={"value": value, "is_applied": False}
        )
    for weight in AnnotatorWeight.objects.filter(campaign=campaign, is_applied=False):
        voted_ids = Vote.objects.filter(voter=weight.voter_id, source=Vote.Source.EXPERT).values("observation")
        for observation in Observation.objects.filter(pk__in=voted_ids, campaign=campaign, kind=weight.kind).iterator():
            recompute_label(observation)
        AnnotatorWeight.objects.filter(pk=weight.pk).update(is_applied=True)
    return f"The weights of {len(changed_weights)} voters have changed."
