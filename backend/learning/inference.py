"""The inference worker's loop: claim pending observations, encode their files, predict, and store the results."""

import logging
import time
from collections.abc import Sequence
from datetime import timedelta
from functools import cache

from django.core.files.storage import default_storage
from django.db import DatabaseError, InterfaceError, transaction
from django.utils import timezone

from backend.campaigns.models import Campaign
from backend.core.queues import Queue
from backend.core.statements import IdsParameter, Parameter, PreparedQuery
from backend.jobs.heartbeats import record_heartbeat
from backend.kinds import KINDS, get_modelled_kinds
from backend.kinds.registry import get_learner
from backend.learning import serving
from backend.learning.feature_cache import (
    MISSING_FILE_MESSAGE,
    EncodingResults,
    drop_errors,
    get_encoder,
    load_features,
)
from backend.learning.models import ModelVersion, Prediction
from backend.learning.pruning import delete_intermediate_predictions
from backend.observations import state
from backend.observations.models import Observation
from ml.contract import Features, UnreadableFileError
from ml.networks.runtime import select_batch_size
from ml.types.predictions import AnyPrediction

logger = logging.getLogger(__name__)

BATCH_SIZE = 8  # a new submission may have to wait for one batch of an import
LEASE_DURATION = timedelta(seconds=30)  # a batch that takes longer is processed twice, which is harmless
MAX_ATTEMPTS = 3
MISSING_FILE_SAMPLE_SIZE = 200
UNTRAINED_MODEL_NAME = "untrained"

_LOCK_QUERY = PreparedQuery(
    Observation.objects.filter(pk__in=IdsParameter("ids")).select_for_update(no_key=True).order_by("id")
)


def predict_pending() -> None:
    """Process batches until no pending observation can be claimed."""
    for kind in get_modelled_kinds():
        get_encoder(kind).prepare()  # before any claim, so that a backbone that fails to load uses no attempts
    record_heartbeat(Queue.INFERENCE)
    while batch := claim_batch():
        record_heartbeat(Queue.INFERENCE)
        claimed = Observation.objects.filter(pk__in=[observation.pk for observation in batch])
        start_time = time.monotonic()
        try:
            predict_batch(batch)
        except OSError, DatabaseError, InterfaceError:
            state.discount_attempts(claimed)
            raise
        except Exception:
            logger.exception("Inference failed for %s", batch)
            state.release_leases(claimed)
        else:
            seconds = time.monotonic() - start_time
            logger.info("Predicted", extra={"kind": batch[0].kind, "count": len(batch), "seconds": seconds})


def claim_batch() -> list[Observation]:
    """Lease a batch of one campaign, kind and priority. An observation with an earlier attempt is a batch by itself.

    The attempt count is committed before any file is opened, so a file that crashes the worker does so only
    MAX_ATTEMPTS times.
    """
    now = timezone.now()
    with transaction.atomic():
        candidates = _get_claim_query(select_batch_size(BATCH_SIZE)).fetch_all(now=now)
        if not candidates:
            return []
        first, *others = candidates
        batch = [first, *(other for other in others if _can_share_batch(first, other))]
        if any(observation.sender_id for observation in batch):  # a GPU's batch would have no transient features
            del batch[BATCH_SIZE:]
        state.acquire_leases(batch, now + LEASE_DURATION)
    return batch


@cache
def _get_claim_query(batch_size: int) -> PreparedQuery[Observation]:
    claimable = Observation.objects.filter_claimable(Parameter("now"))
    locked = claimable.select_for_update(skip_locked=True, no_key=True)
    return PreparedQuery(locked.order_by("priority", "id")[:batch_size])


