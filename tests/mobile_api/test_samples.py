"""Analysed samples with no scan, in tiles, summaries, the OGC service and exports."""

from importlib import import_module

import numpy as np
import pytest
from django.core.management import call_command
from django.db import connection

from backend.kinds.spectrum.lab_sheets import read_sheet
from backend.maps import rollups
from backend.spectra import lab
from tests.support.admin import log_in_to_admin
from tests.support.samples import download_rows, insert_sample, parse_csv, record_clay
from tests.support.spectra import make_scan_csv
from tests.support.surveys import get_tile_coordinates, insert_observation, read_gis_features, read_streaming_body

ITEMS = "/ogc/collections/rice/items"


@pytest.fixture
def samples(campaign):
    """A has its own position, B has its place's, and C has none."""
    place = campaign.places.create(code="P", position="POINT(121.03 15.43)")
    insert_sample(campaign, "A", top_cm=0, bottom_cm=20)
    record_clay(campaign, {"a": 30, "B": "<2", "C": 50, "Unmatched": 9})
    insert_sample(campaign, "B", None, place=place)
    insert_sample(campaign, "C", None)


def read_tile(client, zoom=0, **query):
    zoom, column, row = get_tile_coordinates(121.01, 15.41, zoom)
    content = client.get(f"{client.root}/tiles/{zoom}/{column}/{row}.mvt", query).content
    return read_gis_features(content) if content else []


def count_in_tile(client, **query):
    return sum(square["count"] for square in read_tile(client, **query))


def list_features(client, **query):
    return [feature["properties"] for feature in client.get(ITEMS, query).json()["features"]]


def test_samples_appear_without_scans(samples, curator):
    (summary,) = curator.get(f"{curator.root}/summary").json()
    assert summary["observations"] == 0
    assert summary["samples"] == 3
    assert summary["properties"][0]["mean"] == pytest.approx(27)

    assert count_in_tile(curator) == 2
    assert count_in_tile(curator, datetime="2000-01-01/..") == 2  # without the rollups
    assert count_in_tile(curator, kind="leaf") == 0
    assert [square["value"] for square in read_tile(curator, measure="clay")] == [15.5]
    (point,) = read_tile(curator, 16, measure="clay")
    assert point["kind"] == "sample"
    assert curator.get(f"{curator.root}/analysed-samples/{point['id']}").json()["properties"]["clay"]["value"] == 30
    assert curator.get(f"{ITEMS}/{point['id']}").json()["properties"]["sample"] == "A"

    (row,) = download_rows(curator, "export.csv", place="p")
    assert [row[f"clay{suffix}"] for suffix in ("", "_unit", "_qualifier", "_source")] == ["2.0", "%", "<", "lab"]


def test_map_follows_results_places_and_scans(campaign, curator):
    place = campaign.places.create(code="P")
    insert_sample(campaign, "A", None, place=place)
    batch = record_clay(campaign, {"A": 30})
    assert count_in_tile(curator) == 0

    campaign.places.update(position="POINT(121 15)")
    rollups.merge_count_deltas()
    assert count_in_tile(curator) == 1

    record_clay(campaign, {"A": 40}, "April", replaces="March")
    assert [square["value"] for square in read_tile(curator, measure="clay")] == [40]

    scan = curator.send(make_scan_csv(), kind="spectrum", sample="A")
    assert [feature["kind"] for feature in list_features(curator)] == ["spectrum"]
    assert count_in_tile(curator) == 1

    scan.delete()
    assert [feature["kind"] for feature in list_features(curator)] == ["sample"]

    lab.withdraw_batch(batch)
    lab.withdraw_batch(campaign.lab_batches.get(name="April"))
    assert count_in_tile(curator) == 0


def test_viewer_gets_cells_and_no_codes(samples, viewer, owner):
    for rows in (download_rows(viewer, "export.csv"), download_rows(viewer, "samples.csv")):
        assert {(row["longitude"], row["sample"], row["place"]) for row in rows} == {("121.1", "", ""), ("", "", "")}
    assert list_features(viewer, bbox="121,15.4,121.05,15.45") == []
    assert download_rows(viewer, "samples.csv", place="P") == []
    assert read_tile(viewer, 16) == []
    assert list_features(owner) == []
    assert download_rows(owner, "samples.csv") == []


def test_paging_and_nearest_span_observations_and_samples(samples, campaign, curator):
    insert_observation(campaign, 121.02, 15.42)
    kinds = []
    url = f"{ITEMS}?limit=2"
    while url:
        page = curator.get(url).json()
        kinds += [feature["properties"]["kind"] for feature in page["features"]]
        url = next((link["href"] for link in page["links"] if link["rel"] == "next"), None)

    assert kinds == ["leaf", "sample", "sample", "sample"]
    assert [feature["sample"] for feature in list_features(curator, near="121,15.4", nearest=2)] == [None, "A"]


