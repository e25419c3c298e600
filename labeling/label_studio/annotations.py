"""Converts annotations to votes. The conversion is idempotent, so a task may be polled repeatedly."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from django.contrib.auth.models import User

from backend.core.hashing import compute_digest
from backend.labels.models import Vote
from backend.labels.votes import cast_vote, get_effective_votes
from labeling.forms import ReviewForm
from labeling.label_studio.types import Annotation
from labeling.models import ReviewTask

State = ReviewTask.State


def get_author_id(annotation: Annotation) -> int | None:
    """Return the account that last wrote `annotation`, or None if that is unknown.

    A client chooses `completed_by`, and an edit keeps it. The server sets `updated_by` from the request's credentials,
    except in bulk operations. Of those, only the conversion of a prediction sets `completed_by` from the credentials.
    """
    if annotation.get("updated_by") is not None:
        return annotation["updated_by"]
    if annotation.get("parent_prediction") is not None:
        return annotation["completed_by"]
    return None


def verify_annotation(task: ReviewTask, annotation: Annotation) -> bool:
    """Record the version of `annotation` on `task`, and return whether its author saved it in this form, on this task.

    Bulk label renaming rewrites results, and duplicate removal moves annotations. Neither changes `updated_at` or
    `updated_by`.
    """
    key = str(annotation["id"])
    version = {"updated_at": annotation["updated_at"], "digest": compute_digest(annotation["result"])}
    if task.annotation_versions.get(key, {}).get("updated_at") != version["updated_at"]:
        timestamp = {"updated_at": version["updated_at"]}
        is_moved = (
            ReviewTask.objects.filter(annotation_versions__contains={key: timestamp}).exclude(pk=task.pk).exists()
        )
        task.annotation_versions = task.annotation_versions | {key: timestamp if is_moved else version}
    return task.annotation_versions[key] == version


@dataclass
class AnnotationParser:
    """Reads one project's annotations. `addresses` and `reviewers` are keyed by Label Studio's account id."""

    form: ReviewForm
    vocabulary: Mapping[str, str]
    addresses: Mapping[int, str]
    reviewers: Mapping[int, User]
    unknown_annotators: set[str] = field(default_factory=set)

    def update_votes(self, task: ReviewTask, annotations: Sequence[Annotation], last_editor_id: int | None) -> None:
        """Update the votes and state of `task`. Only the campaign's reviewers can add, change or retract a vote."""
        prefix = task.reference_prefix
        annotations_by_id = {annotation["id"]: annotation for annotation in annotations}
        effective_votes = get_effective_votes(task.observation.votes.filter(reference__startswith=prefix))
        votes_by_id = {int(reference.removeprefix(prefix)): vote for reference, vote in effective_votes.items()}

        for annotation_id in sorted(votes_by_id.keys() | annotations_by_id.keys()):
            if annotation_id in annotations_by_id:
                vote = self._parse_annotation(task, annotations_by_id[annotation_id])
            else:
                vote = self._parse_deletion(task, annotation_id, last_editor_id)
            if vote:
                vote.reference = f"{prefix}{annotation_id}"
                cast_vote(vote)
                votes_by_id[annotation_id] = vote

        task.vote_count = len({vote.voter_id for vote in votes_by_id.values() if vote.value is not None})
        task.annotation_count = sum(not annotation["was_cancelled"] for annotation in annotations)
        if task.vote_count:
            task.state = State.SHARED if task.state == State.SHARED else State.VOTED
        elif task.annotation_count:
            task.state = State.INVALID
        else:
            task.state = State.SKIPPED if annotations else State.OPEN

    def _parse_annotation(self, task: ReviewTask, annotation: Annotation) -> Vote | None:
        """Return the author's vote, which has no value for a skip, or None if no reviewer is the author."""
        if not verify_annotation(task, annotation):
            return None
        author_id = get_author_id(annotation)
        if author_id is None:
            return None
        if author_id not in self.reviewers:
            if author_id in self.addresses and not annotation["was_cancelled"]:
                self.unknown_annotators.add(self.addresses[author_id])
            return None
        vote = Vote(observation=task.observation, source=Vote.Source.EXPERT, voter=self.reviewers[author_id])
        # A skip is a cancelled annotation that still holds the preselected class.
        if not annotation["was_cancelled"]:
            result = annotation["result"] if isinstance(annotation["result"], list) else []
            # Not the current prediction: a later one must not change what an old annotation means.
            vote.value, vote.note = self.form.parse_result(result, task.prediction, self.vocabulary)
            vote.seconds_spent = annotation["lead_time"]
        return vote

    def _parse_deletion(self, task: ReviewTask, annotation_id: int, last_editor_id: int | None) -> Vote | None:
        """Return a retraction, or None if the annotation was not deleted by a reviewer."""
        if annotation_id in task.ignored_deletions:
            return None
        if last_editor_id is None or last_editor_id not in self.reviewers:
            # Label Studio keeps only the task's last editor, so the decision is stored.
            task.ignored_deletions = [*task.ignored_deletions, annotation_id]
            return None
        return Vote(observation=task.observation, source=Vote.Source.EXPERT, voter=self.reviewers[last_editor_id])
