"""Fields are allow-listed: one that `visibility.py` does not list reaches nobody, on any route."""

import json
from dataclasses import replace

import pytest
from rest_framework.serializers import ModelSerializer

from backend.maps import features, tiles
from backend.observations import visibility
from backend.observations.visibility import FILE_FIELDS, OBSERVATION_FIELDS, PLACE_FIELDS, Access
from mobile_api.serializers.observations import FileSerializer, ObservationSerializer
from mobile_api.serializers.places import PlaceSerializer
from tests.support.surveys import get_tile_coordinates, insert_observation, read_gis_features, read_streaming_body

SECRET = "unlisted-secret"


@pytest.fixture
def observation(campaign, owner):
    return insert_observation(campaign, 121.01, 15.41, sender=owner.user, fingerprint=SECRET)


def add_serializer_field(monkeypatch, serializer_class, name):
    """Declare a model field on a serializer, as a developer would who forgets the allow-list."""
    monkeypatch.setattr(serializer_class.Meta, "fields", [*serializer_class.Meta.fields, name])
    monkeypatch.setattr(serializer_class, "get_fields", ModelSerializer.get_fields)  # bypasses the field cache


def test_unlisted_observation_field_is_omitted_by_the_api(observation, owner, curator, viewer, monkeypatch):
    add_serializer_field(monkeypatch, ObservationSerializer, "fingerprint")

    for client in (owner, curator, viewer):
        assert "fingerprint" not in client.get_observation(observation)

    listed_fields = replace(OBSERVATION_FIELDS, public=OBSERVATION_FIELDS.public | {"fingerprint"})
    monkeypatch.setattr(visibility.redaction, "OBSERVATION_FIELDS", listed_fields)
    assert viewer.get_observation(observation)["fingerprint"] == SECRET


def test_unlisted_file_field_is_omitted_by_the_api(owner, monkeypatch):
    add_serializer_field(monkeypatch, FileSerializer, "path")

    (file,) = owner.submit().data["files"]

    assert "path" not in file


def test_unlisted_place_field_is_omitted_by_the_api(campaign, curator, monkeypatch):
    add_serializer_field(monkeypatch, PlaceSerializer, "created_by")
    campaign.places.create(code="P", created_by=curator.user)

    (place,) = curator.get(f"{curator.root}/places").json()["results"]

    assert "created_by" not in place


def test_unlisted_export_column_is_empty(observation, owner, curator, viewer, monkeypatch):
    monkeypatch.setitem(features.COMMON_COLUMNS, "campaign_id", "number")

    for client in (owner, curator, viewer):
        exported = json.loads(read_streaming_body(client.get(f"{client.root}/export.geojson")))
        for collection in (exported, client.get("/ogc/collections/rice/items").json()):
            (feature,) = collection["features"]
            assert feature["properties"]["campaign_id"] is None


@pytest.mark.parametrize("name", ["unlisted", "sample"])
def test_tile_has_only_public_attributes(observation, curator, monkeypatch, name):
    monkeypatch.setitem(tiles.POINT_ATTRIBUTES, name, f"'{SECRET}'::text")
    zoom, column, row = get_tile_coordinates(121.01, 15.41, 16)

    content = curator.get(f"{curator.root}/tiles/{zoom}/{column}/{row}.mvt").content

    assert [point["id"] for point in read_gis_features(content)] == [str(observation.uuid)]
    assert SECRET.encode() not in content


@pytest.mark.parametrize(
    ("allow_list", "names"),
    [
        (OBSERVATION_FIELDS, ObservationSerializer.Meta.fields),
        (OBSERVATION_FIELDS, features.COMMON_COLUMNS),
        (OBSERVATION_FIELDS, tiles.POINT_ATTRIBUTES),
        (FILE_FIELDS, FileSerializer.Meta.fields),
        (PLACE_FIELDS, PlaceSerializer.Meta.fields),
    ],
)
def test_every_published_field_is_listed(allow_list, names):
    assert [name for name in names if not allow_list.allows(name, ~Access.PUBLIC)] == []


@pytest.mark.parametrize(
    ("access", "expected_values"),
    [
        (Access.PUBLIC, ["leaf", None, "", None]),
        (Access.POSITION, ["leaf", 4, "", None]),
        (Access.DETAILS, ["leaf", None, "NS-1", None]),
        (Access.POSITION | Access.DETAILS | Access.PLACE_CODE, ["leaf", 4, "NS-1", "P"]),
    ],
)
def test_restricted_field_keeps_its_key_and_gets_a_placeholder(access, expected_values):
    record = {"kind": "leaf", "accuracy_m": 4, "instrument": "NS-1", "place": "P"}

    assert OBSERVATION_FIELDS.redact(record, access) == dict(zip(record, expected_values, strict=True))
