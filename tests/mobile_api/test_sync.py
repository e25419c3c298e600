"""Batch submissions, the change feed and advice."""

from uuid import uuid4

import psycopg
import pytest

from backend.observations.state import update_derived_fields
from ml.spectra.synthetic import HANDHELD_NM, SyntheticSoil
from tests.support import photos


def build_batch_item(**fields):
    arrays = {"wavelengths_nm": HANDHELD_NM.tolist(), "reflectance": SyntheticSoil.from_seed(0).scan_dried().tolist()}
    return {"id": str(uuid4()), "kind": "spectrum", "scan": arrays} | fields


def post_batch(client, items):
    return client.post(f"{client.root}/observation-batches", {"observations": items}, format="json")


def read_feed(phone, cursor, on_page=lambda page_number: None):
    """Read to the end, one observation a page. Return each observation's `excluded` by id, and the last cursor."""
    exclusions = {}
    for page_number in range(1, 99):
        query = {"page_size": 1, "cursor": cursor} if cursor else {"page_size": 1}
        page = phone.get("/changes", params=query).json()
        exclusions |= {observation["id"]: observation["excluded"] for observation in page["results"]}
        cursor = page["cursor"]
        on_page(page_number)
        if not page["has_more"]:
            return exclusions, cursor
    raise AssertionError(f"The feed has more than {page_number} pages.")


def test_batch_items_succeed_or_fail_independently(owner):
    item = build_batch_item()
    without_arrays = build_batch_item(scan={})
    conflicting = item | {"sample": "other"}
    with_sample = build_batch_item(sample="B1")

    response = post_batch(owner, [item, without_arrays, item, conflicting, None, "text", with_sample])

    results = response.json()["results"]
    assert [result["status"] for result in results] == [201, 400, 200, 409, 400, 400, 201]
    assert results[-1]["observation"]["sample"] == "B1"
    assert list(results[1]["errors"]) == ["file"]


def test_oversized_batch_is_rejected(owner):
    assert post_batch(owner, [{}] * 201).status_code == 400


def test_viewer_cannot_submit_batch(viewer):
    assert post_batch(viewer, []).status_code == 403


def test_feed_lists_only_visible_observations(owner, teammate, viewer):
    included = owner.send(latitude=1.23, longitude=4.56)
    excluded = owner.send()
    owner.put(owner.get_url(excluded, "/exclusion"), {"reason": "A mistake"}, format="json")
    url = f"{owner.root}/changes"

    owner_feed = owner.get(url).json()
    teammate_feed = teammate.get(url).json()
    viewer_feed = viewer.get(url).json()

    assert [observation["id"] for observation in owner_feed["results"]] == [str(included.uuid), str(excluded.uuid)]
    assert teammate_feed["results"] == []
    assert teammate_feed["removed"] == []
    assert [observation["latitude"] for observation in viewer_feed["results"]] == [1.3]
    assert viewer_feed["removed"] == [str(excluded.uuid)]
    assert viewer.get(url, {"mine": "true"}).json()["results"] == []


def test_cursor_from_before_restore_restarts_feed(owner):
    owner.submit()
    owner.submit()

    feed = owner.get(f"{owner.root}/changes", {"cursor": f"0-{10**17}-0"}).json()

    assert len(feed["results"]) == 2


@pytest.mark.parametrize("commits_after_pages", [1, 99])
def test_feed_includes_change_that_commits_late(installation, commits_after_pages):
    slug = f"feed-{commits_after_pages}"
    installation.run("create_campaign", slug)
    phone = installation.add_contributor(slug)
    late_id = phone.submit(photos.make_leaf_jpeg()).json()["id"]
    _, cursor = read_feed(phone, "")

    with psycopg.connect(installation.settings["DATABASE_URL"]) as slow_connection:

        def commit_when_due(page_number):
            if page_number == commits_after_pages:
                slow_connection.commit()

        slow_connection.execute("UPDATE observations_observation SET excluded = 'Late' WHERE uuid = %s", [late_id])
        committed_ids = [phone.submit(photos.make_leaf_jpeg()).json()["id"] for _ in range(3)]
        first_read, cursor = read_feed(phone, cursor, commit_when_due)
    second_read, _ = read_feed(phone, cursor)

    assert set(committed_ids) <= set(first_read)
    assert (first_read | second_read)[late_id] == "Late"


@pytest.mark.parametrize(
    ("prediction", "label", "is_advised"),
    [
        ({"confidence": 0.99, "flags": []}, None, False),
        ({"confidence": 0.1, "flags": ["not_sure"]}, {"label": "zinc"}, True),
        ({"confidence": 0.9, "flags": []}, {"label": "disease_or_pest"}, False),
    ],
)
def test_advice_needs_a_label_without_blind_review(owner, prediction, label, is_advised):
    observation = owner.send()
    observation.prediction = prediction | {"top": [{"label": "zinc"}]}
    observation.label = label
    update_derived_fields(observation)

    assert ("zinc sulphate" in owner.get_observation(observation)["advice"]) == is_advised
