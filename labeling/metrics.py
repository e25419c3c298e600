"""Metrics from review: the model's accuracy in the field, and each expert's statistics."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean, median
from typing import Any

from django.db.models import Count, Q, Sum

from backend.kinds import KINDS
from backend.kinds.base import Kind
from backend.kinds.class_merges import apply_merges
from backend.kinds.voting import CANNOT_TELL
from backend.labels.models import AnnotatorWeight, GoldScore, Vote
from backend.labels.votes import get_effective_votes
from labeling.models import ReviewProject, ReviewTask
from ml.evaluation.intervals import compute_wilson_interval

MAX_BLIND_TASKS = 300
MAX_VOTES = 2000
ACCEPTANCE_THRESHOLD = 0.98  # a vote that agrees this much with the prediction accepts it; masks never agree exactly
ALWAYS_ACCEPTS_THRESHOLD = 0.98
ALWAYS_ACCEPTS_MIN_VOTES = 30
EXPERT_TABLE_HEADER = [
    "Expert",
    "Votes",
    "Median seconds",
    "Agrees with others",
    "Accepts the suggestion",
    "Right on gold",
    "Weight",
]


def describe_field_accuracy(project: ReviewProject) -> str:
    """Return the accuracy on the latest random tasks with its interval and baseline, or "" if there are none.

    Each label is compared with the prediction that was stored on its task, and that no expert saw.
    """
    kind = KINDS[project.kind]
    merges = project.campaign.get_merges(project.kind)
    tasks = (
        project.tasks.filter(
            reason=ReviewTask.Reason.RANDOM,
            prediction__isnull=False,
            observation__label__isnull=False,
            observation__expert_vote_count__gt=0,
            observation__excluded="",
        )
        .exclude(observation__current_class=CANNOT_TELL)
        .exclude(prediction__model="untrained")
    )
    columns = ("observation", "observation__place", "prediction", "observation__label")
    rows: Any = tasks.order_by("-id").values_list(*columns)[:MAX_BLIND_TASKS]
    scores = {pk: _score_prediction(kind, apply_merges(prediction, merges), label) for pk, _, prediction, label in rows}
    if not scores:
        return ""
    accuracy = fmean(scores.values())
    # The photos of one place are not independent, so they count as one sample.
    groups = {("place", place_id) if place_id else ("observation", pk) for pk, place_id, _, _ in rows}
    low, high = compute_wilson_interval(accuracy, len(groups))
    description = f"{accuracy:.0%} ({low:.0%} to {high:.0%}), on the latest {len(scores)} random photos"
    baseline_accuracy = kind.review.compute_baseline_accuracy([label for *_, label in rows]) if kind.review else None
    if baseline_accuracy is not None:
        description += f"; always their commonest class: {baseline_accuracy:.0%}"
    return description


def _score_prediction(kind: Kind, prediction: Any, label: Any) -> float:
    """Return the agreement, from 0 to 1. A rejection label, such as `disease_or_pest`, is predicted by its flag."""
    class_code = kind.labels.get_class(label)
    if class_code in kind.labels.rejection_labels:
        return float(class_code in prediction["flags"])
    return kind.labels.compute_agreement(prediction, label)


@dataclass
class ExpertStatistics:
    name: str
    vote_count: int = 0
    durations: list[float] = field(default_factory=list)  # in seconds
    agreements: list[float] = field(default_factory=list)  # with each other expert's vote on the same observation
    acceptances: list[bool] = field(default_factory=list)  # for each task that showed a prediction


def build_expert_table(project: ReviewProject) -> list[list[str]]:
    """Return the header and a row for each expert, computed from the latest `MAX_VOTES` votes."""
    scores = GoldScore.objects.filter(_is_in_project(project)).values_list("voter").annotate(Sum("score"), Count("pk"))
    gold_results = {voter_id: f"{score_sum:.3g} of {count}" for voter_id, score_sum, count in scores}
    weights = dict(
        AnnotatorWeight.objects.filter(campaign=project.campaign, kind=project.kind).values_list("voter", "value")
    )
    rows = [
        [
            statistics.name,
            str(statistics.vote_count),
            f"{median(statistics.durations):.1f}" if statistics.durations else "",
            _format_mean(statistics.agreements),
            _format_acceptances(statistics.acceptances),
            gold_results.get(voter_id, ""),
            f"{weights.get(voter_id, 1):.2f}",
        ]
        for voter_id, statistics in _collect_expert_statistics(project).items()
    ]
    return [EXPERT_TABLE_HEADER, *sorted(rows)]


def _collect_expert_statistics(project: ReviewProject) -> dict[int, ExpertStatistics]:
    """Return the statistics by voter id."""
    kind = KINDS[project.kind]
    expert_votes = Vote.objects.filter(_is_in_project(project), source=Vote.Source.EXPERT, voter__isnull=False)
    votes: list[Any] = list(
        get_effective_votes(expert_votes.select_related("voter").order_by("-id")[:MAX_VOTES]).values()
    )
    votes_by_observation = defaultdict(list)
    for vote in votes:
        votes_by_observation[vote.observation_id].append(vote)
    tasks = project.tasks.filter(observation__in=votes_by_observation, reason=ReviewTask.Reason.CHOSEN)
    shown_predictions = {str(key): prediction for key, prediction in tasks.values_list("key", "prediction")}

    statistics_by_voter: dict[int, ExpertStatistics] = {}
    for vote in votes:
        name = vote.voter.get_full_name() or vote.voter.username
        statistics = statistics_by_voter.setdefault(vote.voter_id, ExpertStatistics(name))
        statistics.vote_count += 1
        if vote.seconds_spent is not None:
            statistics.durations.append(vote.seconds_spent)
        for other_vote in votes_by_observation[vote.observation_id]:
            if other_vote.voter_id != vote.voter_id:
                statistics.agreements.append(kind.labels.compute_agreement(vote.value, other_vote.value))
        if prediction := shown_predictions.get(ReviewTask.parse_key(vote.reference)):
            statistics.acceptances.append(kind.labels.compute_agreement(vote.value, prediction) >= ACCEPTANCE_THRESHOLD)
    return statistics_by_voter


def _is_in_project(project: ReviewProject) -> Q:
    return Q(observation__campaign=project.campaign, observation__kind=project.kind)


def _format_mean(values: Sequence[float]) -> str:
    return f"{fmean(values):.0%} of {len(values)}" if values else ""


def _format_acceptances(acceptances: Sequence[bool]) -> str:
    text = _format_mean(acceptances)
    if len(acceptances) >= ALWAYS_ACCEPTS_MIN_VOTES and fmean(acceptances) >= ALWAYS_ACCEPTS_THRESHOLD:
        return f"{text}: only ever accepts"
    return text
