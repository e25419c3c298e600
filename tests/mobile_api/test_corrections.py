"""What an app needs to correct mistakes, and to tell its user why something was refused."""

import io
from uuid import uuid4

import pytest
from PIL import Image

from backend.campaigns import services
from backend.curation.privacy.erasure import request_erasure
from backend.observations.files import THUMBNAIL_PX
from tests.support.admin import run_jobs
from tests.support.samples import record_clay
from tests.support.spectra import make_scan_csv


def amend(client, observation, **changes):
    return client.post(client.get_url(observation, "/amendments"), changes, format="json").json()


def post_sample(client, code, **fields):
    return client.post(f"{client.root}/samples", {"code": code} | fields, format="json")


def delete_sample(client, code):
    return client.delete(f"{client.root}/samples?code={code}")


def test_resent_amendment_does_not_undo_later_one(owner, curator):
    observation = owner.send()
    changes = {"id": str(uuid4()), "place": "First", "attributes": {"variety": "IR64"}}
    amend(owner, observation, **changes)
    amended = amend(curator, observation, place="Second", attributes={"variety": "IR8"})

    assert amend(owner, observation, **changes) == amended


def test_amended_answer_enters_change_feed(campaign, owner):
    observation = owner.send()
    campaign.observations.update(change_xid=1)
    cursor = owner.get(f"{owner.root}/changes").json()["cursor"]

    amend(owner, observation, attributes={"variety": "IR64"})

    (changed,) = owner.get(f"{owner.root}/changes", {"cursor": cursor}).json()["results"]
    assert changed["attributes"] == {"variety": "IR64"}


def test_sender_is_told_who_excluded_and_why(owner, curator):
    observation = owner.send()
    url = owner.get_url(observation, "/exclusion")
    included = owner.get_observation(observation)

    withdrawn = owner.put(url, {"reason": "A mistake"}, format="json").json()
    curator.put(url, {"reason": "This is maize"}, format="json")
    excluded = owner.get_observation(observation)

    assert included["excluded_by"] is None
    assert withdrawn["excluded_by"] == "sender"
    assert excluded["excluded_by"] == "curator"
    assert excluded["excluded"] == "This is maize"
    assert owner.submit(is_practice=True).json()["excluded_by"] == "practice"


def test_thumbnail_is_small(owner):
    response = owner.get(owner.get_url(owner.send(), "/files/1/thumbnail"))

    assert max(Image.open(io.BytesIO(response.content)).size) <= THUMBNAIL_PX


def test_erased_token_differs_from_revoked_token(owner, teammate):
    request_erasure(owner.member, owner.user)
    run_jobs()
    services.revoke_credentials(teammate.member)

    erased = owner.get(f"{owner.root}/changes")
    revoked = teammate.get(f"{owner.root}/changes")

    assert erased.status_code == revoked.status_code == 401
    assert erased.json()["error_code"] == "erased"
    assert "error_code" not in revoked.json()


def test_quota_has_error_code(campaign, owner):
    campaign.daily_observations = 0
    campaign.save()

    assert owner.submit().json()["error_code"] == "quota"


@pytest.mark.parametrize("fields", [{}, {"top_cm": 0, "bottom_cm": 10, "place": "P", "sent_at": "2026-01-01T00:00Z"}])
@pytest.mark.parametrize("is_imported", [False, True])
def test_bag_code_in_use_is_refused_without_its_details(campaign, owner, teammate, fields, is_imported):
    recorder = None if is_imported else owner.user
    campaign.samples.create(code="B1", position="POINT(121 15)", top_cm=20, bottom_cm=30, recorded_by=recorder)
    record_clay(campaign, {"B1": 30})
    stored = campaign.samples.values().get()

    response = post_sample(teammate, "b1", **fields)

    assert response.status_code == 403
    assert "Someone else recorded a bag" in response.text
    assert "top_cm" not in response.text
    assert not campaign.places.exists()
    assert campaign.samples.values().get(code="B1") == stored


def test_practice_records_no_bag(campaign, owner):
    owner.member.is_practising = True
    owner.member.save()

    assert post_sample(owner, "B1").status_code == 200
    assert not campaign.samples.exists()


def test_only_recorder_deletes_bag(campaign, owner, teammate):
    post_sample(owner, "B1", top_cm=0, bottom_cm=10)

    assert delete_sample(teammate, "B1").status_code == 204
    assert campaign.samples.exists()
    assert delete_sample(owner, "b1").status_code == 204
    assert not campaign.samples.exists()


def test_bag_with_scan_or_results_is_kept(campaign, owner):
    post_sample(owner, "Scanned")
    post_sample(owner, "Analysed")
    owner.submit(make_scan_csv(), kind="spectrum", sample="Scanned")
    record_clay(campaign, {"Analysed": 30})

    assert [delete_sample(owner, code).status_code for code in ("Scanned", "Analysed")] == [400, 400]
    assert campaign.samples.count() == 2
