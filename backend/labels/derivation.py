"""Derives an observation's label from its effective votes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

from backend.campaigns.models import Campaign
from backend.core.bulk import build_row, insert_rows, update_rows
from backend.kinds import KINDS
from backend.kinds.base import Kind
from backend.kinds.class_merges import apply_merges
from backend.kinds.voting import CANNOT_TELL
from backend.labels.consensus import DEFAULT_WEIGHT, find_weighted_consensus
from backend.labels.models import GOLD_SOURCES, AnnotatorWeight, GoldScore, Label, Vote, Withdrawal
from backend.observations.models import Observation
from backend.observations.state import update_derived_fields
from ml.types.labels import AnyLabel

Source = Vote.Source

# The first source with enough votes decides. Contributors are absent: their feedback only affects the review queue.
SOURCE_PRECEDENCE = (Source.CURATOR, Source.LAB, Source.EXPERT, Source.IMPORT, Source.FIELD, Source.COPY)
LABEL_FIELDS = ("label", "expert_vote_count", "sender_agrees", "is_disputed")  # of an observation


@dataclass(frozen=True)
class Decision:
    """The outcome of the vote. `value` is None if no source has enough votes, or if the deciding votes conflict."""

    value: Any = None  # of the kind's label type
    source: str = Source.EXPERT
    votes: Sequence[Vote] = ()  # those of the deciding source, oldest first


def derive_label(observation: Observation, votes: Sequence[Vote]) -> None:
    """Update and save `observation` from its effective `votes`, oldest first. The caller must hold the row's lock."""
    deriver = LabelDeriver(observation.campaign)
    deriver.apply_votes(observation, votes)
    deriver.save_labels()
    previous_status = observation.status
    update_derived_fields(observation)
    if observation.status != previous_status:
        KINDS[observation.kind].hooks.after_status_change([observation])


class LabelDeriver:
    """Derives labels in one campaign. It loads the campaign's rules once, and writes the `Label` rows together."""

    def __init__(self, campaign: Campaign) -> None:
        self.campaign = campaign
        self._get_merges = cache(campaign.get_merges)
        self._changed_labels: list[Label] = []
        self._labels_with_new_source: list[Label] = []

    def apply_votes(self, observation: Observation, votes: Sequence[Vote]) -> None:
        """Set the `LABEL_FIELDS` of `observation` from its effective `votes`, oldest first. Does not save it."""
        kind = KINDS[observation.kind]
        if any(vote.voter_id for vote in votes):
            votes = [vote for vote in votes if not any(row.covers_vote(vote) for row in self._withdrawals)]
        measurements = [vote for vote in votes if vote.value and kind.labels.is_measurement(vote.value)]
        votes_by_source = _group_by_source([vote for vote in votes if vote not in measurements])
        expert_votes = votes_by_source.get(Source.EXPERT, [])

        decision = self._decide_label(kind, votes_by_source)
        if kind.review and (expert_votes or observation.expert_vote_count):
            _update_gold_scores(observation, expert_votes, decision)
        decision = _add_measurements(decision, measurements)
        self._set_label(observation, decision)

        observation.expert_vote_count = len(expert_votes)
        observation.sender_agrees = _get_sender_agreement(votes_by_source.get(Source.CONTRIBUTOR, []))
        observation.is_disputed = not decision.value and (bool(decision.votes) or observation.sender_agrees is False)

    def save_labels(self) -> None:
        Label.objects.bulk_create(
            self._changed_labels,
            update_conflicts=True,
            unique_fields=["observation"],
            update_fields=["value", "source", "changed_at"],
        )
        # This leaves `changed_at` as it is: a new source or note is no reason to retrain.
        update_rows(self._labels_with_new_source, ["source"])

    def insert_labels(self) -> None:
        """Save the labels of observations that are new, which is faster than `save_labels`."""
        insert_rows(self._changed_labels)

    @cached_property
    def _withdrawals(self) -> list[Withdrawal]:
        return list(Withdrawal.objects.filter(campaign=self.campaign))

    def _decide_label(self, kind: Kind, votes_by_source: Mapping[str, Sequence[Vote]]) -> Decision:
        for source in SOURCE_PRECEDENCE:
            votes = votes_by_source.get(source)
            if votes and len(votes) >= self._get_quorum(kind, source):
                return Decision(self._merge_votes(kind, source, votes), source, votes)
        return Decision()

    def _get_quorum(self, kind: Kind, source: str) -> int:
        return self.campaign.votes_to_confirm if source == Source.EXPERT and kind.review else 1

    def _merge_votes(self, kind: Kind, source: str, votes: Sequence[Vote]) -> AnyLabel | None:
        """Return the label that `votes` support, or None if they conflict. Only experts' votes are weighted."""
        values = apply_merges([vote.value for vote in votes], self._get_merges(kind.name))
        if source != Source.EXPERT:
            return kind.labels.merge_votes(values)
        stored_weights = AnnotatorWeight.objects.filter(campaign=self.campaign, kind=kind.name)
        weights_by_voter: dict[int | None, float] = dict(stored_weights.values_list("voter", "value"))
        weights = [weights_by_voter.get(vote.voter_id, DEFAULT_WEIGHT) for vote in votes]
        return find_weighted_consensus(kind, values, weights)

    def _set_label(self, observation: Observation, decision: Decision) -> None:
        """Queue the `Label` row, and set the copy on `observation`, which also has the source and the voters' notes."""
        previous_label = observation.label
        previous_value = None
        if previous_label:
            previous_value = {key: value for key, value in previous_label.items() if key not in ("note", "source")}
        row = build_row(Label, observation_id=observation.pk, value=decision.value, source=decision.source)
        if decision.value != previous_value:
            self._changed_labels.append(row)
        elif previous_label and previous_label["source"] != decision.source:
            self._labels_with_new_source.append(row)

        observation.label = None
        if decision.value:
            note = "\n\n".join(vote.note for vote in decision.votes if vote.note)
            observation.label = decision.value | {"note": note, "source": decision.source}


