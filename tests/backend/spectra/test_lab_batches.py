"""Superseding, withdrawing and reinstating batches of lab results."""

import io
from importlib import import_module
from types import SimpleNamespace

import pytest
from django.core.files.base import ContentFile
from django.core.management import CommandError, call_command
from django.db.models import F

from backend.kinds.spectrum.lab_sheets import read_sheet
from backend.labels.models import LabBatch
from backend.learning.inference import predict_pending
from backend.observations.models import Observation
from backend.spectra import lab
from backend.spectra.lab_values import load_lab_labels
from tests.support.admin import run_admin_action
from tests.support.imports import PreviewPage
from tests.support.spectra import encode_csv, make_scan_csv

ORIGINAL = {"A": 10, "B": 20, "QC": 30}
CORRECTION = {"A": 11, "QC": 30}
UNRELATED = {"C": 40, "D": 50, "QC": 31}


def build_sheet(clay_by_code):
    return encode_csv([["sample", "clay %"], *clay_by_code.items()])


def record_sheet(campaign, clay_by_code, name="results", **options):
    return lab.record_batch(campaign, None, name, read_sheet(build_sheet(clay_by_code), {}).measurements, **options)[0]


def post_sheet(client, clay_by_code, **fields):
    file = ContentFile(build_sheet(clay_by_code), "results.csv")
    return client.post(f"{client.root}/lab-batches", {"file": file} | fields)


def get_clay_values(campaign):
    values = load_lab_labels(campaign.pk, ["A", "B", "C", "D", "QC"])
    return {code: value["properties"]["clay"]["value"] for code, value in values.items()}


def run_import_lab(*arguments):
    output = io.StringIO()
    call_command("import_lab", "rice", *arguments, stdout=output)
    return output.getvalue()


def test_sheet_with_same_name_and_shared_code_supersedes_nothing(campaign, curator):
    post_sheet(curator, ORIGINAL)

    body = post_sheet(curator, UNRELATED).json()

    assert get_clay_values(campaign) == ORIGINAL | UNRELATED
    assert body["supersedes"] is None
    assert [batch["shared_count"] for batch in body["overlaps"]] == [1]


def test_replacement_is_idempotent_and_undone_by_withdrawal(campaign, curator):
    post_sheet(curator, ORIGINAL)

    body = post_sheet(curator, CORRECTION, replaces="results").json()
    assert body["dropped"] == ["B"]
    assert post_sheet(curator, CORRECTION, replaces="results").status_code == 200
    assert post_sheet(curator, ORIGINAL).json()["batch"]["state"] == "superseded"
    assert get_clay_values(campaign) == CORRECTION

    curator.delete(f"{curator.root}/lab-batches/{body['batch']['id']}")
    assert get_clay_values(campaign) == ORIGINAL

    curator.post(f"{curator.root}/lab-batches/{body['batch']['id']}/reinstate")
    assert get_clay_values(campaign) == ORIGINAL | CORRECTION


def test_recorded_sheet_supersedes_when_resent_with_replaces(campaign):
    record_sheet(campaign, ORIGINAL)
    record_sheet(campaign, CORRECTION)

    record_sheet(campaign, CORRECTION, replaces="results")

    assert get_clay_values(campaign) == CORRECTION
    assert campaign.lab_batches.count() == 2


def test_withdrawing_superseded_batch_reinstates_nothing(campaign):
    record_sheet(campaign, ORIGINAL)
    middle_batch = record_sheet(campaign, CORRECTION, replaces="results")
    record_sheet(campaign, UNRELATED, replaces="results")

    lab.withdraw_batch(middle_batch)

    assert get_clay_values(campaign) == UNRELATED


def test_command_requires_id_for_ambiguous_name(campaign, tmp_path):
    batch = record_sheet(campaign, ORIGINAL)
    record_sheet(campaign, UNRELATED)
    path = tmp_path / "corrected.csv"
    path.write_bytes(build_sheet(CORRECTION))

    with pytest.raises(CommandError, match=f"Give an ID: {batch.pk} "):
        run_import_lab(path, "--replaces", "results")
    with pytest.raises(CommandError, match="No batch in force"):
        run_import_lab(path, "--replaces", "April")
    assert "get none here: 1 (B)" in run_import_lab(path, "--replaces", str(batch.pk))
    assert get_clay_values(campaign) == UNRELATED | CORRECTION

    run_import_lab("--reinstate", "results")
    run_import_lab("--withdraw", "corrected")
    assert get_clay_values(campaign) == ORIGINAL | UNRELATED


def test_admin_supersedes_and_reinstates(campaign, curator):
    batch = record_sheet(campaign, ORIGINAL)
    scan = curator.send(make_scan_csv(), kind="spectrum", sample="B")
    page = PreviewPage.upload(curator, "lab_sheet", build_sheet(CORRECTION), "new.csv")
    page.submit(replaces=batch.pk)
    assert "It supersedes the batch" in page.text

    page.confirm()
    predict_pending()
    assert curator.get_observation(scan)["label"] is None

    run_admin_action(curator, "reinstate_batches", batch)
    predict_pending()
    assert curator.get_observation(scan)["label"]["properties"]["clay"]["value"] == 20


@pytest.mark.parametrize(
    ("second_sheet", "second_name", "is_reinstated"),
    [(UNRELATED, "results", True), (CORRECTION, "results", False), (UNRELATED, "other", False)],
)
def test_migration_reinstates_only_accidental_supersessions(
    campaign, curator, second_sheet, second_name, is_reinstated
):
    batch = record_sheet(campaign, ORIGINAL)
    successor = record_sheet(campaign, second_sheet, second_name, replaces="results")
    LabBatch.objects.update(superseded_by=None)
    scan = curator.send(make_scan_csv(), kind="spectrum", sample="B")

    # The migration predates the renaming of `is_read`.
    observations = Observation.objects.alias(is_read=F("is_processed"))
    old_models = {"LabBatch": LabBatch, "Observation": SimpleNamespace(objects=observations)}
    old_apps = SimpleNamespace(get_model=lambda app_label, name: old_models[name])

    import_module("backend.labels.migrations.0007_reinstate_batches").reinstate_batches(old_apps, None)
    predict_pending()

    batch.refresh_from_db()
    assert bool(curator.get_observation(scan)["label"]) == is_reinstated
    assert batch.superseded_by == (None if is_reinstated else successor)
