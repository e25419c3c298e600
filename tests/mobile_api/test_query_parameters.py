"""Unknown parameters and malformed cursors on the routes that read a query string."""

import random
from base64 import b64encode

import pytest

from tests.support.surveys import insert_observation

API_ROOT = "/api/v1/campaigns/rice"
PAGINATED_URLS = [f"{API_ROOT}/{path}" for path in ("observations", "places", "samples", "instruments", "lab-batches")]
FILTERED_URLS = [
    *(f"{API_ROOT}/{path}" for path in ("observations", "tiles/0/0/0.mvt", "summary", "export.csv")),
    "/ogc/collections/rice/items",
]
OGC_URLS = [
    f"/ogc/{path}" for path in ("", "api", "conformance", "collections", "collections/rice", "collections/rice/schema")
]
OTHER_URLS = [
    f"{API_ROOT}/{path}" for path in ("changes", "zone-layers", "soil-maps", "sampling-plans", "samples/worth-sending")
]


def test_unknown_parameter_is_rejected_on_every_listing(curator):
    for url in {*PAGINATED_URLS, *FILTERED_URLS, *OGC_URLS, *OTHER_URLS}:
        response = curator.get(url, {"colour": "red"})

        assert response.status_code == 400, url
        assert list(response.json()) == ["colour"], url


@pytest.mark.parametrize(
    "path",
    [
        "zone-layers?kind=leaf",
        "samples/worth-sending?lab_state=out",
        "summary?measure=clay",
        "summary?grid=1&layer=1",
        "export.csv?page_size=1",
        "observations?classes=zinc&classes=iron",
    ],
)
def test_parameter_that_would_be_ignored_is_rejected(curator, path):
    assert curator.get(f"{API_ROOT}/{path}").status_code == 400


def test_documented_parameters_are_accepted(campaign, curator):
    observation = insert_observation(campaign, 1, 2)
    filters = (
        "kind=leaf&status=answered&classes=zinc&confirmed=false&min_confidence=0.1&datetime=0001-01-01/9999-12-31"
        "&bbox=0,0,3,3&polygon=0,0,3,0,3,3&near=1,2&radius_m=9&nearest=1&zone=1&place=P&sample=S"
    )
    urls = [
        *(f"{url}?{filters}&token={curator.token}" for url in FILTERED_URLS),
        *(f"{url}?page_size=1&format=json" for url in PAGINATED_URLS),
        *(f"{url}?f=json&token={curator.token}&token={curator.token}" for url in OGC_URLS),
        "/ogc/?SERVICE=WFS&REQUEST=GetCapabilities&ACCEPTVERSIONS=2.0.0,1.1.0,1.0.0",
        "/ogc/collections/rice/items?f=json&limit=10&after=0",
        f"/ogc/collections/rice/items/{observation.uuid}?f=json",
        f"{API_ROOT}/changes?mine=true&cursor=0-0-0&page_size=1",
        f"{API_ROOT}/tiles/0/0/0.mvt?measure=clay",
        f"{API_ROOT}/summary?grid=0.5",
        f"{API_ROOT}/samples?lab_state=out",
        f"{API_ROOT}/samples/worth-sending?count=1",
        f"{API_ROOT}/soil-maps/at?latitude=1&longitude=2",
    ]
    campaign.time_zone = "Asia/Manila"
    campaign.save()

    for url in urls:
        assert curator.get(url).status_code == 200, url


def test_malformed_cursor_is_rejected(curator):
    for url in PAGINATED_URLS:
        for payload in (b"p=abc", b"p=", b"p=%00", b"p=1.5", b"o=x", b"p=" + b"9" * 5000):
            response = curator.get(url, {"cursor": b64encode(payload).decode()})

            assert response.status_code == 400, (url, payload)
            assert list(response.json()) == ["cursor"]


def test_random_cursors_cause_no_server_error(campaign, curator):
    insert_observation(campaign, 1, 2)
    generator = random.Random(0)
    values = ["", "0", "1", "-1", "999999", "9" * 18, "9" * 19, "a", "%ff", "%D9%A1"]

    for _ in range(60):
        payload = "&".join(f"{key}={generator.choice(values)}" for key in generator.sample("opr", 2))
        response = curator.get(PAGINATED_URLS[0], {"cursor": b64encode(payload.encode()).decode()})

        assert response.status_code in (200, 400), payload
