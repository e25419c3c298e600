"""Flags, qualifiers and sources follow values into exports, summaries, tiles and soil maps."""

import csv
import io
from importlib import import_module
from uuid import uuid4

import pytest
from django.contrib.gis.geos import Point

from backend.kinds.spectrum.property_values import UNRELIABLE_FLAGS
from backend.maps import rollups
from backend.observations.models import Observation
from backend.observations.state import update_derived_fields
from backend.soilmaps import training_points
from backend.soilmaps.selection import Selection
from ml.soilmaps.settings import Settings
from tests.support.surveys import (
    execute_migration_sql,
    get_tile_coordinates,
    insert_observation,
    read_gis_features,
    read_streaming_body,
)

LONGITUDE = 121.01
LATITUDE = 15.01


def build_prediction(flags=(), scan_range_nm=(1350, 2550), **values):
    properties = {
        code: {"value": value, "low": value - 1, "high": value + 1, "unit": "" if code == "ph" else "%"}
        for code, value in values.items()
    }
    stages = {"scan": {"range_nm": list(scan_range_nm)}, "model_range_nm": [1750, 2150]}
    return {"properties": properties, "flags": list(flags), "confidence": 0.5, "not_learned": [], "stages": stages}


def build_label(**results):
    properties = {
        code: {"value": float(text.lstrip("<>")), "unit": "%", "qualifier": text.rstrip("0123456789.")}
        for code, text in results.items()
    }
    return {"properties": properties, "source": "lab", "note": ""}


def create_scan(campaign, prediction, label=None, **fields):
    scan = Observation(uuid=uuid4(), campaign=campaign, kind="spectrum", metadata={}, is_processed=True, **fields)
    scan.position = Point(LONGITUDE, LATITUDE, srid=4326)
    scan.prediction = prediction
    scan.label = label
    update_derived_fields(scan)
    return scan


def read_exports(client):
    """Return the rows of each format, by its name."""
    csv_text = read_streaming_body(client.get(f"{client.root}/export.csv")).decode("utf-8-sig")
    return {
        "csv": list(csv.DictReader(io.StringIO(csv_text))),
        "geojson": read_gis_features(read_streaming_body(client.get(f"{client.root}/export.geojson"))),
        "gpkg": read_gis_features(read_streaming_body(client.get(f"{client.root}/export.gpkg"))),
        "ogc": [feature["properties"] for feature in client.get("/ogc/collections/rice/items").json()["features"]],
    }


def read_tile(client, zoom, **query):
    path = "/".join(map(str, get_tile_coordinates(LONGITUDE, LATITUDE, zoom)))
    content = client.get(f"{client.root}/tiles/{path}.mvt", query).content
    return read_gis_features(content) if content else []


def read_means(client, **query):
    (summary,) = client.get(f"{client.root}/summary", query).json()
    return {row["property"]: (row["mean"], row["confirmed"]) for row in summary["properties"]}


@pytest.fixture
def scans(campaign):
    return [
        create_scan(campaign, build_prediction(clay=20, soc=1, sand=30), build_label(soc="<0.1", sand=">50")),
        create_scan(campaign, build_prediction(["unfamiliar"], clay=60), flags=["outside_area"]),
        create_scan(campaign, build_prediction(["not_soil"]), build_label(clay="90")),
        create_scan(campaign, build_prediction(["may_not_be_soil"], clay=60, ph=6), build_label(clay="30")),
    ]


@pytest.mark.filterwarnings("ignore:File .* has GPKG application_id")
def test_exports_carry_flags_qualifiers_and_sources(campaign, curator, scans):
    leaf_prediction = {"top": [{"label": "zinc"}], "confidence": 0.4, "flags": ["disease_or_pest"]}
    for label in (None, {"label": "zinc"}):
        leaf = insert_observation(campaign, LONGITUDE, LATITUDE)
        leaf.prediction = leaf_prediction
        leaf.label = label
        update_derived_fields(leaf)
    expected_flags = ["", "outside_area unfamiliar", "not_soil", "may_not_be_soil", "disease_or_pest", ""]

    for format_name, rows in read_exports(curator).items():
        assert [row["flags"] for row in rows] == expected_flags, format_name
        assert [rows[0][column] for column in ("soc_qualifier", "sand_qualifier")] == ["<", ">"]
        assert [rows[0][column] for column in ("soc_source", "clay_source")] == ["lab", "model"]
        assert [float(rows[0][column]) for column in ("soc", "clay", "clay_low")] == [0.1, 20, 19]
        assert float(rows[1]["clay"]) == 60
        assert rows[2]["class"] == "not_soil"
    assert sorted(point["flags"] or "" for point in read_tile(curator, 14)) == sorted(expected_flags)


def test_summary_omits_unreliable_predictions_and_halves_detection_limits(curator, scans):
    assert read_means(curator) == {"clay": (25, 1), "soc": (0.05, 1)}
    assert read_means(curator, confirmed="true") == {"clay": (30, 1), "soc": (0.05, 1)}


@pytest.mark.parametrize(("zoom", "query"), [(0, {}), (0, {"min_confidence": 0.1}), (14, {})])
def test_tiles_confirm_each_value_by_its_source(curator, scans, zoom, query):
    def read_values(**filters):
        rows = read_tile(curator, zoom, measure="clay", **query, **filters)
        return sorted((row["value"], row["confirmed"]) for row in rows)

    assert read_values() == [(20, False), (30, True)]
    rollups.merge_count_deltas()
    assert read_values(confirmed="true") == [(30, True)]
    assert read_values(confirmed="false") == [(20, False)]


def test_soil_map_omits_unreliable_predictions(campaign, scans):
    points = training_points.load_labelled_points(campaign, Settings("clay"), Selection(with_scans=True))

    assert points.targets.tolist() == [20]
    assert points.excluded_counts == {"scans with unreliable predictions": 1}


@pytest.mark.parametrize(
    ("prediction", "is_reported"),
    [
        (build_prediction(["unfamiliar"], clay=30, ph=14), False),
        (build_prediction(["unfamiliar"], clay=30, sand=0), False),
        (build_prediction(["unfamiliar"], (1334, 16660), clay=30), False),
        (build_prediction(["unfamiliar"], clay=30, caco3=0), True),
        (build_prediction(clay=30, sand=0), True),
    ],
)
def test_extrapolated_estimates_are_withheld(campaign, curator, prediction, is_reported):
    scan = create_scan(campaign, prediction)

    feature = curator.get(f"/ogc/collections/rice/items/{scan.uuid}").json()
    assert bool(curator.get_observation(scan)["prediction"]["properties"]) == is_reported
    assert feature["properties"]["clay"] == (30 if is_reported else None)


def test_migration_derives_values_and_reverses(campaign, curator, scans):
    for flag in UNRELIABLE_FLAGS:
        create_scan(campaign, build_prediction([flag], clay=60))
    create_scan(campaign, None, build_label(silt="5"))
    (operation,) = import_module("backend.maps.migrations.0003_values_by_source").Migration.operations
    rows = campaign.observations.order_by("id").values_list("values", "current_class")
    expected_rows = list(rows.all())

    execute_migration_sql(*operation.reverse_sql)
    assert list(rows[:3]) == [({"soc": [0.1], "sand": [50]}, "soil"), ({"clay": [60, 59, 61]}, "soil"), ({}, "soil")]

    execute_migration_sql(*operation.sql)
    assert list(rows.all()) == expected_rows
    assert sorted(row["value"] for row in read_tile(curator, 0, measure="clay")) == [20, 30]