def predict_batch(batch: Sequence[Observation]) -> None:
    """Encode and predict a claimed batch, and store each observation's prediction or failure."""
    first = batch[0]
    hooks = KINDS[first.kind].hooks
    version = serving.get_current_version(first.campaign_id, first.kind)
    results = _encode_batch(batch, version)
    hooks.before_prediction(batch)
    features_by_id = hooks.add_context(batch, drop_errors(results))
    predictions = _build_predictions(first, version, features_by_id)

    with transaction.atomic():
        hooks.after_prediction(batch, features_by_id)
        observations = _LOCK_QUERY.fetch_all(ids=list(results))
        _upsert_predictions(observations, predictions)
        for observation in observations:
            if prediction := predictions.get(observation.pk):
                observation.prediction = prediction.value
                observation.has_model_prediction = version is not None
            observation.failure = "" if observation.pk in features_by_id else str(results[observation.pk])
        state.mark_processed(observations)
        if repeated_ids := [observation.pk for observation in batch if observation.prediction]:
            delete_intermediate_predictions(Prediction.objects.filter(observation__in=repeated_ids))
        hooks.after_status_change(batch)


def retry_restored_files() -> None:
    """Check a random sample of the observations that failed for a missing file, and retry those that now have it.

    This recovers from a disk that was not mounted, or from files that were copied to S3 late.
    """
    failed = Observation.objects.filter_failed().filter(
        campaign__in=Campaign.objects.all(), failure=MISSING_FILE_MESSAGE
    )
    restored_ids = [
        observation.pk
        for observation in failed.order_by("?").prefetch_related("files")[:MISSING_FILE_SAMPLE_SIZE]
        if all(default_storage.exists(file.path) for file in observation.files.all())
    ]
    if restored_ids:
        state.retry_failed_observations(Observation.objects.filter(pk__in=restored_ids))


def _can_share_batch(first: Observation, other: Observation) -> bool:
    return (
        first.campaign_id == other.campaign_id
        and first.kind == other.kind
        and first.priority == other.priority
        and first.attempt_count == other.attempt_count == 0
    )


def _encode_batch(batch: Sequence[Observation], version: ModelVersion | None) -> EncodingResults:
    first = batch[0]
    if first.attempt_count >= MAX_ATTEMPTS:
        message = f"Inference failed {MAX_ATTEMPTS} times. The worker's log has the error."
        return {first.pk: UnreadableFileError(message)}
    if not version:
        return load_features(first.kind, batch)
    read_cache = get_learner(first.kind).can_use_cached_features(has_sender=bool(first.sender_id))
    return load_features(first.kind, batch, serving.load_model(version).encoder, read_cache=read_cache)


def _build_predictions(
    first: Observation, version: ModelVersion | None, features_by_id: dict[int, Features]
) -> dict[int, Prediction]:
    """Return unsaved predictions by observation id: from `version`, or else the encoder's proposals if it has any.

    `first` gives the batch's campaign and kind.
    """
    features = list(features_by_id.values())
    values: Sequence[AnyPrediction | None]
    if version and features:
        values = serving.predict_with_merges(serving.load_model(version), features, first.campaign, first.kind)
    else:
        values = list(map(get_encoder(first.kind).propose_prediction, features))
    model_name = str(version) if version else UNTRAINED_MODEL_NAME
    return {
        pk: Prediction(observation_id=pk, version=version, value={"model": model_name, **value})
        for pk, value in zip(features_by_id, values, strict=True)
        if value
    }


def _upsert_predictions(observations: Sequence[Observation], predictions: dict[int, Prediction]) -> None:
    """Keep one row for each observation and version, with the latest value."""
    new_predictions = []
    for observation in observations:
        prediction = predictions.get(observation.pk)
        if prediction and not (observation.prediction and _update_prediction(prediction)):
            new_predictions.append(prediction)
    Prediction.objects.bulk_create(new_predictions, ignore_conflicts=True)


def _update_prediction(prediction: Prediction) -> bool:
    """Return whether the observation had a row for the version."""
    existing = Prediction.objects.filter(observation=prediction.observation_id, version=prediction.version)
    return bool(existing.update(value=prediction.value))
