"""The job that finds a campaign's near duplicates, for the worklists."""

import scipy
from django.db import transaction

from backend.campaigns.models import Campaign
from backend.jobs.models import Job
from backend.kinds import get_modelled_kinds
from backend.learning.feature_cache import get_encoder, load_compact_features
from backend.learning.models import DuplicateGroupMember
from ml.contract import Features

BATCH_SIZE = 2000


def run_duplicate_search(job: Job, campaign_id: int) -> str:
    """Replace the campaign's duplicate groups. A group is identified by its smallest observation id."""
    campaign = Campaign.objects.get(pk=campaign_id)
    members = []
    for kind in get_modelled_kinds():
        for group in _find_duplicate_groups(job, campaign, kind):
            group_id = min(group)
            members += [DuplicateGroupMember(observation_id=pk, group=group_id) for pk in group]
    with transaction.atomic():
        DuplicateGroupMember.objects.filter(observation__campaign=campaign).delete()
        DuplicateGroupMember.objects.bulk_create(members, batch_size=BATCH_SIZE)
    return f"{len(members)} observations have a near-duplicate."


def _find_duplicate_groups(job: Job, campaign: Campaign, kind: str) -> list[set[int]]:
    """Return the observation ids in each connected component of the near-duplicate pairs of `kind`."""
    features_by_id = _load_features(job, campaign, kind)
    observation_ids = list(features_by_id)
    components = scipy.cluster.hierarchy.DisjointSet()
    for first_index, second_index in get_encoder(kind).find_near_duplicates(list(features_by_id.values())):
        first_id = observation_ids[first_index]
        second_id = observation_ids[second_index]
        components.add(first_id)
        components.add(second_id)
        components.merge(first_id, second_id)
    return [component for component in components.subsets() if len(component) > 1]


def _load_features(job: Job, campaign: Campaign, kind: str) -> dict[int, Features]:
    observations = campaign.observations.filter_included().filter(
        kind=kind, is_processed=True, is_description_only=False
    )
    observation_ids = list(observations.order_by("id").values_list("pk", flat=True))
    features_by_id: dict[int, Features] = {}
    for start in range(0, len(observation_ids), BATCH_SIZE):
        features_by_id |= load_compact_features(kind, observation_ids[start : start + BATCH_SIZE])
        job.report_progress(start / len(observation_ids), f"Comparing {kind} observations")
    return features_by_id
