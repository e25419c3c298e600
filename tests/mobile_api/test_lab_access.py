"""The visibility of a sample's lab results to contributors."""

import io
import json
import zipfile
from importlib import import_module

import pytest
from django.db import connection

from backend.curation.imports.importer import import_observations
from backend.curation.reports.worklists import Worklist, filter_by_worklist
from backend.kinds.spectrum.lab_sheets import read_sheet
from backend.labels.models import LabResult
from backend.learning.datasets import build_dataset
from backend.learning.inference import predict_pending
from backend.observations.samples import propagate_sample_change
from backend.soilmaps.selection import Selection
from backend.soilmaps.training_points import iter_lab_values
from backend.spectra import lab
from ml.contract import ignore_progress
from ml.spectra.synthetic import HANDHELD_NM, SyntheticSoil
from tests.support.admin import get_admin_url, log_in_to_admin, run_admin_action, run_jobs
from tests.support.samples import download_rows
from tests.support.spectra import encode_csv, make_scan_csv
from tests.support.surveys import read_gis_features, read_streaming_body

CLAY = "37.125"
LOCATION_FIELDS = ("latitude", "top_cm", "bottom_cm")
ALL_ROUTES = {"observations", "changes", "summary", "export", "samples", "ogc", "tile", "my-data"}


def record_results(campaign, *codes):
    sheet = encode_csv([["sample", "clay %"], *([code, CLAY] for code in codes)])
    lab.record_batch(campaign, None, "March", read_sheet(sheet, {}).measurements)
    predict_pending()


def post_sample(client, code, **fields):
    return client.post(f"{client.root}/samples", {"code": code} | fields, format="json")


def send_spectrum(client, code, **fields):
    return client.send(make_scan_csv(), kind="spectrum", sample=code, latitude=15, longitude=121, **fields)


def read_archive(response):
    archive = zipfile.ZipFile(io.BytesIO(read_streaming_body(response)))
    return {name: json.loads(archive.read(name)) for name in archive.namelist() if name.endswith(".json")}


def find_routes_with_results(client):
    texts = {route: client.get(f"{client.root}/{route}").text for route in ("observations", "changes", "summary")}
    texts["samples"] = read_streaming_body(client.get(f"{client.root}/samples.csv")).decode()
    texts["export"] = read_streaming_body(client.get(f"{client.root}/export.csv")).decode()
    texts["ogc"] = client.get("/ogc/collections/rice/items").text
    tile = client.get(f"{client.root}/tiles/0/0/0.mvt?measure=clay").content
    texts["tile"] = str(read_gis_features(tile)) if tile else ""
    texts["my-data"] = json.dumps(read_archive(client.get(f"{client.root}/my-data")))
    return {route for route, text in texts.items() if CLAY in text}


def erase_personal_data(client):
    assert client.delete(f"{client.root}/my-data?confirm=erase-rice").status_code == 202
    run_jobs()


@pytest.mark.parametrize("name_sample", [post_sample, send_spectrum])
def test_late_recorder_neither_reads_nor_erases_results(campaign, owner, name_sample):
    record_results(campaign, "B1")

    name_sample(owner, "b1")

    assert find_routes_with_results(owner) == set()
    assert owner.get(f"{owner.root}/samples").json()["results"][0]["lab_state"] == "kept"
    erase_personal_data(owner)
    assert LabResult.objects.count() == 1
    assert not campaign.samples.exists()


def test_only_first_recorder_reads_and_erases_results(campaign, owner, teammate):
    post_sample(owner, "B1")
    send_spectrum(teammate, "B1")
    record_results(campaign, "B1")
    send_spectrum(owner, "B1")

    assert find_routes_with_results(owner) == ALL_ROUTES
    assert find_routes_with_results(teammate) == set()
    erase_personal_data(teammate)
    assert LabResult.objects.count() == 1
    erase_personal_data(owner)
    assert LabResult.objects.count() == 0


def test_scan_under_a_guessed_code_is_like_any_other(campaign, owner, teammate):
    post_sample(owner, "recorded")
    early_scan = send_spectrum(teammate, "recorded")
    record_results(campaign, "recorded", "unrecorded")
    scans = [early_scan, *(send_spectrum(teammate, code) for code in ("recorded", "unrecorded", "unknown"))]

    assert {teammate.get_observation(scan)["status"] for scan in scans} == {"awaiting_expert"}
    assert not campaign.observations.filter(label__isnull=False).exists()
    assert teammate.get(f"{teammate.root}/observations?confirmed=true").json()["results"] == []
    assert not build_dataset(campaign, "spectrum", ignore_progress).items
    assert "unrecorded" not in [sample.code for sample, _ in iter_lab_values(campaign, "clay", Selection())]


@pytest.mark.parametrize("is_imported", [False, True])
def test_guessed_code_reveals_no_location(campaign, owner, teammate, is_imported):
    recorder = None if is_imported else owner.user
    campaign.samples.create(code="B1", position="POINT(121 15)", top_cm=10, bottom_cm=20, recorded_by=recorder)
    record_results(campaign, "B1")

    response = post_sample(teammate, "B1")
    scan = teammate.send(make_scan_csv(), kind="spectrum", sample="B1")
    propagate_sample_change(campaign.samples.get())

    assert response.status_code == 403
    assert [teammate.get_observation(scan)[name] for name in LOCATION_FIELDS] == [None, None, None]
    assert [[row[name] for name in LOCATION_FIELDS] for row in download_rows(teammate, "export.csv")] == [["", "", ""]]
    assert download_rows(teammate, "samples.csv") == []


