"""Synthetic observations that are inserted directly, and readers for the responses of lists, tiles and exports."""

import io
import json
import math
import re
from uuid import uuid4

import pyogrio.raw
from django.contrib.gis.geos import Point
from django.db import connection

from backend.observations.models import Observation
from backend.observations.state import update_derived_fields

# The identifiers in released data migrations that later migrations renamed.
RENAMED_SQL_IDENTIFIERS = {
    "is_read": "is_processed",
    "is_doubtful": "has_quality_flags",
    "maps_change": "maps_rollup_delta",
    "maps_settled": "maps_rollup_merged",
    "maps_change_of": "maps_build_delta",
    "maps_expand": "maps_expand_delta",
}


def insert_observation(
    campaign, longitude, latitude, label="zinc", *, is_confirmed=False, confidence=0.6, clay=None, **fields
):
    """Insert a processed leaf of class `label` or, if `clay` is given, a spectrum with that value.

    The class or value is stored as the label if `is_confirmed`, and otherwise as the prediction.
    """
    kind = "leaf" if clay is None else "spectrum"
    observation = Observation(uuid=uuid4(), campaign=campaign, kind=kind, metadata={}, is_processed=True, **fields)
    observation.position = None if longitude is None else Point(longitude, latitude, srid=4326)
    value = {"label": label} if clay is None else {"properties": {"clay": {"value": clay, "unit": "%"}}}
    if is_confirmed:
        observation.label = value
    elif clay is None:
        observation.prediction = {"top": [value | {"probability": confidence}], "confidence": confidence, "flags": []}
    else:
        value["properties"]["clay"] |= {"low": clay - 5, "high": clay + 5}
        observation.prediction = value | {"confidence": confidence, "flags": [], "not_learned": []}
    update_derived_fields(observation)
    return observation


def read_gis_features(source, **options):
    """Read a path or bytes with GDAL. Return a dictionary for each feature, with its WKB geometry under "shape"."""
    file = io.BytesIO(source) if isinstance(source, bytes) else source
    layer_info, _, shapes, columns = pyogrio.raw.read(file, **options)
    names = ["shape", *layer_info["fields"]]
    return [dict(zip(names, row, strict=True)) for row in zip(shapes, *columns, strict=True)]


def get_tile_coordinates(longitude, latitude, zoom):
    """Return the zoom, column and row of the Web Mercator tile that contains a position."""
    x_fraction = (longitude + 180) / 360
    y_fraction = (1 - math.asinh(math.tan(math.radians(latitude))) / math.pi) / 2
    return zoom, int(x_fraction * 2**zoom), int(y_fraction * 2**zoom)


def read_streaming_body(response):
    return b"".join(response.streaming_content)


def get_ids(*observations):
    return {str(observation.uuid) for observation in observations}


def query_ids(client, **query):
    """Return the ids that match `query`, and assert that the list, OGC service, export and summary agree on them."""
    listed_ids = {item["id"] for item in client.get(f"{client.root}/observations", query).json()["results"]}
    ogc_features = client.get("/ogc/collections/rice/items", query).json()["features"]
    exported_features = json.loads(read_streaming_body(client.get(f"{client.root}/export.geojson", query)))["features"]
    assert {feature["id"] for feature in ogc_features} == listed_ids
    assert {feature["id"] for feature in exported_features} == listed_ids
    assert client.get(f"{client.root}/summary", query).json()[0]["observations"] == len(listed_ids)
    return listed_ids


def execute_migration_sql(*statements):
    """Run the SQL of a released data migration on the current schema."""
    with connection.cursor() as cursor:
        for statement in statements:
            cursor.execute(re.sub(r"\w+", lambda match: RENAMED_SQL_IDENTIFIERS.get(match[0], match[0]), statement))
