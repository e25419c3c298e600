"""Filters, tiles, summaries, exports and zone files."""

import csv
import io
import random
import zipfile
from importlib import import_module

import numpy as np
import pyogrio.raw
import pytest
import shapely
from django.core.exceptions import ValidationError
from django.core.management import call_command

from backend.maps import rollups, tiles
from backend.maps.exports import stream_csv
from backend.maps.features import FeatureTable
from backend.maps.selection import select_records
from backend.maps.zones import read_zones
from backend.observations.models import Observation
from tests.support.surveys import (
    execute_migration_sql,
    get_ids,
    get_tile_coordinates,
    insert_observation,
    query_ids,
    read_gis_features,
    read_streaming_body,
)


@pytest.fixture
def read_tile(tmp_path):
    def read_tile_features(client, coordinates, **query):
        zoom, column, row = coordinates
        response = client.get(f"{client.root}/tiles/{zoom}/{column}/{row}.mvt", query)
        assert response.status_code == 200, response.content
        path = tmp_path / f"{zoom}-{column}-{row}.pbf"  # GDAL georeferences a tile by its file name
        path.write_bytes(response.content)
        return read_gis_features(path) if response.content else []

    return read_tile_features


def get_summary(client, **query):
    return client.get(f"{client.root}/summary", query).json()