def _group_by_source(votes: Sequence[Vote]) -> dict[str, list[Vote]]:
    """Group `votes` by source. A voter counts once in each, with their newest vote."""
    groups: dict[str, dict[int | str, Vote]] = defaultdict(dict)
    for vote in votes:
        groups[vote.source][vote.voter_id or vote.reference] = vote
    return {source: list(votes_by_voter.values()) for source, votes_by_voter in groups.items()}


def _update_gold_scores(observation: Observation, expert_votes: Sequence[Vote], decision: Decision) -> None:
    """Score `expert_votes` against the label, if a curator or a lab decided it.

    A curator's label scores only later votes. Curators correct where they suspect a mistake, which is a biased sample.
    """
    observation.gold_scores.all().delete()
    if decision.source not in GOLD_SOURCES or not decision.value:
        return
    schema = KINDS[observation.kind].labels
    merges = observation.campaign.get_merges(observation.kind)
    gold_vote = decision.votes[-1]
    scores = []
    for vote in expert_votes:
        is_abstention = not vote.value or vote.value.get("label") == CANNOT_TELL
        is_unbiased = decision.source == Source.LAB or vote.pk > gold_vote.pk
        if vote.voter_id and is_unbiased and not is_abstention:
            agreement = schema.compute_agreement(apply_merges(vote.value, merges), decision.value)
            scores.append(GoldScore(observation=observation, voter_id=vote.voter_id, score=agreement))
    GoldScore.objects.bulk_create(scores)


def _add_measurements(decision: Decision, measurements: Sequence[Vote]) -> Decision:
    """Add measured values to the label. They leave its class, and therefore its source, to the other votes."""
    for vote in measurements:
        source = decision.source if decision.value else vote.source
        decision = replace(decision, value=(vote.value or {}) | (decision.value or {}), source=source)
    return decision


def _get_sender_agreement(contributor_votes: Sequence[Vote]) -> bool | None:
    return next((vote.value["agrees"] for vote in contributor_votes if vote.value), None)
