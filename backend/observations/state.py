"""The state transitions of an observation. Other modules change its processing state only through these functions.

    incomplete ──► queued ──► answered, awaiting_expert or rejected
                    ▲  │
                    │  ▼
                   failed

`status` is derived by `update_derived_fields`. Independently of it, inference is pending while `priority` is set, so an
observation keeps its status while its prediction is recomputed. A worker holds a pending observation under a lease.
"""

from collections.abc import Sequence
from datetime import datetime

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from backend.core.bulk import insert_row, update_rows
from backend.core.messaging import send_task_on_commit
from backend.core.notifications import notify_topics
from backend.core.queues import INFERENCE_TASK
from backend.core.statements import execute_prepared
from backend.kinds import KINDS, get_modelled_kinds
from backend.observations.models import Observation, Priority, Status

CONTRADICTION_THRESHOLD = 0.8  # a prediction with a higher confidence contradicts a label of another class
QUALITY_FLAGS = {"outside_area", "photo_at_other_time", "photo_elsewhere", "time_doubtful", "time_in_future"}
RESULT_FIELDS = ("prediction", "has_model_prediction", "failure")  # of an inference attempt
DERIVED_FIELDS = (
    *("status", "current_class", "is_confirmed", "confidence", "values"),
    *("is_contradicted", "has_quality_flags"),
)


def update_derived_fields(observation: Observation) -> None:
    """Recompute the status and the denormalised columns, and save. The caller must hold the row's lock."""
    set_derived_fields(observation)
    observation.save()
    vars(observation).pop("cell", None)  # a generated column, which is reloaded on the next access


def set_derived_fields(observation: Observation) -> None:
    """Recompute the `DERIVED_FIELDS`. Does not save."""
    schema = KINDS[observation.kind].labels
    label = observation.label or {}
    prediction = observation.prediction or {}
    observation.current_class = schema.get_current_class(label, prediction)
    observation.is_contradicted = (
        bool(label)
        and prediction.get("confidence", 0) > CONTRADICTION_THRESHOLD
        and schema.get_class(prediction) != observation.current_class
    )
    observation.has_quality_flags = not QUALITY_FLAGS.isdisjoint(observation.flags)
    observation.status = _derive_status(observation)
    observation.is_confirmed = schema.is_confirmed(label)
    if observation.is_description_only and not label:
        observation.current_class = schema.description_class
        observation.is_confirmed = True
    observation.confidence = None if observation.is_confirmed else prediction.get("confidence")
    is_rejected = observation.status == Status.REJECTED
    observation.values = {} if is_rejected else schema.get_aggregable_values(label, prediction)


def _derive_status(observation: Observation) -> str:
    if observation.missing_files:
        return Status.INCOMPLETE
    if observation.failure:
        return Status.FAILED
    if not observation.is_processed:
        return Status.QUEUED
    if observation.is_description_only:
        return Status.ANSWERED
    return KINDS[observation.kind].labels.get_status(observation.label or {}, observation.prediction or {})


def mark_received(observation: Observation, missing_files: list[str]) -> None:
    """Insert or update a submitted observation, and queue it for inference if it has all its files and a model."""
    set_received_state(observation, missing_files)
    if observation.pk:
        update_derived_fields(observation)
    else:
        set_derived_fields(observation)
        insert_row(observation)
    if observation.priority == Priority.FRESH:
        _trigger_inference()


def set_received_state(observation: Observation, missing_files: list[str]) -> None:
    """Set the processing state of a submitted observation. Does not save."""
    observation.missing_files = missing_files
    if observation.is_description_only or not KINDS[observation.kind].learner:
        observation.is_processed = True
    elif not missing_files:
        observation.priority = Priority.FRESH if observation.sender_id else Priority.IMPORT


def mark_processed(observations: Sequence[Observation]) -> None:
    """Record the end of an inference attempt, and save its `RESULT_FIELDS`. The caller must hold the rows' locks."""
    for observation in observations:
        if observation.lease_until:  # otherwise `request_prediction` revoked the lease, and it stays pending
            observation.priority = None
        if not observation.is_processed:
            observation.processed_at = timezone.now()
        observation.is_processed = True
        observation.lease_until = None
        observation.attempt_count = 0
        set_derived_fields(observation)
    processing_fields = ("priority", "processed_at", "is_processed", "lease_until", "attempt_count")
    update_rows(observations, [*RESULT_FIELDS, *processing_fields, *DERIVED_FIELDS])
    notify_topics(*(str(observation.uuid) for observation in observations))


@transaction.atomic
def mark_failed(observation: Observation, message: str) -> None:
    observation.lock()
    observation.failure = message
    update_derived_fields(observation)


def retry_failed_observations(observations: QuerySet[Observation]) -> int:
    """Queue those of `observations` that failed, and return their count."""
    retried_count = observations.filter(status=Status.FAILED).update(
        status=Status.QUEUED,
        priority=Priority.BACKLOG,
        failure="",
        attempt_count=0,
        lease_until=None,
        is_processed=False,
    )
    _trigger_inference()
    return retried_count


def request_prediction(observation: Observation) -> None:
    """Queue inference at the highest priority, because the prediction's inputs have changed.

    This revokes the lease, so the observation stays pending if a worker is processing the old inputs.
    """
    if observation.missing_files or observation.failure:
        return
    observation.priority = Priority.FRESH
    observation.lease_until = None
    observation.save(update_fields=["priority", "lease_until"])
    _trigger_inference()


def request_backlog_predictions(observations: QuerySet[Observation]) -> None:
    """Queue `observations` for the current model, behind all fresh submissions and imports."""
    idle_observations = observations.filter(
        priority=None, is_processed=True, failure="", kind__in=get_modelled_kinds(), is_description_only=False
    )
    if idle_observations.update(priority=Priority.BACKLOG):
        _trigger_inference()


def request_review(observation: Observation) -> None:
    """Put the observation in the review queue, even if it has a label."""
    if KINDS[observation.kind].review and not observation.is_description_only:
        Observation.objects.filter(pk=observation.pk).update(is_review_requested=True)


def clear_review_request(observation: Observation) -> None:
    """End a request for review, once an expert has voted. Does not save."""
    observation.is_review_requested = False


def acquire_leases(observations: Sequence[Observation], expires_at: datetime) -> None:
    """Lease the rows of `observations` until `expires_at`, and count an attempt for each."""
    execute_prepared(
        "UPDATE observations_observation SET lease_until = %s, attempt_count = attempt_count + 1 WHERE id = ANY(%s)",
        [expires_at, [observation.pk for observation in observations]],
    )


def release_leases(observations: QuerySet[Observation]) -> None:
    """Make `observations` available to any worker at once. The attempt still counts."""
    observations.update(lease_until=None)


def discount_attempts(observations: QuerySet[Observation]) -> None:
    """Subtract an attempt that an outage interrupted, so that outages fail no file. A first attempt still counts."""
    observations.filter(attempt_count__gt=1).update(attempt_count=F("attempt_count") - 1)


def reset_leases() -> None:
    """Clear the lease and attempt count of every pending observation. Call this after a restore."""
    Observation.objects.filter_pending().update(lease_until=None, attempt_count=0)


def _trigger_inference() -> None:
    send_task_on_commit(INFERENCE_TASK)
