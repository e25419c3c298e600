"""Lab batches, and the selection of samples for the lab."""

import pytest
from django.core.files.base import ContentFile

from backend.labels.models import LabBatch, LabResult
from backend.learning.inference import predict_pending
from backend.learning.scheduling import is_training_due
from ml.spectra.synthetic import HANDHELD_NM, SyntheticSoil
from tests.support.admin import run_jobs
from tests.support.spectra import make_scan_csv


@pytest.fixture
def send_sheet(curator, django_capture_on_commit_callbacks):
    def post_sheet(text, name="March.csv", **fields):
        with django_capture_on_commit_callbacks(execute=True):
            return curator.post(f"{curator.root}/lab-batches", {"file": ContentFile(text.encode(), name)} | fields)

    return post_sheet


def send_spectrum(client, sample, reflectance=None):
    return client.send(make_scan_csv(reflectance), kind="spectrum", sample=sample)


def get_lab_values(client, observation):
    label = client.get_observation(observation)["label"] or {}
    return {code: result["value"] for code, result in label.get("properties", {}).items()}


def test_results_label_earlier_and_later_spectra(campaign, owner, curator, send_sheet):
    earlier_spectrum = send_spectrum(owner, "Straße 1")
    assert not is_training_due(campaign, "spectrum")

    response = send_sheet("Sample,SOC (g/kg),CaCO3 %,method\nstraße 1,12,<0.1,ISO\nB2,20,,\nB2,30,,")

    assert response.status_code == 201
    assert response.data["matched"] == 1
    assert response.data["unmatched"] == ["B2"]
    assert owner.get_observation(earlier_spectrum)["label"]["properties"] == {
        "soc": {"value": 1.2, "unit": "%", "qualifier": "", "method": "ISO", "batch": "March"},
        "caco3": {"value": 0.1, "unit": "%", "qualifier": "<", "method": "ISO", "batch": "March"},
    }
    assert get_lab_values(curator, send_spectrum(curator, "b2")) == {"soc": 2.5}
    assert is_training_due(campaign, "spectrum")


def test_preview_stores_nothing(campaign, send_sheet):
    response = send_sheet("sample,Olsen P mg/kg\nA,12", preview=True)

    assert response.status_code == 200
    assert response.data["batch"] is None
    assert response.data["new_properties"] == ["Olsen P"]
    assert not LabBatch.objects.exists()
    assert "olsen_p" not in campaign.get_properties()


def test_large_sheet_is_previewed_and_recorded_by_a_job(campaign, curator, send_sheet, monkeypatch):
    monkeypatch.setattr("backend.curation.imports.uploads.MAX_INLINE_BYTES", 10)
    responses = [send_sheet("sample,clay %\nA,12", preview=is_preview) for is_preview in (True, False)]
    assert [response.status_code for response in responses] == [202, 202]
    assert not LabBatch.objects.exists()

    run_jobs()

    preview, result = (curator.get(f"{curator.root}/lab-batches/jobs/{item.data['job']}").data for item in responses)
    assert preview["message"].startswith("1 results")
    assert 'Recorded as the batch "March"' in result["message"]
    assert campaign.lab_batches.get().author == curator.user


def test_json_results_are_recorded_idempotently(curator):
    results = [
        {"sample": "A", "property": "pH", "value": 5.5, "method": "CaCl2"},
        {"sample": "A", "property": "clay", "value": "31", "unit": "%"},
    ]

    responses = [
        curator.post(f"{curator.root}/lab-batches", {"name": "API", "results": results}, format="json")
        for _ in range(2)
    ]

    assert [response.status_code for response in responses] == [201, 200]
    assert get_lab_values(curator, send_spectrum(curator, "A")) == {"ph_cacl2": 5.5, "clay": 31}
    batch_id = responses[1].data["batch"]["id"]
    assert len(curator.get(f"{curator.root}/lab-batches/{batch_id}").data["results"]) == 2


def test_withdrawal_restores_values_of_previous_batch(owner, curator, send_sheet):
    spectrum = send_spectrum(owner, "A")
    send_sheet("sample,clay %\nA,10")
    batch = send_sheet("sample,clay %,soc %\nA,99,2", "April.csv").data["batch"]
    assert get_lab_values(owner, spectrum) == {"clay": 99, "soc": 2}

    curator.delete(f"{curator.root}/lab-batches/{batch['id']}")
    predict_pending()  # as if the web process had died right after the commit

    assert get_lab_values(owner, spectrum) == {"clay": 10}
    assert LabResult.objects.count() == 3


def test_results_follow_amended_code_and_do_not_override_rejection(owner, curator, send_sheet):
    send_sheet("sample,clay %\nA,10\nB,20")
    spectrum = send_spectrum(owner, "A")
    white_reference = send_spectrum(curator, "A", 1 + HANDHELD_NM / 1e6)

    curator.post(owner.get_url(spectrum, "/amendments"), {"sample": "B"}, format="json")
    predict_pending()

    assert get_lab_values(curator, spectrum) == {"clay": 20}
    assert white_reference.status == "rejected"


def test_invalid_line_rejects_whole_sheet(send_sheet):
    response = send_sheet("sample,clay %\nA,10\nB,200")

    assert response.status_code == 400
    assert LabResult.objects.count() == 0
    assert "Line 3" in response.data["detail"]


def test_lab_routes_require_expert_or_curator(owner, viewer, outsider, send_sheet):
    batch_id = send_sheet("sample,clay %\nA,10").data["batch"]["id"]

    for client in (owner, viewer):
        assert client.get(f"{owner.root}/lab-batches").status_code == 403
        assert client.post(f"{owner.root}/lab-batches", {}).status_code == 403
        assert client.delete(f"{owner.root}/lab-batches/{batch_id}").status_code == 403
        assert client.get(f"{owner.root}/samples/worth-sending").status_code == 403
        assert client.post(f"{owner.root}/instruments", {"code": "N"}, format="json").status_code == 403
    assert outsider.delete(f"{outsider.root}/lab-batches/{batch_id}").status_code == 404


def test_selection_prefers_samples_unlike_those_sent_to_lab(owner, curator, send_sheet):
    assert curator.get(f"{curator.root}/samples/worth-sending").json() == []
    for code, seed, replicate in [
        ("done", 1, 0),
        ("like done", 1, 1),
        ("out", 2, 0),
        ("like out", 2, 1),
        ("new", 3, 0),
    ]:
        send_spectrum(owner, code, SyntheticSoil.from_seed(seed).scan_dried(replicate=replicate))
    for code in ("done", "out"):
        owner.post(f"{owner.root}/samples", {"code": code, "sent_at": "2026-08-01T00:00Z"}, format="json")
    send_sheet("sample,clay %\ndone,10")

    selected = curator.get(f"{curator.root}/samples/worth-sending").json()
    at_lab = curator.get(f"{curator.root}/samples", {"lab_state": "out"}).json()["results"]

    assert selected[0]["code"] == "new"
    assert len(selected) == 3
    assert [sample["code"] for sample in at_lab] == ["out"]