def read_csv_rows(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_filters_select_the_same_observations_on_every_route(campaign, curator):
    east = insert_observation(campaign, 179.95, -17, observed_at="2026-07-31T23:00Z")
    west = insert_observation(campaign, -179.95, -17, "iron", confidence=0.9)
    distant = insert_observation(campaign, 170, -17, is_confirmed=True)
    unlocated = insert_observation(campaign, None, None, clay=20)

    for query, expected in [
        ({"bbox": "179,-18,-179,-16"}, [east, west]),
        ({"polygon": "179,-18,-179,-18,180,-16"}, [east, west]),
        ({"bbox": "-179,-18,0,179,-16,9"}, [distant]),
        ({"bbox": "170,-17,170,-17"}, [distant]),
        ({"near": "179.95,-17", "radius_m": 10_600}, [east]),
        ({"near": "179.95,-17", "radius_m": 10_700}, [east, west]),
        ({"near": "-170,0", "nearest": 2}, [east, west]),
        ({"near": "-170,0", "nearest": 1, "confirmed": "true"}, [distant]),
        ({"datetime": "2026-07-31"}, [east]),
        ({"datetime": "../2026-08-01T07:00:00+08:00"}, [east]),
        ({"min_confidence": 0.8}, [west, distant]),
        ({"classes": "iron,soil", "confirmed": "false"}, [west, unlocated]),
        ({"zone": 1}, []),
    ]:
        assert query_ids(curator, **query) == get_ids(*expected), query


@pytest.mark.parametrize(
    "query",
    [
        {"bbox": "1,2,3"},
        {"bbox": "0,9,1,1"},
        {"bbox": "nan,0,1,1"},
        {"polygon": "1,2,3,4"},
        {"near": "1,2"},
        {"radius_m": 5},
        {"datetime": "July"},
        {"colour": "red"},
        {"limit": 0},
    ],
)
def test_invalid_query_returns_400(curator, query):
    assert curator.get("/ogc/collections/rice/items", query).status_code == 400


def test_error_message_can_quote_a_percent_sign(curator):
    response = curator.get(f"{curator.root}/observations", {"bbox": "5%s"})

    assert response.status_code == 400
    assert "5%s" in response.json()["bbox"][0]


def test_viewer_cannot_distinguish_positions_within_a_cell(campaign, viewer, read_tile):
    farm_ids = get_ids(
        insert_observation(campaign, 121.01, 15.41), insert_observation(campaign, 121.19, 15.59)
    )  # opposite corners of a cell
    layer = campaign.zone_layers.create(name="Districts", is_shared=True)
    zone = layer.zones.create(name="Corner", shape="POLYGON((121 15.4, 121.05 15.4, 121.05 15.45, 121 15.4))")
    rng = random.Random(0)

    for _ in range(8):
        x = rng.uniform(120.95, 121.15)
        y = rng.uniform(15.35, 15.55)
        size = rng.uniform(0.02, 0.15)
        assert query_ids(viewer, bbox=f"{x},{y},{x + size},{y + size}") in (set(), farm_ids)
        assert query_ids(viewer, near=f"{x},{y}", radius_m=100_000 * size) in (set(), farm_ids)
    assert query_ids(viewer, near="121.19,15.59", nearest=1) == query_ids(viewer, near="121.01,15.41", nearest=1)
    assert query_ids(viewer, zone=zone.pk) == set()
    assert [square["observations"] for square in get_summary(viewer, grid=0.01)] == [2]
    assert get_summary(viewer, layer=layer.pk) == []
    for query in ({}, {"min_confidence": 0.1}):
        assert [square["count"] for square in read_tile(viewer, get_tile_coordinates(121.1, 15.5, 16), **query)] == [2]
        assert read_tile(viewer, get_tile_coordinates(121.01, 15.41, 16), **query) == []
    (bbox,) = viewer.get("/ogc/collections/rice").json()["extent"]["spatial"]["bbox"]
    assert bbox == pytest.approx([121.1, 15.5, 121.1, 15.5], abs=1e-4)


def test_exact_position_requires_ownership_or_permission(campaign, owner, teammate, viewer, read_tile):
    place = campaign.places.create(code="P", farmer="Synthetic Farmer", position="POINT(121.01 15.41)")
    insert_observation(campaign, 121.01, 15.41, sender=owner.user, place=place, attributes={"variety": "IR64"})

    def read_rows(client):
        rows = [feature["properties"] for feature in client.get("/ogc/collections/rice/items").json()["features"]]
        return [(row["longitude"], row["place"], row["variety"]) for row in rows]

    def count_points(client):
        return len(read_tile(client, get_tile_coordinates(121.01, 15.41, 16)))

    assert read_rows(owner) == [(121.01, "P", "IR64")]
    assert read_rows(teammate) == []
    assert read_rows(viewer) == [(121.1, None, None)]
    assert [count_points(client) for client in (owner, teammate, viewer)] == [1, 0, 0]

    campaign.members.filter(user=teammate.user).update(sees_positions=True)

    assert read_rows(teammate) == [(121.01, None, None)]
    assert count_points(teammate) == 1
    (visible_place,) = teammate.get(f"{owner.root}/places").json()["results"]
    assert visible_place["longitude"] == 121.01
    assert visible_place["farmer"] == ""


def test_tile_counts_follow_exclusions_moves_and_deletions(campaign, curator, viewer, read_tile):
    rng = random.Random(0)
    observations = [
        insert_observation(campaign, rng.gauss(122, 0.02), rng.gauss(15.2, 0.02), is_confirmed=index % 3 == 0)
        for index in range(40)
    ]
    insert_observation(campaign, 180, 90)
    rollups.merge_count_deltas()
    Observation.objects.filter(pk=observations[0].pk).update(excluded="A mistake")
    Observation.objects.filter(pk=observations[1].pk).update(position="POINT(-60 -30)")
    observations[2].delete()

    for _ in range(2):  # before and after the deltas are merged
        for client, query in [(curator, {}), (curator, {"datetime": "2000-01-01/.."}), (viewer, {})]:
            assert sum(square["count"] for square in read_tile(client, (0, 0, 0), **query)) == 39
            for zoom in (3, 5, 7):
                squares = read_tile(client, get_tile_coordinates(122, 15.2, zoom), **query)
                assert sum(square["count"] for square in squares if square["confirmed"]) == 13
                assert sum(square["count"] for square in squares if not square["confirmed"]) == 24
        rollups.merge_count_deltas()
    assert read_tile(curator, (0, 0, 0), classes="iron") == []


def test_tile_has_points_up_to_the_limit_and_counts_above_it(campaign, curator, read_tile, monkeypatch):
    scans = [insert_observation(campaign, 121.00123, 15.20456, clay=clay, is_confirmed=True) for clay in (20, 30)]
    insert_observation(campaign, 121.00123, 15.20456)

    points = read_tile(curator, get_tile_coordinates(121.00123, 15.20456, 15), measure="clay")
    assert {(point["id"], point["value"]) for point in points} == {(str(scans[0].uuid), 20), (str(scans[1].uuid), 30)}
    assert shapely.from_wkb(points[0]["shape"]).distance(shapely.Point(13_469_795.3, 1_712_786.4)) < 30

    monkeypatch.setattr(tiles, "MAX_POINT_COUNT", 1)
    for zoom in (15, 4):
        (square,) = read_tile(curator, get_tile_coordinates(121.00123, 15.20456, zoom), measure="clay")
        assert square["count"] == 2
        assert square["value"] == 25


def test_summary_counts_each_place_and_sample_once(campaign, curator):
    place = campaign.places.create(code="P1")
    sample = campaign.samples.create(code="B1")
    for label in ["zinc"] * 9 + ["iron"]:
        insert_observation(campaign, 1.5, 1.5, label, place=place)
    insert_observation(campaign, 2.5, 1.5, "iron", is_confirmed=True)
    insert_observation(campaign, 2.5, 1.5, "not_a_leaf", is_confirmed=True)
    insert_observation(campaign, 2.5, 1.5, "iron", excluded="Practice")
    insert_observation(campaign, 1.5, 1.5, clay=10, sample=sample)
    insert_observation(campaign, 1.5, 1.5, clay=20, sample=sample)
    insert_observation(campaign, 1.5, 1.5, clay=35)
    layer = campaign.zone_layers.create(name="Fields")
    layer.zones.create(name="East", shape="POLYGON((2 1, 3 1, 3 2, 2 2, 2 1))")

    (overall,) = get_summary(curator)
    assert [(row["label"], row["share"], row["places"]) for row in overall["classes"]] == [
        ("iron", pytest.approx(0.55), 2),
        ("zinc", pytest.approx(0.45), 2),
    ]
    clay = overall["properties"][0]
    assert clay["samples"] == 2
    assert clay["mean"] == 25
    assert clay["deviation"] == pytest.approx(14.142, abs=0.001)

    squares = get_summary(curator, grid=1)
    assert [(square["bbox"], square["observations"]) for square in squares] == [([1, 1, 2, 2], 13), ([2, 1, 3, 2], 2)]

    (zone,) = get_summary(curator, layer=layer.pk)
    assert zone["name"] == "East"
    assert zone["classes"][0]["low"] == pytest.approx(0.2065, abs=0.0001)


def test_unshared_zone_layer_is_hidden_from_viewers(campaign, viewer):
    layer = campaign.zone_layers.create(name="Fields")

    assert viewer.get(f"{viewer.root}/zone-layers").json() == []
    assert viewer.get(f"{viewer.root}/summary", {"layer": layer.pk}).status_code == 404


@pytest.fixture
def export_data(campaign, tmp_path, monkeypatch):
    """Exports two pages of observations, and returns the file's path."""
    monkeypatch.setattr("backend.maps.features.PAGE_SIZE", 2)
    monkeypatch.setattr("backend.maps.csv_export.PAGE_SIZE", 2)
    campaign.questions.create(key="Clay", text="Collides with a property", type="number")
    insert_observation(
        campaign, -1.5, 2.5, attributes={"variety": "=1+1", "Clay": 3}, observed_at="2026-07-31T06:00+08:00"
    )
    insert_observation(campaign, None, None)
    insert_observation(campaign, 3, 4, clay=20)

    def run_export(extension, *options):
        path = tmp_path / f"export.{extension}"
        call_command("export_data", "rice", f"--format={extension}", *options, out=path)
        return path

    return run_export


def test_csv_export_escapes_formulas_and_equals_the_api_export(curator, export_data):
    path = export_data("csv")

    assert read_streaming_body(curator.get(f"{curator.root}/export.csv")) == path.read_bytes()
    row = read_csv_rows(path)[0]
    assert row["longitude"] == "-1.5"
    assert row["variety"] == "'=1+1"
    assert row["Clay_"] == "3"
    assert row["observed_at"] == "2026-07-30T22:00:00Z"


def test_csv_cells_equal_those_that_python_encodes(campaign, curator, viewer):
    rng = random.Random(0)
    for index in range(40):
        text = "".join(rng.choices([*"=+-@ ,\"'\\.é%\t\r\n", "a"], k=rng.randrange(4)))
        attributes = {"variety": text} if index % 2 else {}
        clay = None if index % 3 else 20.5
        insert_observation(campaign, -1.5, 2.5, soil_class=text, attributes=attributes, clay=clay, sender=viewer.user)

    for client in (curator, viewer):
        table = FeatureTable(client.member)
        rows = [row for _, row in table.get_page(select_records(client.member, {}), 100)]
        expected_content = b"".join(stream_csv(table.columns.types, [rows]))
        assert read_streaming_body(client.get(f"{client.root}/export.csv")) == expected_content


def test_geopackage_has_a_spatial_index_and_accepts_edits(export_data):
    path = export_data("gpkg")
    point = shapely.to_wkb([shapely.Point(3.5, 4.5)])

    layer_info = pyogrio.read_info(path)
    pyogrio.raw.write(path, point, [], [], layer="observations", geometry_type="Point", crs="EPSG:4326", append=True)

    assert layer_info["features"] == 3
    assert layer_info["total_bounds"] == (-1.5, 2.5, 3, 4)
    assert layer_info["capabilities"]["fast_spatial_filter"]
    assert [row["clay"] for row in read_gis_features(path, bbox=(2.9, 3.9, 3.1, 4.1))] == [20]
    assert len(read_gis_features(path, bbox=(2, 3, 4, 5))) == 2


def test_coarse_export_has_cell_centres(export_data):
    (row,) = read_csv_rows(export_data("csv", "--coarse", "--filter=kind=spectrum"))

    assert row["longitude"] == "3.1"
    assert row["clay_low"] == "15"


@pytest.mark.parametrize("extension", ["geojson", "gpkg"])
def test_gis_export_has_every_row(export_data, extension):
    leaf, unlocated_leaf, scan = read_gis_features(export_data(extension), datetime_as_string=True)

    assert leaf["variety"] == "=1+1"
    assert leaf["observed_at"] == "2026-07-30T22:00:00Z"
    assert shapely.from_wkb(leaf["shape"]) == shapely.Point(-1.5, 2.5)
    assert unlocated_leaf["shape"] is None
    assert scan["clay_high"] == 25


def test_empty_geopackage_has_typed_columns(curator, tmp_path):
    path = tmp_path / "empty.gpkg"
    path.write_bytes(read_streaming_body(curator.get(f"{curator.root}/export.gpkg")))

    layer_info = pyogrio.read_info(path)

    assert layer_info["features"] == 0
    assert layer_info["geometry_type"] == "Point"
    assert dict(zip(layer_info["fields"], layer_info["dtypes"], strict=True))["soc"] == "float64"


@pytest.mark.parametrize("file_name", ["zones.geojson", "zones.gpkg", "zones.shp"])
def test_zones_are_reprojected_from_each_format(tmp_path, file_name):
    path = tmp_path / file_name
    square = shapely.to_wkb([shapely.box(500_000, 0, 510_000, 10_000)])
    pyogrio.raw.write(
        path, square, [np.array(["Ñorte"], object)], ["DISTRICT"], geometry_type="Polygon", crs="EPSG:32651"
    )
    zip_buffer = io.BytesIO()
    with zipfile.ZipFile(zip_buffer, "w") as archive:
        for member_path in tmp_path.iterdir():
            archive.write(member_path, f"Directory/{member_path.name.upper()}")

    ((name, shape),) = read_zones(zip_buffer.getvalue() if path.suffix == ".shp" else path.read_bytes())

    assert name == "Ñorte"
    assert shape.extent == pytest.approx((123, 0, 123.09, 0.09), abs=0.001)


def test_geopackage_with_two_layers_is_rejected(tmp_path):
    for layer in ("districts", "fields"):
        square = shapely.to_wkb([shapely.box(0, 0, 1, 1)])
        pyogrio.raw.write(tmp_path / "two.gpkg", square, [], [], layer=layer, geometry_type="Polygon", crs="EPSG:4326")

    with pytest.raises(ValidationError, match="districts, fields"):
        read_zones((tmp_path / "two.gpkg").read_bytes())


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (
            b"<OGRVRTDataSource><OGRVRTLayer name='a'>"
            b"<SrcDataSource>synthetic.csv</SrcDataSource></OGRVRTLayer></OGRVRTDataSource>",
            "not readable",
        ),
        (b'{"type": "Point", "coordinates": [1, 2]}', "no polygon"),
        (b'{"type": "Polygon", "coordinates": [[[5e5, 0], [6e5, 0], [6e5, 9], [5e5, 0]]]}', "off the globe"),
        (b"PK, but cut", "not readable"),
    ],
)
def test_invalid_zone_file_is_rejected(content, expected_message):
    with pytest.raises(ValidationError, match=expected_message):
        read_zones(content)


def test_migration_backfills_derived_fields(campaign):
    for options in (
        {},
        {"is_confirmed": True},
        {"clay": 20},
        {"clay": 20, "is_confirmed": True},
        {"flags": ["outside_area"]},
    ):
        insert_observation(campaign, 1, 2, **options)
    insert_observation(campaign, 1, 2, is_confirmed=True, prediction={"top": [{"label": "iron"}], "confidence": 0.9})
    defaults = {
        "is_confirmed": False,
        "confidence": None,
        "values": {},
        "has_quality_flags": False,
        "is_contradicted": False,
    }
    expected_rows = list(Observation.objects.order_by("pk").values(*defaults))
    Observation.objects.update(**defaults)

    execute_migration_sql(import_module("backend.observations.migrations.0004_curation").FILL_IN)

    assert list(Observation.objects.order_by("pk").values(*defaults)) == expected_rows
