"""Casting votes. Each function derives the observation's label again."""

from collections.abc import Iterable, Sequence
from itertools import batched

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.translation import gettext

from backend.core.bulk import insert_rows, update_rows
from backend.kinds import KINDS
from backend.kinds.class_merges import apply_merges
from backend.labels.derivation import LABEL_FIELDS, LabelDeriver, derive_label
from backend.labels.models import Vote
from backend.observations.batches import lock_and_refresh
from backend.observations.models import Observation
from backend.observations.state import DERIVED_FIELDS, clear_review_request, set_derived_fields
from ml.contract import Json

BATCH_SIZE = 1000
CURATOR_REFERENCE = "curator"


def get_effective_votes(votes: Iterable[Vote]) -> dict[str, Vote]:
    """Return the newest vote of each reference, unless it is a withdrawal, by reference and oldest first."""
    newest_votes = {vote.reference: vote for vote in sorted(votes, key=lambda vote: vote.pk)}
    effective_votes = [vote for vote in newest_votes.values() if vote.value is not None]
    return {vote.reference: vote for vote in sorted(effective_votes, key=lambda vote: vote.pk)}


@transaction.atomic
def cast_vote(vote: Vote) -> bool:
    """Append `vote`. Return False, and store nothing, if it repeats the effective vote with its reference."""
    observation = vote.observation
    observation.lock()
    earlier_votes = list(Vote.objects.filter(observation=observation))
    if _is_repetition(vote, earlier_votes):
        return False
    vote.save()
    if vote.source == Vote.Source.EXPERT:
        clear_review_request(observation)
    derive_label(observation, list(get_effective_votes([*earlier_votes, vote]).values()))
    return True


def cast_votes(votes: Iterable[Vote]) -> None:
    """Do what `cast_vote` does for each of `votes`, in bulk.

    Their observations belong to one campaign and kind, and each has one instance and distinct references.
    """
    for batch in batched(votes, BATCH_SIZE, strict=False):
        _cast_batch(batch)


@transaction.atomic
def _cast_batch(votes: Sequence[Vote]) -> None:
    observations = lock_and_refresh({vote.observation_id: vote.observation for vote in votes})
    votes_by_observation: dict[int, list[Vote]] = {pk: [] for pk in observations}
    for vote in Vote.objects.filter(observation__in=observations):
        votes_by_observation[vote.observation_id].append(vote)
    new_votes = [
        vote
        for vote in votes
        if vote.observation_id in observations and not _is_repetition(vote, votes_by_observation[vote.observation_id])
    ]
    if not new_votes:
        return
    insert_rows(new_votes)
    for vote in new_votes:
        votes_by_observation[vote.observation_id].append(vote)
        if vote.source == Vote.Source.EXPERT:
            clear_review_request(vote.observation)

    changed = [observations[pk] for pk in sorted({vote.observation_id for vote in new_votes})]
    previous_statuses = {observation.pk: observation.status for observation in changed}
    deriver = LabelDeriver(changed[0].campaign)
    for observation in changed:
        deriver.apply_votes(observation, list(get_effective_votes(votes_by_observation[observation.pk]).values()))
        set_derived_fields(observation)
    deriver.save_labels()
    update_rows(changed, [*LABEL_FIELDS, *DERIVED_FIELDS, "is_review_requested"])
    if moved := [observation for observation in changed if observation.status != previous_statuses[observation.pk]]:
        KINDS[moved[0].kind].hooks.after_status_change(moved)


@transaction.atomic
def recompute_label(observation: Observation) -> None:
    """Derive the label again after a class merge, a withdrawal of votes or a change of annotator weights."""
    observation.lock()
    observation.prediction = apply_merges(observation.prediction, observation.campaign.get_merges(observation.kind))
    derive_label(observation, list(get_effective_votes(observation.votes.all()).values()))


def relabel_observation(
    observation: Observation, curator: User, kind: str, label: str, *, by_lab: bool = False, note: str = ""
) -> None:
    """Cast a curator's vote for the class code `label`. With `by_lab`, it records a lab's diagnosis."""
    schema = KINDS[kind].labels
    lab_label = schema.build_lab_label(label) if by_lab else None
    source = Vote.Source.LAB if lab_label else Vote.Source.CURATOR
    value = lab_label or schema.build_label(label)
    cast_vote(
        Vote(observation=observation, source=source, voter=curator, reference=CURATOR_REFERENCE, value=value, note=note)
    )


@transaction.atomic
def undo_relabelling(observation: Observation, curator: User, vote_id: int) -> None:
    """Repeat the vote that the curator's vote `vote_id` superseded, or withdraw it if it was the first."""
    observation.lock()
    curator_votes = observation.votes.filter(reference=CURATOR_REFERENCE)
    vote = curator_votes.filter(pk=vote_id, voter=curator).first()
    if not vote or not _is_repetition(vote, curator_votes):
        raise ValidationError("The label has been changed again since, so it cannot be undone.")
    restored = curator_votes.filter(pk__lt=vote_id).last() or Vote(source=Vote.Source.CURATOR, voter=curator)
    cast_vote(
        Vote(
            observation=observation,
            source=restored.source,
            voter=restored.voter,
            reference=CURATOR_REFERENCE,
            value=restored.value,
            note=restored.note,
        )
    )


def record_feedback(
    observation: Observation, sender: User, *, agrees: bool, suggestion: str = "", note: str = ""
) -> None:
    """Record that the sender confirms or disputes the prediction, optionally with a suggested class code."""
    if not observation.prediction:
        raise ValidationError({"agrees": gettext("There is no prediction yet to confirm or dispute.")})
    vocabulary = observation.campaign.get_vocabulary(observation.kind)
    allowed_codes = vocabulary | dict(KINDS[observation.kind].labels.rejection_labels)
    if suggestion and suggestion not in allowed_codes:
        raise ValidationError({"label": f"Must be one of: {', '.join(allowed_codes)}."})
    value = {"agrees": agrees, "model": observation.prediction["model"], "label": suggestion or None}
    source = Vote.Source.CONTRIBUTOR
    cast_vote(Vote(observation=observation, source=source, voter=sender, reference="sender", value=value, note=note))


def _is_repetition(vote: Vote, earlier_votes: Iterable[Vote]) -> bool:
    return _get_content(get_effective_votes(earlier_votes).get(vote.reference)) == _get_content(vote)


def _get_content(vote: Vote | None) -> tuple[Json, str, int | None] | None:
    if vote is None or vote.value is None:
        return None
    return vote.value, vote.note, vote.voter_id
