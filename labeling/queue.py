"""The review queue: selects the observations that get a task, and decides how many votes each task needs."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import timedelta

from django.db.models import CharField, Exists, OuterRef, Q, QuerySet, Value
from django.db.models.functions import MD5, Cast, Concat
from django.db.models.lookups import LessThan
from django.utils import timezone

from backend.labels.models import GOLD_SOURCES
from backend.learning.serving import get_current_version
from backend.observations.models import OPEN_REVIEW_FILTER, Observation, ObservationQuerySet, Priority, Status
from labeling.duplicates import filter_duplicates
from labeling.models import ACTIVE_STATES, REMOVED_STATES, UNVOTED_STATES, ReviewProject, ReviewTask
from labeling.ranking import rank_observations
from labeling.sharing import can_send_tasks

RANKING_LENGTH_FACTOR = 2  # times the campaign's `open_task_limit`
MIN_RANKING_INTERVAL = timedelta(minutes=1)  # before new observations cause another ranking
MAX_DISPUTES_PER_SENDER = 3
PINNED_TASK_COUNT = 10  # a new ranking does not displace the oldest open tasks, which an expert may be viewing

Reason = ReviewTask.Reason
State = ReviewTask.State


def get_backlog(project: ReviewProject) -> ObservationQuerySet:
    """Return the observations that need review, whether or not they have a task."""
    campaign = project.campaign
    needs_votes = Q(label__isnull=True, expert_vote_count__lt=campaign.max_expert_votes, duplicate_link=None)
    observations = campaign.observations.filter_accepted().filter(
        needs_votes | Q(is_review_requested=True), kind=project.kind, is_description_only=False
    )
    return observations if can_send_tasks(campaign) else observations.none()


def update_ranking(project: ReviewProject) -> list[ReviewTask]:
    """Rank the backlog if that is due, and return the open tasks that the new ranking displaces.

    Only a new model displaces tasks. The ranking fields of `project` are updated, but not saved.
    """
    model_version = str(get_current_version(project.campaign_id, project.kind) or "")
    has_new_model = model_version != project.ranked_model_version
    free_capacity = _get_free_capacity(project)
    backlog = _get_unreviewed(project).filter(~Q(_is_in_random_sample(project)))
    is_due = backlog.exists() if has_new_model else _is_ranking_outdated(project, backlog, free_capacity)
    if not is_due:
        return []

    displaceable_tasks = _get_displaceable_tasks(project) if has_new_model else []
    tasks_by_observation_id = {task.observation_id: task for task in displaceable_tasks}
    candidates = backlog | project.campaign.observations.filter(pk__in=tasks_by_observation_id)
    project.ranked_max_observation_id = backlog.order_by("-pk").values_list("pk", flat=True).first() or 0
    project.ranking = rank_observations(project, candidates, RANKING_LENGTH_FACTOR * project.campaign.open_task_limit)
    project.ranked_model_version = model_version
    project.ranked_at = timezone.now()
    retained_ids = set(project.ranking[: free_capacity + len(tasks_by_observation_id)])
    return [task for pk, task in tasks_by_observation_id.items() if pk not in retained_ids]


def select_next_tasks(project: ReviewProject) -> list[ReviewTask]:
    """Return unsaved tasks to fill the project's free capacity.

    Urgent observations come first, then the ranking. Random and gold tasks, which hide the prediction, are inserted at
    random indices.
    """
    free_capacity = _get_free_capacity(project)
    if not free_capacity:
        return []
    unreviewed = _get_unreviewed(project).prefetch_related("files")
    urgent = _select_urgent(project, unreviewed, free_capacity)
    urgent_ids = [observation.pk for observation in urgent]
    non_urgent = unreviewed.exclude(pk__in=urgent_ids)
    ranked_by_id = non_urgent.in_bulk(project.ranking)
    ranked = [ranked_by_id[pk] for pk in project.ranking if pk in ranked_by_id]
    selected = [*urgent, *ranked][:free_capacity]
    blind_tasks = _select_blind_tasks(project, non_urgent, free_capacity, len(selected))

    # An urgent observation that belongs to the random sample is reviewed blind too.
    sampled_urgent = _get_unassigned(project).filter(
        _is_in_random_sample(project), pk__in=urgent_ids, label__isnull=True
    )
    sampled_ids = set(sampled_urgent.values_list("pk", flat=True))
    tasks = [
        _build_task(project, observation, Reason.RANDOM if observation.pk in sampled_ids else Reason.CHOSEN)
        for observation in selected[: free_capacity - len(blind_tasks)]
    ]
    for task in blind_tasks:
        tasks.insert(random.randint(0, len(tasks)), task)
    return tasks


def count_missing_votes(project: ReviewProject, task: ReviewTask) -> int:
    """Return how many more experts should vote on `task`. It is negative for a gold task with surplus votes."""
    campaign = project.campaign
    observation = task.observation
    if task.reason == Reason.GOLD:  # it scores its voters, so it needs votes although it has a label
        return campaign.votes_to_confirm - task.vote_count
    if observation.excluded or observation.label or observation.expert_vote_count >= campaign.max_expert_votes:
        return 1 if observation.is_review_requested and not task.vote_count else 0
    return max(1, campaign.votes_to_confirm - observation.expert_vote_count)


def get_obsolete_tasks(project: ReviewProject) -> QuerySet[ReviewTask]:
    """Return the unvoted tasks whose observation has left the backlog, such as by a label or an exclusion."""
    is_in_backlog = Exists(get_backlog(project).filter(pk=OuterRef("observation")))
    tasks = project.tasks.filter(~is_in_backlog, state__in=UNVOTED_STATES)
    if can_send_tasks(project.campaign):  # gold observations are labelled, so they were never in the backlog
        return tasks.exclude(reason=Reason.GOLD, observation__excluded="")
    return tasks


def _get_free_capacity(project: ReviewProject) -> int:
    return max(0, project.campaign.open_task_limit - project.tasks.filter(state=State.OPEN).count())


def _get_unassigned(project: ReviewProject) -> ObservationQuerySet:
    """Return the backlog that has no active task."""
    active_tasks = project.tasks.filter(observation=OuterRef("pk"), state__in=ACTIVE_STATES)
    return get_backlog(project).filter(~Exists(active_tasks))


def _get_unreviewed(project: ReviewProject) -> ObservationQuerySet:
    """Return the unassigned observations that have no expert vote and no review request.

    Imported ones are omitted until the whole import is processed, or its first directory would fill the queue.
    """
    unreviewed = _get_unassigned(project).filter(is_review_requested=False, expert_vote_count=0)
    pending_imports = project.campaign.observations.filter(
        kind=project.kind, priority=Priority.IMPORT, label__isnull=True
    )
    return unreviewed.filter_submitted() if pending_imports.exists() else unreviewed


def _is_in_random_sample(project: ReviewProject) -> LessThan:
    """Return the condition that an observation is in the campaign's `blind_fraction`.

    The random key hashes the observation's UUID with the project's key, so it is stable and no sender can predict it.
    """
    random_key = MD5(Concat(Cast("uuid", CharField()), Value(str(project.key))))
    return LessThan(random_key, f"{round(project.campaign.blind_fraction * 0xFFFF):04x}")


def _is_ranking_outdated(project: ReviewProject, backlog: ObservationQuerySet, free_capacity: int) -> bool:
    """Return whether `backlog` has unranked observations, and they are new or needed to fill `free_capacity`."""
    if not free_capacity:
        return False
    is_expired = project.ranked_at is None or timezone.now() - project.ranked_at > MIN_RANKING_INTERVAL
    has_new_observations = is_expired and backlog.filter(pk__gt=project.ranked_max_observation_id).exists()
    is_exhausted = backlog.filter(pk__in=project.ranking).count() < free_capacity
    return (has_new_observations or is_exhausted) and backlog.exclude(pk__in=project.ranking).exists()


def _get_displaceable_tasks(project: ReviewProject) -> list[ReviewTask]:
    """Return the open tasks that only the ranking selected, except the oldest `PINNED_TASK_COUNT`."""
    unpinned_tasks = project.tasks.filter(state=State.OPEN, reason=Reason.CHOSEN).order_by("id")[PINNED_TASK_COUNT:]
    tasks = project.tasks.filter(
        pk__in=unpinned_tasks, observation__expert_vote_count=0, observation__is_review_requested=False
    )
    return list(tasks.exclude(observation__sender_agrees=False))


def _select_urgent(project: ReviewProject, unreviewed: ObservationQuerySet, free_capacity: int) -> list[Observation]:
    """Return the observations with a review request or an undecided vote, then those that their sender disputes."""
    started = _get_unassigned(project).filter(OPEN_REVIEW_FILTER)
    return [*started.order_by("id")[:free_capacity], *_select_disputed(project, unreviewed)]


def _select_disputed(project: ReviewProject, unreviewed: ObservationQuerySet) -> Iterator[Observation]:
    """Yield disputed observations, with at most `MAX_DISPUTES_PER_SENDER` open, so that no sender fills the queue."""
    open_disputes = project.tasks.filter(state=State.OPEN, observation__sender_agrees=False)
    counts_by_sender = Counter[int | None](open_disputes.values_list("observation__sender", flat=True))
    for observation in unreviewed.filter(is_disputed=True).order_by("id")[: 10 * project.campaign.open_task_limit]:
        counts_by_sender[observation.sender_id] += 1
        if counts_by_sender[observation.sender_id] <= MAX_DISPUTES_PER_SENDER:
            yield observation


def _select_blind_tasks(
    project: ReviewProject, unreviewed: ObservationQuerySet, free_capacity: int, selected_count: int
) -> list[ReviewTask]:
    """Return the random and gold tasks to add to a batch of `selected_count` others.

    Random tasks also fill any capacity that the others leave.
    """
    campaign = project.campaign
    random_deficit = _count_deficit(project, Reason.RANDOM, campaign.blind_fraction, selected_count)
    random_count = min(free_capacity, max(random_deficit, free_capacity - selected_count))
    gold_count = min(free_capacity, _count_deficit(project, Reason.GOLD, campaign.gold_fraction, selected_count))
    random_tasks = [
        _build_task(project, observation, Reason.RANDOM)
        for observation in _select_random(project, unreviewed, random_count)
    ]
    gold_tasks = [
        _build_task(project, observation, Reason.GOLD) for observation in _get_unused_gold(project)[:gold_count]
    ]
    return [*random_tasks, *gold_tasks][:free_capacity]


def _count_deficit(project: ReviewProject, reason: str, fraction: float, selected_count: int) -> int:
    """Return how many more tasks with `reason` would make up `fraction` of all.

    It counts over the project's lifetime, because a batch often has capacity for only one task.
    """
    sent_tasks = project.tasks.exclude(state=State.WITHDRAWN)
    target_count = int(fraction * (sent_tasks.count() + selected_count))
    return max(0, target_count - sent_tasks.filter(reason=reason).count())


def _select_random(project: ReviewProject, unreviewed: ObservationQuerySet, count: int) -> Sequence[Observation]:
    """Return up to `count` observations of the random sample, without near duplicates."""
    sample = unreviewed.filter(_is_in_random_sample(project)).order_by("uuid")[:count]
    observations_by_id = {observation.pk: observation for observation in sample}
    return [observations_by_id[pk] for pk in filter_duplicates(project, list(observations_by_id))]


def _get_unused_gold(project: ReviewProject) -> ObservationQuerySet:
    """Return, in random order, the observations that a curator or a lab has labelled and no expert has been shown."""
    tasks = project.tasks.filter(observation=OuterRef("pk")).exclude(state__in=REMOVED_STATES)
    gold = project.campaign.observations.filter_included().filter(
        ~Exists(tasks),
        kind=project.kind,
        status=Status.ANSWERED,
        is_processed=True,
        is_description_only=False,
        expert_vote_count=0,
        consensus__source__in=GOLD_SOURCES,
        label__isnull=False,
    )
    # Not by the UUID's index, which PostgreSQL would scan to its end whenever the campaign has no gold.
    shuffled_gold = gold.prefetch_related("files").order_by(Cast("uuid", CharField()))
    return shuffled_gold if can_send_tasks(project.campaign) else gold.none()


def _build_task(project: ReviewProject, observation: Observation, reason: str) -> ReviewTask:
    return ReviewTask(project=project, observation=observation, reason=reason, prediction=observation.prediction)
