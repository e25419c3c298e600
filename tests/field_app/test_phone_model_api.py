"""The routes from which the field app gets the leaf model and its advice."""

import gzip
import hashlib
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from backend.core import storage
from backend.kinds import KINDS
from backend.learning import phone_copies
from backend.learning.models import AdviceEvidence
from backend.observations.models import Observation
from backend.places import offline_advice
from ml.types.phone import PhoneCopy
from mobile_api.byte_ranges import create_range_response
from tests.support.phone_models import serve_leaf_model
from tests.support.places import add_lab_sample, add_leaf

HEAD = bytes(range(256))


@pytest.fixture
def small_copy(monkeypatch):
    """Skips the export of the graph, which tests/ml/leaf and the browser's test cover."""
    copy = PhoneCopy({"head": HEAD}, ["nitrogen", "potassium", "iron"], ["dark"], 3)
    monkeypatch.setitem(KINDS, "leaf", replace(KINDS["leaf"], phone_exporter=lambda model, encoder: copy))


@pytest.fixture
def version(campaign, leaf_model, small_copy):
    return serve_leaf_model(campaign, leaf_model, is_validated=True)


def get_offer(client):
    return client.get(f"{client.root}/phone-models/leaf").json()


def test_files_have_their_hashes_and_go_only_to_senders(version, owner, viewer, outsider):
    files = get_offer(owner)["model"]["files"]

    assert [file["name"] for file in files] == ["runtime.mjs", "runtime.wasm", "head"]
    for file in files:
        url = f"{owner.root}/phone-models/leaf/files/{file['sha256']}"
        content = owner.get(url).content
        assert hashlib.sha256(content).hexdigest() == file["sha256"]
        assert len(content) == file["size"]
        assert owner.get(url, headers={"Range": "bytes=10-19"}).content == content[10:20]
        assert viewer.get(url).status_code == 403
        assert outsider.get(url).status_code == 404
    assert gzip.decompress(content) == HEAD
    assert outsider.get(url.replace(owner.root, outsider.root)).status_code == 404


def test_no_model_is_offered_until_a_phone_can_run_one(campaign, owner, leaf_model, monkeypatch):
    assert get_offer(owner) == {"model": None, "is_preparing": False}

    monkeypatch.setitem(KINDS, "leaf", replace(KINDS["leaf"], phone_exporter=lambda model, encoder: None))
    version = serve_leaf_model(campaign, leaf_model)
    assert get_offer(owner) == {"model": None, "is_preparing": False}

    storage.delete_directory(version.get_storage_path(phone_copies.DIRECTORY_NAME))
    assert get_offer(owner) == {"model": None, "is_preparing": True}


def test_advice_equals_that_of_the_servers_prediction(campaign, version, owner, teammate, monkeypatch):
    place = campaign.places.create(code="AMPLE", created_by=owner.user)
    add_lab_sample(place, {"Exchangeable K (cmol/kg)": 1.2}, recorded_by=owner.user)
    AdviceEvidence.objects.update(failing_classes=["iron"])

    advice = get_offer(owner)["model"]["advice"]

    assert "Apply potash" in advice["default"]["confident"]["potassium"]["advice"]
    assert "enough potassium" in advice["places"]["AMPLE"]["confident"]["potassium"]["advice_note"]
    assert advice["default"]["confident"]["iron"]["advice"] == ""
    for code, expected in advice["places"]["AMPLE"]["confident"].items():
        leaf = add_leaf(place, code, is_confirmed=False, sender=owner)
        top = [{"label": code, "probability": 0.999}]
        prediction = {"model": str(version), "top": top, "confidence": 0.999, "flags": []}
        Observation.objects.filter(pk=leaf.pk).update(label=None, prediction=prediction)
        assert expected.items() <= owner.get_observation(leaf).items()
    assert get_offer(teammate)["model"]["advice"]["places"] == {}
    monkeypatch.setattr(offline_advice, "MAX_PLACE_COUNT", 0)
    assert not get_offer(owner)["model"]["advice"]["has_all_places"]


def test_merged_classes_have_their_targets_code(campaign, version, owner):
    campaign.terms.filter(code="iron").update(merged_into=campaign.terms.get(code="nitrogen"))

    assert get_offer(owner)["model"]["classes"] == ["nitrogen", "potassium", "nitrogen"]


def request_range(header):
    return create_range_response(header, len(HEAD), lambda offsets: HEAD[offsets.start : offsets.stop], "text/plain")


@given(st.integers(0, 255), st.integers(0, 300))
def test_range_selects_its_bytes(first, extra_count):
    response = request_range(f"bytes={first}-{first + extra_count}")

    assert response.status_code == 206
    assert response.content == HEAD[first : first + extra_count + 1]
    assert response["Content-Range"] == f"bytes {first}-{response.content[-1]}/256"


@pytest.mark.parametrize(
    ("header", "status", "content"),
    [
        ("bytes=250-", 206, HEAD[250:]),
        ("bytes=-3", 206, HEAD[-3:]),
        ("bytes=256-", 416, b""),
        ("bytes=-0", 416, b""),
        *((header, 200, HEAD) for header in ("", "bytes=-", "bytes=9-3", "bytes=0-1,4-5", "items=0-1")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_open_and_invalid_ranges(header, status, content):
    response = request_range(header)

    assert response.status_code == status
    assert response.content == content
