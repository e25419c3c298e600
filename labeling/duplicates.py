"""Keeps near duplicates out of review: only the original gets a task, and its label is copied to the others."""

from collections.abc import Sequence

from django.db.models import F, Q

from backend.kinds import KINDS
from backend.labels.models import Vote
from backend.labels.votes import cast_vote
from backend.learning.feature_cache import get_encoder, load_compact_features
from labeling.models import UNVOTED_STATES, DuplicateLink, ReviewProject

MAX_COMPARED_OBSERVATIONS = 20_000


def filter_duplicates(project: ReviewProject, candidate_ids: Sequence[int]) -> list[int]:
    """Return `candidate_ids` without near duplicates, and create a `DuplicateLink` for each one that is dropped.

    A candidate is compared with the earlier candidates, and with observations that are labelled or in review.
    """
    if not candidate_ids:
        return []
    features_by_id = load_compact_features(project.kind, [*_list_original_ids(project, candidate_ids), *candidate_ids])
    observation_ids = list(features_by_id)
    candidate_id_set = set(candidate_ids)
    original_ids: dict[int, int] = {}  # by the duplicate's id
    for first_index, second_index in get_encoder(project.kind).find_near_duplicates(list(features_by_id.values())):
        first_id = observation_ids[first_index]
        original_id = original_ids.get(first_id, first_id)
        duplicate_id = observation_ids[second_index]
        if duplicate_id not in candidate_id_set or duplicate_id == original_id:
            continue
        # Observations with several photos can have one in common, and still show different plants.
        if all(len(features_by_id[pk]["signatures"]) == 1 for pk in (original_id, duplicate_id)):
            original_ids.setdefault(duplicate_id, original_id)
    links = [DuplicateLink(observation_id=pk, original_id=original_id) for pk, original_id in original_ids.items()]
    DuplicateLink.objects.bulk_create(links, ignore_conflicts=True)
    return [pk for pk in candidate_ids if pk not in original_ids]


def propagate_labels(project: ReviewProject) -> None:
    """Copy each original's label to its duplicates. Unlink unlabelled duplicates of an excluded or failed original."""
    links = DuplicateLink.objects.filter(observation__campaign=project.campaign, observation__kind=project.kind)
    links.filter(~Q(original__excluded="") | ~Q(original__failure=""), observation__label__isnull=True).delete()
    review = KINDS[project.kind].review
    if review is None:
        return
    is_outdated = Q(label_changed_at=None) | Q(label_changed_at__lt=F("original__consensus__changed_at"))
    outdated_links = links.filter(is_outdated, original__consensus__isnull=False)
    for link in outdated_links.select_related("observation", "original__consensus"):
        label = link.original.consensus
        value = review.get_duplicate_label(label.value)
        # A vote without a value withdraws the label that was copied earlier, and is ignored if there is none.
        cast_vote(Vote(observation=link.observation, source=Vote.Source.COPY, reference="copy", value=value))
        links.filter(pk=link.pk).update(label_changed_at=label.changed_at)


def _list_original_ids(project: ReviewProject, candidate_ids: Sequence[int]) -> list[int]:
    """Return the newest other observations that are labelled or in review, and are not duplicates themselves."""
    ids_in_review = project.tasks.filter(state__in=UNVOTED_STATES).values("observation")
    originals = (
        project.campaign.observations.filter_included()
        .filter(Q(label__isnull=False) | Q(pk__in=ids_in_review), kind=project.kind, duplicate_link=None)
        .exclude(pk__in=candidate_ids)
    )
    return list(originals.order_by("-id").values_list("pk", flat=True)[:MAX_COMPARED_OBSERVATIONS])
