"""Submitting an observation: resends, conflicts, limits and validation."""

import io
import struct
import zlib
from itertools import permutations
from uuid import uuid4

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import connection
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from rest_framework.exceptions import ValidationError

from backend import celery
from backend.core import messaging, storage
from backend.kinds.base import MAX_FILE_BYTES
from backend.observations.models import Observation
from ml.leaf.synthetic import generate_leaf_photo
from mobile_api.serializers.fields import AttributesField
from ops.launcher.ports import find_free_port
from tests.support.photos import encode_image, get_real_data_path, make_leaf_jpeg


def test_submission_stores_row_and_original(owner):
    response = owner.submit(
        make_leaf_jpeg(), place="P-1", sample="S-1", attributes={"variety": "IR64", "extra": [1, 2]}
    )

    assert response.status_code == 201
    assert response.data["status"] == "queued"
    body = owner.get(response["Location"]).json()
    assert body["place"] == "P-1"
    assert body["sample"] == "S-1"
    assert body["attributes"] == {"variety": "IR64", "extra": [1, 2]}
    assert storage.read_bytes(Observation.objects.get().files.get().path) == make_leaf_jpeg()


def test_resend_is_idempotent(owner):
    fields = {"id": uuid4(), "latitude": 1.5, "longitude": 2}
    owner.submit(make_leaf_jpeg("iron"), make_leaf_jpeg("zinc"), **fields)

    response = owner.submit(make_leaf_jpeg("zinc"), make_leaf_jpeg("iron"), names=["renamed", "too"], **fields)

    assert response.status_code == 200
    assert Observation.objects.get().files.count() == 2


def test_resend_is_accepted_after_question_changes(owner, campaign):
    fields = {"id": uuid4(), "attributes": {"variety": "IR64"}}
    owner.submit(**fields)
    campaign.questions.update(type="number")

    assert owner.submit(**fields).status_code == 200


def test_same_id_with_different_content_or_sender_conflicts(owner, teammate, outsider):
    taken_id = uuid4()
    before = owner.submit(id=taken_id).json()

    for response in (
        owner.submit(make_leaf_jpeg("zinc"), id=taken_id),
        owner.submit(make_leaf_jpeg(), make_leaf_jpeg("zinc"), id=taken_id),
        owner.submit(id=taken_id, latitude=1, longitude=1),
        owner.submit(id=taken_id, attributes={"variety": "IR64"}),
        teammate.submit(id=taken_id),
        outsider.submit(id=taken_id),
    ):
        assert response.status_code == 409
        assert list(response.data) == ["id"]
    observation = Observation.objects.get()
    assert owner.get_observation(observation) == before
    directory = observation.files.get().path.rpartition("/")[0]
    _, stored_names = default_storage.listdir(directory)
    assert len(stored_names) == 1


@pytest.mark.parametrize("order", list(permutations("abc")))
def test_announced_files_are_accepted_separately_in_any_order(owner, order):
    fields = {"id": uuid4(), "announced": ["a", "b", "c"]}
    responses = [owner.submit(make_leaf_jpeg(seed=ord(name)), names=[name], **fields) for name in order]

    assert [response.status_code for response in responses] == [201, 200, 200]
    assert [response.data["status"] for response in responses] == ["incomplete", "incomplete", "queued"]
    assert responses[1].data["missing_files"] == [order[2]]
    assert [file["name"] for file in responses[2].data["files"]] == ["a", "b", "c"]


def test_announced_files_cannot_be_replaced_or_extended(owner):
    fields = {"id": uuid4(), "announced": ["a", "b"]}
    assert owner.send(make_leaf_jpeg(), names=["a"], **fields).status == "incomplete"

    assert owner.submit(make_leaf_jpeg("zinc"), names=["a"], **fields).status_code == 409
    assert owner.submit(make_leaf_jpeg("zinc"), names=["c"], **fields).status_code == 400


