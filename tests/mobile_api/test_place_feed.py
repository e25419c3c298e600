"""The changes to places, and the compressed and conditional responses that an app starts with."""

import gzip
import json

import pytest

from backend.curation.privacy.erasure import request_erasure
from backend.observations import place_feed
from backend.observations.change_feed import invalidate_cursors
from tests.support.admin import run_jobs


def read_feed(client, cursor=""):
    """Read to the end. Return the last page, with the results of all pages."""
    results = []
    while True:
        page = client.get(f"{client.root}/place-changes", {"cursor": cursor} if cursor else {}).json()
        results += page["results"]
        cursor = page["cursor"]
        if not page["has_more"]:
            return page | {"results": results}


def get_codes(page):
    return [code for _, code, *_ in page["results"]]


@pytest.fixture
def places(campaign, owner, teammate):
    """The owner's A, B and C and the teammate's D, as if an earlier transaction had committed them."""
    for client, code in [(owner, "A"), (owner, "B"), (owner, "C"), (teammate, "D")]:
        details = {"farmer": "Synthetic Farmer", "consented_at": "2026-01-01T00:00Z"}
        client.post(f"{client.root}/places", {"code": code, "latitude": 1 / 3, "longitude": 2} | details, format="json")
    campaign.places.update(change_xid=1)
    return {place.code: place for place in campaign.places.all()}


def test_pages_list_only_visible_places_without_farmers(places, owner, curator, monkeypatch):
    monkeypatch.setattr(place_feed, "PAGE_SIZE", 2)

    page = read_feed(owner)

    assert page["results"] == [[places[code].pk, code, None, 0.333333, 2] for code in "ABC"]
    assert page["count"] == 3
    assert get_codes(read_feed(curator)) == list("ABCD")


def test_cursor_gives_only_changed_places(places, owner):
    cursor = read_feed(owner)["cursor"]
    unchanged = read_feed(owner, cursor)

    owner.post(f"{owner.root}/places", {"code": "b", "latitude": 5, "longitude": 6}, format="json")

    assert unchanged["results"] == []
    assert read_feed(owner, cursor)["results"] == [[places["B"].pk, "B", None, 5, 6]]


def test_erased_place_lowers_count_and_leaves_keys(places, owner):
    cursor = read_feed(owner)["cursor"]

    request_erasure(places["B"], None)
    run_jobs()

    assert read_feed(owner, cursor)["count"] == 2
    assert owner.get(f"{owner.root}/place-keys").json()["ranges"] == [[places[code].pk] * 2 for code in "AC"]


def test_feed_restarts_when_access_changes(places, owner):
    cursor = read_feed(owner)["cursor"]
    owner.member.sees_positions = True
    owner.member.save()

    page = read_feed(owner, cursor)

    assert page["is_reset"]
    assert get_codes(page) == list("ABCD")


def test_feed_restarts_after_restore(places, owner):
    cursor = read_feed(owner)["cursor"]

    invalidate_cursors()

    assert read_feed(owner, cursor)["is_reset"]


@pytest.mark.parametrize("path", ["/places", "/place-changes", "/places/A/report"])
def test_list_is_compressed(campaign, places, curator, path):
    for index in range(50):  # Django leaves a short body as it is
        campaign.places.create(code=f"Plot {index}")

    response = curator.get(curator.root + path, headers={"Accept-Encoding": "gzip"})

    assert len(gzip.decompress(response.content)) > len(response.content)


@pytest.mark.parametrize("path", ["", "/sampling-plans", "/soil-maps", "/reference-photos", "/phone-models/leaf"])
def test_unchanged_response_has_no_body(owner, path):
    etag = owner.get(owner.root + path, headers={"Accept-Encoding": "gzip"})["ETag"]

    response = owner.get(owner.root + path, headers={"If-None-Match": etag})

    assert response.status_code == 304


def test_changed_campaign_is_sent_again(campaign, owner):
    etag = owner.get(owner.root)["ETag"]
    campaign.name = "Renamed"
    campaign.save()

    response = owner.get(owner.root, headers={"If-None-Match": etag})

    assert json.loads(response.content)["name"] == "Renamed"
