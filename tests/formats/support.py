import json
from pathlib import Path

import pytest
from django.conf import settings
from django.test import override_settings
from rest_framework.test import APIClient

FIXTURE_DIRECTORY = Path(__file__).with_name("290d3ee")
EXPECTED = json.loads((FIXTURE_DIRECTORY / "expected.json").read_text())
CAMPAIGN_URL = "/api/v1/campaigns/synthetic"


def override_storage(directory):
    default = settings.STORAGES["default"] | {"OPTIONS": {"location": directory}}
    return override_settings(STORAGES=settings.STORAGES | {"default": default})


def create_client(token):
    return APIClient(headers={"Host": "localhost", "Authorization": f"Bearer {token}"})


def get_json(client, url):
    response = client.get(url)
    assert response.status_code == 200, response.content
    return response.json()


def list_observations(client, campaign_url=CAMPAIGN_URL):
    return get_json(client, f"{campaign_url}/observations?page_size=500")["results"]


def assert_contains(actual, expected, path="$", *, tolerance=1e-9, ignored_keys=()):
    """Assert that JSON `actual` equals `expected`, except that its objects may have more keys.

    `tolerance` applies to numbers, both absolute and relative. `ignored_keys` applies at every depth.
    """
    options = {"tolerance": tolerance, "ignored_keys": ignored_keys}
    if isinstance(expected, dict):
        assert isinstance(actual, dict), f"{path}: expected an object, got {actual!r}"
        for key in sorted(expected.keys() - set(ignored_keys)):
            assert key in actual, f"{path}.{key} is missing"
            assert_contains(actual[key], expected[key], f"{path}.{key}", **options)
    elif isinstance(expected, list):
        assert isinstance(actual, list), f"{path}: expected an array, got {actual!r}"
        assert len(actual) == len(expected), f"{path}: expected {expected!r:.300}, got {actual!r:.300}"
        for index, (actual_item, expected_item) in enumerate(zip(actual, expected, strict=True)):
            assert_contains(actual_item, expected_item, f"{path}[{index}]", **options)
    elif isinstance(expected, float):
        assert actual == pytest.approx(expected, abs=tolerance, rel=tolerance), f"{path}: {actual!r} != {expected!r}"
    else:
        assert actual == expected, f"{path}: expected {expected!r}, got {actual!r}"