def test_command_api_and_admin_export_the_same_samples(samples, campaign, curator, tmp_path):
    insert_sample(campaign, "Kept", recorded_by=curator.user)
    call_command("export_data", "rice", "--format=samples", f"--out={tmp_path / 'samples.csv'}")
    form = {"campaign": campaign.pk, "format": "samples"}
    response = log_in_to_admin(curator).post("/admin/observations/observation/export", form)

    rows = parse_csv((tmp_path / "samples.csv").read_bytes())

    assert list(rows[0])[:7] == ["sample", "place", "latitude", "longitude", "top_cm", "bottom_cm", "clay"]
    assert [(row["sample"], row["latitude"], row["clay"]) for row in rows] == [
        ("A", "15.41", "30.0"),
        ("B", "15.43", "2.0"),
        ("C", "", "50.0"),
        ("Kept", "15.41", ""),
        ("Unmatched", "", "9.0"),
    ]
    assert download_rows(curator, "samples.csv") == rows
    assert parse_csv(read_streaming_body(response)) == rows
    assert [row["sample"] for row in download_rows(curator, "samples.csv", sender="curator")] == ["Kept"]
    assert [row["sample"] for row in download_rows(curator, "samples.csv", bbox="121.02,15,122,16")] == ["B"]


def test_predicted_value_names_its_model(campaign, curator):
    scan = insert_observation(campaign, 121, 15, clay=20, sample=insert_sample(campaign, "A"))
    prediction = scan.prediction | {"model": "spectrum-3"}
    campaign.observations.update(prediction=prediction, has_model_prediction=True)

    for file_name in ("samples.csv", "export.csv"):
        (row,) = download_rows(curator, file_name)
        assert [row[name] for name in ("clay", "clay_unit", "clay_source", "model")] == [
            "20",
            "%",
            "model",
            "spectrum-3",
        ]


def test_curator_filters_by_sender(campaign, owner, teammate, viewer, curator):
    observation = insert_observation(campaign, 121, 15, sender=owner.user)
    other_observation = insert_observation(campaign, 121, 15, sender=teammate.user)

    page = log_in_to_admin(curator).get("/admin/observations/observation/?sender=Owner").text

    assert observation.uuid.hex[:8] in page
    assert other_observation.uuid.hex[:8] not in page
    assert [row["sender"] for row in download_rows(curator, "export.csv", sender="Owner")] == ["owner"]
    assert download_rows(viewer, "export.csv", sender="owner") == []
    assert {row["sender"] for row in download_rows(viewer, "export.csv")} == {""}


def test_spectrum_tables_have_one_identifier_and_numeric_headings(curator, viewer):
    wavelengths_nm = np.arange(400, 2501, 10)
    wavenumbers = np.arange(600, 4001, 8)
    reflectance = 0.2 + wavelengths_nm / 10_000
    scan = curator.send(make_scan_csv(reflectance, wavelengths_nm), kind="spectrum", sample="A, 1")
    content = make_scan_csv(0.5 + wavenumbers / 4000, wavenumbers, "wavenumber,absorbance")
    curator.send(content, kind="spectrum", sample="B")
    curator.member.campaign.observations.update(status="answered")

    (row,) = download_rows(curator, "spectra.csv")
    assert row.pop("sample") == "A, 1"
    assert list(row) == [str(wavelength_nm) for wavelength_nm in range(400, 2501, 2)]
    assert float(row["1002"]) == pytest.approx(0.3002)
    assert download_rows(viewer, "spectra.csv")[0]["sample"] == str(scan.uuid)

    (row,) = download_rows(curator, "spectra-mir.csv")
    assert list(row)[1:] == [str(wavenumber) for wavenumber in range(600, 4001, 4)]
    assert float(row["2000"]) == pytest.approx(1, abs=1e-4)


def test_part_5_schema_types_every_column(samples, curator):
    relation = "http://www.opengis.net/def/rel/ogc/1.0/schema"
    conformance_classes = curator.get("/ogc/conformance").json()["conformsTo"]
    (link,) = [link for link in curator.get("/ogc/collections/rice").json()["links"] if link["rel"] == relation]

    response = curator.get(link["href"])

    assert "http://www.opengis.net/spec/ogcapi-features-5/1.0/conf/schemas" in conformance_classes
    assert response["Content-Type"] == link["type"] == "application/schema+json"
    properties = response.json()["properties"]
    assert properties.pop("geom") == {"title": "position", "format": "geometry-point", "x-ogc-role": "primary-geometry"}
    assert sorted(properties, key=lambda name: properties[name]["x-ogc-propertySeq"]) == list(list_features(curator)[0])
    assert properties["soc"]["type"] == "number"
    assert properties["soc"]["x-ogc-unit"] == "%"
    assert properties["observed_at"]["format"] == "date-time"


def test_migration_derives_the_same_values(campaign):
    record_clay(campaign, {"A": 1, "B": 2, "C": 3}, "Old")
    sheet = b"sample,clay %\nA,10\nA,<5\nA,11\nB,<4\nB,<6\nD,>60"
    lab.record_batch(campaign, None, "New", read_sheet(sheet, {}).measurements)
    insert_sample(campaign, "E")
    record_clay(campaign, {"C": 7, "E": 8}, "Library", is_library=True)
    analyses = campaign.sample_analyses.order_by("key").values_list("key", "properties", "values")
    expected = list(analyses)
    migration = import_module("backend.spectra.migrations.0002_fill_analyses")

    with connection.cursor() as cursor:
        cursor.execute(migration.DELETE_ANALYSES)
        cursor.execute(migration.FILL_ANALYSES)

    assert list(analyses.all()) == expected
    assert [values.get("clay") for _, _, values in expected] == [[10.5], [2], [3], None, [8]]
