"""Enlarges a survey in SQL, by copying one unit of its rows with new keys, positions and times."""

from graphlib import TopologicalSorter
from itertools import batched

import numpy as np
import safetensors.numpy
from django.apps import apps
from django.contrib.auth.models import User
from django.contrib.gis.db.models import PointField
from django.core.management.color import no_style
from django.db import connection, transaction
from django.db.models import AutoField, DateTimeField, UUIDField

from backend.campaigns.models import AuditEntry, Invitation
from backend.core.bulk import build_row, insert_rows
from backend.labels.models import LabBatch, LabResult
from backend.learning.feature_cache import get_encoder, load_cached_features
from backend.learning.models import CachedFeatures
from backend.maps.rollups import merge_count_deltas
from backend.observations.models import Observation, Place, Sample
from labeling.tasks import validate_all_advice

# These grow with a survey, and so does every row that refers to a growing row.
ROOT_MODELS = (User, Place, Sample, Observation, LabBatch, LabResult, Invitation, AuditEntry)
ID_STRIDE = 10_000  # between the ids of a row's copies; above every id of the original survey
SUFFIXED = "{column} || '-' || copy"
HASHED = "md5({column} || '-' || copy)"
EXPRESSIONS_BY_COLUMN = {
    **dict.fromkeys(("code", "key", "username"), SUFFIXED),
    **dict.fromkeys(("digest", "sha256"), HASHED),
    "review_email": "copy || {column}",
    "group": f"{{column}} + copy * {ID_STRIDE}",
    # An expert's vote names its task's UUID.
    "reference": "CASE WHEN source = 'expert' THEN "
    "overlay({column} PLACING md5(substr({column}, 6, 36) || '-' || copy)::uuid::text FROM 6) ELSE {column} END",
}


def list_models():
    return [model for model in apps.get_models() if model._meta.managed]


def list_row_ids():
    return {model: set(model._base_manager.values_list("pk", flat=True)) for model in list_models()}


def list_foreign_keys(model):
    return [field for field in model._meta.concrete_fields if field.is_relation and field.related_model is not model]


def select_growing_ids(unit_ids):
    """Return the ids to copy by model, with each model after those that it refers to."""
    dependencies = {model: [field.related_model for field in list_foreign_keys(model)] for model in list_models()}
    growing_ids = {}
    for model in TopologicalSorter(dependencies).static_order():
        ids = set(unit_ids[model]) if model in ROOT_MODELS else set()
        for field in list_foreign_keys(model):
            referring_rows = model._base_manager.filter(
                **{f"{field.name}__in": growing_ids.get(field.related_model, [])}
            )
            ids.update(referring_rows.values_list("pk", flat=True))
        if model is CachedFeatures:  # a leaf's must differ from its original's, and a profile's are 200 KB
            ids = set(model.objects.filter(pk__in=ids, observation__kind="spectrum").values_list("pk", flat=True))
        if ids:
            growing_ids[model] = ids
    return growing_ids


def build_expression(field, growing_ids, copy_count):
    """Return the SQL for `field` in the copy whose number is `copy`."""
    column = connection.ops.quote_name(field.column)
    if field.is_relation:
        ids = sorted(growing_ids.get(field.related_model, []))
        return f"CASE WHEN {column} = ANY(ARRAY{ids}::bigint[]) THEN {column} + copy * {ID_STRIDE} ELSE {column} END"
    if isinstance(field, AutoField):
        return f"{column} + copy * {ID_STRIDE}"
    if isinstance(field, UUIDField):
        return f"{HASHED}::uuid".format(column=column)
    if isinstance(field, PointField):  # up to a degree away
        return f"ST_Translate({column}, hashint4(copy) / 2 ^ 31, hashint4(-copy) / 2 ^ 31)"
    if isinstance(field, DateTimeField):
        return f"{column} - interval '365 days' * (1 - copy::float / {copy_count})"
    if field.model is Invitation and field.column == "code":
        return f"left({HASHED}, 12)".format(column=column)
    return EXPRESSIONS_BY_COLUMN.get(field.column, "{column}").format(column=column)


def replicate_rows(unit_ids, copy_count):
    """Add `copy_count` copies of the unit."""
    growing_ids = select_growing_ids(unit_ids)
    with transaction.atomic(), connection.cursor() as cursor:
        for model, ids in growing_ids.items():
            options = model._meta
            fields = [field for field in options.concrete_fields if not field.generated]
            columns = ", ".join(connection.ops.quote_name(field.column) for field in fields)
            expressions = ", ".join(build_expression(field, growing_ids, copy_count) for field in fields)
            cursor.execute(
                f"INSERT INTO {options.db_table} ({columns}) SELECT {expressions} "
                f"FROM {options.db_table}, generate_series(1, {copy_count}) AS copy "
                f"WHERE {options.pk.column} = ANY(%s) ORDER BY copy, {options.pk.column}",
                [list(ids)],
            )
            cursor.execute(f"ANALYZE {options.db_table}")  # for the plans of the triggers and constraints
        for statement in connection.ops.sequence_reset_sql(no_style(), growing_ids):
            cursor.execute(statement)
    insert_leaf_features(Observation.objects.filter(pk__in=growing_ids[Observation], kind="leaf"), copy_count)
    validate_all_advice()  # the copied reviews validate the advice, which changes every observation once
    merge_count_deltas()
    vacuum_database()


def insert_leaf_features(leaves, copy_count):
    """Give each copy compact features that are no near duplicate's, and each labelled copy the full ones too."""
    encoder = get_encoder("leaf")
    features_by_id = load_cached_features("leaf", [leaf.pk for leaf in leaves])
    rng = np.random.default_rng(0)

    def iter_rows():
        for leaf in leaves:
            features = {name: array for name, array in features_by_id[leaf.pk].items() if name != "photo 0"}
            features_by_encoder = {f"{encoder.name}/sketch": encoder.compute_compact_features(features)}
            if leaf.label:
                features_by_encoder[encoder.name] = features
            for copy in range(1, copy_count + 1):
                signatures = rng.integers(256, size=features["signatures"].shape, dtype=np.uint8)
                for name, arrays in features_by_encoder.items():
                    content = safetensors.numpy.save(arrays | {"signatures": signatures})
                    yield build_row(
                        CachedFeatures, observation_id=leaf.pk + copy * ID_STRIDE, encoder=name, arrays=content
                    )

    for rows in batched(iter_rows(), 5000, strict=False):
        insert_rows(rows)


def vacuum_database():
    with connection.cursor() as cursor:
        cursor.execute("VACUUM ANALYZE")
