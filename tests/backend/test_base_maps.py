"""The operator's base map: its admin page, its tiles, and the map page's policy."""

import gzip

import pytest
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from backend.maps.base_maps import get_tile_source
from backend.maps.models import BaseMap
from ops.backups.writing import _iter_stored_paths
from tests.support.admin import log_in_to_admin
from tests.support.base_maps import make_pmtiles

PAGE_URL = "/admin/maps/zonelayer/base-map"
PROVIDER_URL = "https://tiles.example.org/{z}/{x}/{y}.png?key=1"


@pytest.fixture
def operator(campaign, admin_user):
    client = Client(headers={"Host": "localhost"})
    client.force_login(admin_user)
    return client


def test_saved_provider_overrides_the_setting_until_it_is_removed(operator, curator, settings):
    def get_policy():
        return operator.get("/map/")["Content-Security-Policy"]

    assert "http" not in get_policy()
    settings.BASE_MAP = "https://old.example.org/{z}/{x}/{y}.png"
    assert "which areas they look at" in operator.get(PAGE_URL).text
    assert log_in_to_admin(curator).post(PAGE_URL, {"url": PROVIDER_URL}).status_code == 403

    operator.post(PAGE_URL, {"url": PROVIDER_URL, "credit": "<b>Tiles"})
    assert "data: https://tiles.example.org; script-src 'self'" in get_policy()
    assert get_tile_source()["credit"] == "&lt;b&gt;Tiles"

    assert 'name="confirmed"' in operator.post(PAGE_URL, {"remove": ""}).text
    assert BaseMap.objects.exists()
    operator.post(PAGE_URL, {"confirmed": "1"})
    assert "data: https://old.example.org; script-src 'self'" in get_policy()


def test_invalid_base_maps_are_refused_with_the_cause(operator):
    for fields, expected_message in [
        ({"credit": "Tiles"}, "Give either"),
        ({"url": "https://tiles.example.org/{z}/{x}.png"}, "It lacks {y}"),
        ({"url": "https://{s}.example.org/{z}/{x}/{y}.png"}, "with no {s}"),
        ({"url": "https://a;b@example.org/{z}/{x}/{y}.png"}, "no user name"),
        ({"url": "https://example.org/{z}/{x}/{y}.pbf"}, "Expected raster tiles"),
        ({"file": SimpleUploadedFile("a.mbtiles", b"SQLite format 3")}, "not a readable PMTiles file"),
        ({"file": SimpleUploadedFile("a.pmtiles", make_pmtiles()[:-1])}, "is truncated"),
        ({"file": SimpleUploadedFile("a.pmtiles", make_pmtiles(layer_names=[]))}, "with named layers"),
    ]:
        assert expected_message in operator.post(PAGE_URL, fields).text
    assert not BaseMap.objects.exists()


def test_uploaded_file_is_served_to_members_backed_up_and_deleted(operator, viewer, django_capture_on_commit_callbacks):
    operator.post(PAGE_URL, {"file": SimpleUploadedFile("luzon.pmtiles", make_pmtiles(b"tile", ["roads"]))})
    source = get_tile_source()
    path = BaseMap.objects.get().path

    tile = viewer.get(source["url"].format(z=0, x=0, y=0))

    assert source["vector_layers"] == ["roads"]
    assert tile["Content-Encoding"] == "gzip"
    assert gzip.decompress(tile.content) == b"tile"
    assert viewer.get(source["url"].format(z=1, x=0, y=0)).status_code == 204
    assert viewer.get(source["url"].format(z=1, x=2, y=0)).status_code == 404
    assert Client(headers={"Host": "localhost"}).get(source["url"].format(z=0, x=0, y=0)).status_code == 401
    assert path in _iter_stored_paths()

    with django_capture_on_commit_callbacks(execute=True):
        operator.post(PAGE_URL, {"url": PROVIDER_URL})
    assert not default_storage.exists(path)