@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "WEBP"])
def test_format_is_detected_from_content_and_truncation_is_rejected(owner, file_format):
    photo = encode_image(generate_leaf_photo("iron", 0), file_format)

    observation = owner.send(photo, names=["photo.txt"])
    assert observation.status == "awaiting_expert"
    assert observation.files.get().media_type == Image.MIME[file_format]
    assert list(owner.submit(photo[: len(photo) * 6 // 10]).data) == ["file"]


def test_heic_with_jpg_extension_is_detected(owner):
    photo = (get_real_data_path("formats/phone-photos") / "IMG_5195.HEIC").read_bytes()

    observation = owner.send(photo, names=["photo.jpg"])
    assert observation.status == "awaiting_expert"
    assert observation.files.get().media_type == "image/heic"


def test_file_size_limit_is_exact(owner):
    assert owner.submit(make_leaf_jpeg().ljust(MAX_FILE_BYTES, b"\0")).status_code == 201

    response = owner.submit(make_leaf_jpeg().ljust(MAX_FILE_BYTES + 1, b"\0"))
    assert response.status_code == 413
    assert "50 MB" in response.data["file"][0]


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize(("width", "status"), [(20_000, 201), (20_001, 400), (2_000_000, 400)])
def test_pixel_limit_is_exact(owner, width, status):
    png = bytearray(encode_image(Image.new("RGB", (1, 1)), "PNG"))
    png[16:24] = struct.pack(">II", width, 10_000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))

    response = owner.submit(bytes(png))
    assert response.status_code == status
    if status != 201:
        assert "200 megapixels" in response.data["file"][0]


@pytest.mark.parametrize(
    ("fields", "invalid_field", "message"),
    [
        ({"id": "7"}, "id", "UUID"),
        ({"kind": "tree"}, "kind", "tree"),
        ({"file": []}, "file", "at least one"),
        ({"file": "text"}, "file", "not a file"),
        ({"file": ContentFile(b"", "empty.jpg")}, "file", "empty"),
        ({"file": ContentFile(b"<svg/>", "a.jpg")}, "file", "not a JPEG"),
        ({"file": [io.BytesIO(make_leaf_jpeg()) for _ in range(11)]}, "file", "at most 10"),
        ({"latitude": 15}, "longitude", "together"),
        ({"latitude": 121, "longitude": 15}, "latitude", "swapped"),
        ({"latitude": "nan", "longitude": 15}, "latitude", "number"),
        ({"latitude": [1, 2], "longitude": 15}, "latitude", "more than once"),
        ({"latitude": 1, "longitude": 181}, "longitude", "180"),
        ({"accuracy_m": -1}, "accuracy_m", "0 or more"),
        ({"observed_at": "yesterday"}, "observed_at", "ISO 8601"),
        ({"observed_at": "0001-01-01T00:00+14:00"}, "observed_at", "year"),
        ({"place": "x" * 65}, "place", "64"),
        ({"place": "a\0"}, "place", "Null"),
        ({"attributes": "[1]"}, "attributes", "object"),
        ({"attributes": '{"a": NaN}'}, "attributes", "JSON"),
        ({"attributes": '{"a": "\\ud800"}'}, "attributes", "JSON"),
        ({"attributes": {"a": "\0"}}, "attributes", "text"),
        ({"attributes": {"a": {"b": 1}}}, "attributes", "text"),
        ({"attributes": "[" * 15_000}, "attributes", "JSON"),
        ({"attributes": {"a": "x" * 16_000}}, "attributes", "16,000"),
    ],
)
def test_validation_error_names_field_and_reason(owner, fields, invalid_field, message):
    response = owner.submit(**fields)

    assert response.status_code == 400
    assert list(response.data) == [invalid_field]
    assert message in response.json()[invalid_field][0]
    assert not Observation.objects.exists()


@given(st.text('{}[]",:0123456789.eE-\\utrfalsnNI ', max_size=30))
def test_attributes_parse_to_object_or_are_rejected(text):
    try:
        attributes = AttributesField().run_validation(text)
    except ValidationError:
        return
    assert isinstance(attributes, dict)


def test_answers_are_validated_against_questions(owner, campaign):
    campaign.questions.create(key="age_days", text="Age", type="number")
    campaign.questions.create(key="water", text="Water", type="choice", choices=["Rainfed", "Irrigated"])

    assert owner.send(attributes={"age_days": "40", "water": "rainfed"}).attributes == {
        "age_days": 40,
        "water": "Rainfed",
    }
    assert owner.submit(attributes={"age_days": "old", "water": "wet"}).data == {
        "attributes": [
            '"Age" must be a number, got "old".',
            '"Water" must be one of: Rainfed, Irrigated. Got "wet".',
        ]
    }


def test_full_disk_stores_nothing_and_returns_503(owner, monkeypatch):
    def raise_no_space(descriptor):
        raise OSError(28, "No space left on device")

    resent_id = uuid4()
    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", raise_no_space)
        assert owner.submit(id=resent_id).status_code == 503
    assert default_storage.listdir(f"observations/{resent_id.hex[-2:]}/{resent_id}") == ([], [])
    assert owner.submit(id=resent_id).status_code == 201


def test_submission_succeeds_without_broker(owner, monkeypatch, caplog, django_capture_on_commit_callbacks):
    monkeypatch.setitem(celery.app.conf, "broker_write_url", f"redis://127.0.0.1:{find_free_port()}")
    monkeypatch.setattr(messaging, "_get_debouncer", messaging._get_debouncer.__wrapped__)  # a new connection

    with django_capture_on_commit_callbacks(execute=True):
        assert owner.submit().status_code == 201
    assert "Could not send task" in caplog.text


def test_submission_writes_its_row_once(owner):
    def count_writes():
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT n_tup_ins + n_tup_upd FROM pg_stat_xact_user_tables WHERE relid = %s::regclass", [table]
            )
            return cursor.fetchone()[0]

    table = Observation._meta.db_table
    initial_count = count_writes()
    owner.submit(make_leaf_jpeg(), place="P-1", sample="S-1", latitude=14.1, longitude=121.2)

    assert count_writes() - initial_count == 1