def test_guessed_code_fills_no_field_until_the_scan_is_confirmed(campaign, owner, teammate, curator):
    post_sample(owner, "B1")

    response = post_sample(teammate, "B1", top_cm=1, bottom_cm=2, place="Other")
    scan = send_spectrum(teammate, "B1", top_cm=50, bottom_cm=60, place="P")
    teammate.post(teammate.get_url(scan, "/amendments"), {"top_cm": 40, "bottom_cm": 60}, format="json")

    assert response.status_code == 403
    assert campaign.samples.values_list("place", "position", "top_cm").get() == (None, None, None)
    run_admin_action(curator, "confirm_sample_codes", scan)
    assert campaign.samples.values_list("place__code", "top_cm").get() == ("P", 40)
    assert [teammate.get_observation(scan)[name] for name in LOCATION_FIELDS] == [15, 40, 60]


def test_instrument_holder_or_curator_confirms_a_scan(campaign, owner, teammate, curator):
    post_sample(owner, "B1")
    record_results(campaign, "B1", "B2")
    campaign.instruments.create(code="bench", holder=teammate.user)
    held_scan = send_spectrum(teammate, "B1", instrument="Bench")
    scan = send_spectrum(teammate, "B1")
    assert held_scan.is_confirmed
    assert list(filter_by_worklist(campaign.observations.all(), Worklist.UNCONFIRMED_SAMPLES)) == [scan]

    run_admin_action(curator, "confirm_sample_codes", scan)
    predict_pending()
    assert campaign.observations.get(pk=scan.pk).is_confirmed
    assert find_routes_with_results(teammate) == set()

    teammate.post(teammate.get_url(scan, "/amendments"), {"sample": "B2"}, format="json")
    assert not campaign.observations.get(pk=scan.pk).is_confirmed


def test_late_recorders_erasure_keeps_a_located_sample(campaign, owner):
    campaign.samples.create(code="B1", position="POINT(121 15)")
    record_results(campaign, "B1")
    post_sample(owner, "B1")

    erase_personal_data(owner)

    assert campaign.samples.get().position


def test_amendment_does_not_move_results_to_senders_sample(campaign, owner):
    record_results(campaign, "B1")
    spectrum = send_spectrum(owner, "B1")

    response = owner.post(owner.get_url(spectrum, "/amendments"), {"sample": "other"}, format="json")

    assert response.json()["label"] is None


def test_imported_sample_cannot_be_claimed(campaign, owner, tmp_path):
    (tmp_path / "library.csv").write_bytes(
        encode_csv([["sample", *HANDHELD_NM], ["L1", *SyntheticSoil.from_seed(1).scan_dried()]])
    )
    import_observations(campaign, "spectrum", tmp_path / "library.csv")
    post_sample(owner, "L1")
    send_spectrum(owner, "L1")

    record_results(campaign, "L1")

    assert find_routes_with_results(owner) == set()


def test_curator_confirms_or_reassigns_recorder(campaign, owner, teammate, curator, outsider):
    record_results(campaign, "B1")
    sample = send_spectrum(owner, "B1").sample
    send_spectrum(teammate, "B1")

    run_admin_action(curator, "confirm_recorders", sample)
    assert find_routes_with_results(owner) == ALL_ROUTES

    assert "outsider" not in log_in_to_admin(curator).get(get_admin_url(sample)).text
    log_in_to_admin(curator).post(get_admin_url(sample), {"recorded_by": teammate.user.pk})
    assert find_routes_with_results(owner) == set()
    assert find_routes_with_results(teammate) == ALL_ROUTES


def test_late_sample_gives_its_place_no_results(campaign, owner, curator):
    record_results(campaign, "B1")
    place = send_spectrum(owner, "B1", place="P").place

    assert CLAY not in json.dumps(read_archive(run_admin_action(curator, "download_data", place)))
    run_admin_action(curator, "erase_data", place, is_acknowledged="on")
    run_jobs()
    assert LabResult.objects.count() == 1


def test_migration_finds_recorders(campaign, owner, teammate):
    post_sample(owner, "posted")
    send_spectrum(teammate, "posted")
    send_spectrum(owner, "scanned")
    amended_spectrum = send_spectrum(teammate, "")
    record_results(campaign, "posted", "scanned", "late", "amended")
    post_sample(teammate, "late")
    teammate.post(teammate.get_url(amended_spectrum, "/amendments"), {"sample": "amended"}, format="json")
    campaign.samples.update(recorded_by=None, awaits_confirmation=False)

    with connection.cursor() as cursor:
        cursor.execute(import_module("backend.labels.migrations.0005_fill_sample_recorders").FILL_RECORDERS)

    assert set(campaign.samples.values_list("code", "recorded_by__username", "awaits_confirmation")) == {
        ("posted", "owner", False),
        ("scanned", "owner", False),
        ("late", "teammate", True),
        ("amended", "teammate", True),
    }
