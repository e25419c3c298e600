"""An observation's files are decoded and encoded once. Inference and every later training use the cached result."""

from collections.abc import Sequence
from functools import cache
from itertools import batched

import safetensors.numpy
from django.conf import settings
from django.db import connection
from django.db.models import prefetch_related_objects

from backend.core.statements import execute_prepared
from backend.kinds.registry import get_learner
from backend.learning.models import CachedFeatures
from backend.observations.files import open_original
from backend.observations.models import Observation
from ml.contract import TRANSIENT_PREFIX, Encoder, Features, UnreadableFileError

COMPACT_BATCH_SIZE = 32
MISSING_FILE_MESSAGE = "The file is missing from the storage."

_INSERT_FEATURES = """
INSERT INTO learning_cachedfeatures (observation_id, arrays, encoder)
SELECT *, %s FROM unnest(%s::bigint[], %b::bytea[]) ON CONFLICT DO NOTHING
"""

EncodingResults = dict[int, Features | UnreadableFileError]  # by observation id


@cache
def get_encoder(kind: str, encoder_name: str = "") -> Encoder:
    """Return the process's instance of the named encoder, by default the kind's current one.

    All campaigns share it. It uses one thread, so more cores need more processes.
    """
    learner = get_learner(kind)
    if encoder_name == learner.get_encoder_class().name:
        return get_encoder(kind)
    return learner.get_encoder_class(encoder_name)(settings.BACKBONE_CACHE, settings.BACKBONE_WEIGHTS)


def load_cached_features(kind: str, observation_ids: Sequence[int], encoder_name: str = "") -> dict[int, Features]:
    """Return the features that are in the cache, by observation id."""
    if not observation_ids:
        return {}
    encoder_name = encoder_name or get_encoder(kind).name
    rows = CachedFeatures.objects.filter(encoder=encoder_name, observation__in=observation_ids)
    query, parameters = rows.values_list("observation", "arrays").query.sql_with_params()
    # Django's cursors receive bytes as hexadecimal text, which doubles the time to load a large dataset.
    with (
        connection.wrap_database_errors,
        connection.cursor() as cursor,
        cursor.copy(f"COPY ({query}) TO STDOUT (FORMAT BINARY)", parameters) as copy,
    ):
        copy.set_types(["int8", "bytea"])
        return {pk: safetensors.numpy.load(bytes(arrays)) for pk, arrays in copy.rows()}


def load_features(
    kind: str, observations: Sequence[Observation], encoder_name: str = "", *, read_cache: bool = True
) -> EncodingResults:
    """Return each observation's cached features, or else encode its files and cache the result.

    Only the results that are encoded in this call have transient features.
    """
    encoder = get_encoder(kind, encoder_name)
    results: EncodingResults = {}
    if read_cache:
        results.update(load_cached_features(kind, [observation.pk for observation in observations], encoder_name))
    uncached = [observation for observation in observations if observation.pk not in results]
    prefetch_related_objects(uncached, "files")
    files_by_id = {}
    for observation in uncached:
        try:
            files_by_id[observation.pk] = [open_original(file) for file in observation.files.all()]
        except FileNotFoundError:
            results[observation.pk] = UnreadableFileError(MISSING_FILE_MESSAGE)
    new_results = dict(zip(files_by_id, encoder.encode(list(files_by_id.values())), strict=True))
    _store_features(encoder.name, drop_errors(new_results))
    return results | new_results


def load_compact_features(kind: str, observation_ids: Sequence[int]) -> dict[int, Features]:
    """Return the compact features of the readable observations, in the order of `observation_ids`."""
    encoder = get_encoder(kind)
    cache_key = f"{encoder.name}/sketch"
    compact_features = load_cached_features(kind, observation_ids, cache_key)
    uncached_ids = [pk for pk in observation_ids if pk not in compact_features]
    for batch_ids in batched(uncached_ids, COMPACT_BATCH_SIZE, strict=False):
        readable = Observation.objects.filter(pk__in=batch_ids, is_processed=True, failure="", files__number=1)
        features_by_id = drop_errors(load_features(kind, list(readable)))
        new_features = {pk: encoder.compute_compact_features(features) for pk, features in features_by_id.items()}
        _store_features(cache_key, new_features)
        compact_features |= new_features
    return {pk: compact_features[pk] for pk in observation_ids if pk in compact_features}


def drop_errors(results: EncodingResults) -> dict[int, Features]:
    return {pk: result for pk, result in results.items() if not isinstance(result, UnreadableFileError)}


def drop_transient_features(features: Features) -> Features:
    return {name: array for name, array in features.items() if not name.startswith(TRANSIENT_PREFIX)}


def _store_features(cache_key: str, features_by_id: dict[int, Features]) -> None:
    ids = sorted(features_by_id)  # all writers insert in one order, so they cannot deadlock
    contents = [safetensors.numpy.save(drop_transient_features(features_by_id[pk])) for pk in ids]
    if ids:
        execute_prepared(_INSERT_FEATURES, [cache_key, ids, contents])
