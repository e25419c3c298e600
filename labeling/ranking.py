"""Active learning: orders a project's backlog by how much each label is expected to improve the model."""

import time
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import batched, islice

import numpy as np
from django.db.models import QuerySet

from backend.learning import serving
from backend.learning.feature_cache import load_cached_features, load_compact_features
from backend.observations.models import Observation
from labeling.duplicates import filter_duplicates
from labeling.models import ReviewProject
from ml.active_learning import select_batch
from ml.flags import UNUSABLE_PHOTO_FLAGS
from ml.types.predictions import ClassProbability

MAX_CANDIDATES = 2000
MAX_LABELLED_EMBEDDINGS = 2000  # candidates are selected to be far from these
MAX_COUNTED_LABELS = 20_000  # for the class frequencies and the labelled places
PREDICTION_TIMEOUT_SECONDS = 5
PREDICTION_BATCH_SIZE = 50

# The factors of the acquisition weight.
MAX_UNCERTAINTY = 1.02  # above 1, so that a certain prediction keeps a positive weight
RARITY_EXPONENT = 0.15
WAITING_SENDER_FACTOR = 2  # the sender has not accepted the prediction
UNLABELLED_PLACE_FACTOR = 1.5
UNUSABLE_PHOTO_FACTOR = 0.1


def rank_observations(project: ReviewProject, backlog: QuerySet[Observation], count: int) -> list[int]:
    """Return the ids of the `count` most informative observations in `backlog`, best first.

    Near duplicates are linked and omitted. Observations without features are appended, since creating their tasks
    reports what is wrong with their files.
    """
    sampled_observations = _sample_candidates(backlog)
    labelled = project.campaign.observations.filter_included().filter(kind=project.kind, label__isnull=False)
    labelled_rows = list(labelled.order_by("uuid").values_list("pk", "current_class", "place")[:MAX_COUNTED_LABELS])
    labelled_ids = [pk for pk, _, _ in labelled_rows[:MAX_LABELLED_EMBEDDINGS]]
    features_by_id = load_compact_features(project.kind, [*labelled_ids, *sampled_observations])
    unreadable_ids = [pk for pk in sampled_observations if pk not in features_by_id]
    candidate_ids = [pk for pk in filter_duplicates(project, list(sampled_observations)) if pk in features_by_id]
    if not candidate_ids:
        return unreadable_ids

    candidates = {pk: sampled_observations[pk] for pk in candidate_ids}
    _refresh_predictions(project, candidates)
    class_counts = Counter(class_code for _, class_code, _ in labelled_rows)
    labelled_place_ids = {place_id for _, _, place_id in labelled_rows}
    weights = _compute_acquisition_weights(list(candidates.values()), class_counts, labelled_place_ids)
    candidate_embeddings = np.array([features_by_id[pk]["embedding"] for pk in candidate_ids])
    labelled_embeddings = np.array([features_by_id[pk]["embedding"] for pk in labelled_ids if pk in features_by_id])
    labelled_embeddings = labelled_embeddings.reshape(-1, candidate_embeddings.shape[1])  # there may be no rows
    selected_indices = select_batch(candidate_embeddings, labelled_embeddings, weights, count)
    return [*(candidate_ids[index] for index in selected_indices), *unreadable_ids]


def _sample_candidates(backlog: QuerySet[Observation]) -> dict[int, Observation]:
    """Return up to `MAX_CANDIDATES` observations in the order of their ids: a quarter the newest, the rest random."""
    observations = backlog.only("prediction", "sender", "sender_agrees", "place")
    newest = observations.order_by("-id")[: MAX_CANDIDATES // 4]
    random_sample = observations.order_by("uuid")[:MAX_CANDIDATES]
    observations_by_id = {observation.pk: observation for observation in [*newest, *random_sample]}
    return dict(sorted(islice(observations_by_id.items(), MAX_CANDIDATES)))


def _refresh_predictions(project: ReviewProject, candidates: Mapping[int, Observation]) -> None:
    """Replace the predictions of earlier models, in memory only, until `PREDICTION_TIMEOUT_SECONDS` have passed."""
    version = serving.get_current_version(project.campaign_id, project.kind)
    if version is None:
        return
    model = serving.load_model(version)
    vocabulary = list(project.campaign.get_vocabulary(project.kind))
    stale_ids = [
        pk for pk, observation in candidates.items() if (observation.prediction or {}).get("model") != str(version)
    ]
    deadline = time.monotonic() + PREDICTION_TIMEOUT_SECONDS
    for batch_ids in batched(stale_ids, PREDICTION_BATCH_SIZE, strict=False):
        if time.monotonic() >= deadline:
            return
        if features_by_id := load_cached_features(project.kind, list(batch_ids), model.encoder):
            predictions = model.predict(list(features_by_id.values()), vocabulary)
            for pk, prediction in zip(features_by_id, predictions, strict=True):
                candidates[pk].prediction = prediction


def _compute_acquisition_weights(
    candidates: Sequence[Observation], class_counts: Counter[str], labelled_place_ids: Collection[int | None]
) -> np.ndarray:
    """Return a weight for each candidate: margin uncertainty, times class rarity, times the constant factors."""
    median_class_count = float(np.median(list(class_counts.values()) or [1]))
    weights = []
    for observation in candidates:
        prediction = observation.prediction or {}
        top_classes = prediction.get("top", [])
        second_probability = top_classes[1]["probability"] if len(top_classes) > 1 else 0
        margin = prediction.get("confidence", 0) - second_probability
        weight = (MAX_UNCERTAINTY - margin) * _compute_rarity(top_classes, class_counts, median_class_count)
        if observation.sender_id and observation.sender_agrees is not True:
            weight *= WAITING_SENDER_FACTOR
        if observation.place_id and observation.place_id not in labelled_place_ids:
            weight *= UNLABELLED_PLACE_FACTOR
        if not UNUSABLE_PHOTO_FLAGS.isdisjoint(prediction.get("flags", ())):
            weight *= UNUSABLE_PHOTO_FACTOR
        weights.append(weight)
    return np.array(weights)


def _compute_rarity(top_classes: Sequence[ClassProbability], class_counts: Counter[str], median_count: float) -> float:
    """Return the probability-weighted mean of the classes' damped inverse frequencies, or 1 without classes."""
    if not top_classes:
        return 1
    weighted_sum = sum(
        entry["probability"] * (median_count / (1 + class_counts[entry["label"]])) ** RARITY_EXPONENT
        for entry in top_classes
    )
    return weighted_sum / sum(entry["probability"] for entry in top_classes)
