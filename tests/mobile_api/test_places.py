"""Places with a client-made UUID."""

from uuid import uuid4

from django.core.files.uploadedfile import SimpleUploadedFile

from backend.curation.privacy.erasure import request_erasure
from tests.support.admin import run_jobs
from tests.support.photos import make_leaf_jpeg

CONSENT_TIME = "2026-07-31T06:00:00Z"


def post_place(client, place_id, farmer, code="Plot 1"):
    body = {"id": place_id, "code": code, "farmer": farmer, "consented_at": CONSENT_TIME}
    return client.post(f"{client.root}/places", body, format="json")


def test_new_id_with_taken_code_creates_suffixed_place(campaign, owner, teammate):
    place_ids = [uuid4() for _ in range(3)]
    post_place(owner, place_ids[0], "First")

    responses = [post_place(teammate, place_ids[1], "Second", "plot 1"), post_place(owner, place_ids[2], "Third")]

    assert [response.status_code for response in responses] == [201, 201]
    assert responses[0].json()["id"] == str(place_ids[1])
    assert dict(campaign.places.values_list("farmer", "code")) == {
        "First": "Plot 1",
        "Second": f"plot 1-{place_ids[1].hex[:4].upper()}",
        "Third": f"Plot 1-{place_ids[2].hex[:4].upper()}",
    }


def test_resent_place_keeps_its_code(campaign, owner):
    place_id = uuid4()
    campaign.places.create(code="Plot 1")
    first_response = post_place(owner, place_id, "First")

    second_response = post_place(owner, place_id, "First")

    assert second_response.status_code == 200
    assert second_response.data == first_response.data


def test_suffix_grows_until_unique_and_fits_the_code_length(owner):
    code = "x" * 64
    place_ids = [f"abcd{index}000-0000-4000-8000-000000000000" for index in range(3)]

    codes = [post_place(owner, place_id, "", code).data["code"] for place_id in place_ids]

    assert codes == [code, f"{code[:59]}-ABCD", f"{code[:55]}-ABCD2000"]


def test_place_id_overrides_unsuffixed_code(campaign, owner, teammate):
    place_id = uuid4()
    post_place(owner, uuid4(), "First")

    teammate.submit(place="Plot 1", place_id=place_id)  # before its place has arrived
    post_place(teammate, place_id, "Second")
    teammate.submit(place="Plot 1", place_id=place_id)
    teammate.post(f"{teammate.root}/samples", {"code": "B1", "place": "Plot 1", "place_id": place_id}, format="json")

    assert list(campaign.observations.values_list("place__farmer", flat=True)) == ["Second", "Second"]
    assert campaign.samples.get().place.farmer == "Second"


def test_amendment_with_only_a_code_replaces_place_id(campaign, owner):
    owner.submit(place="Plot 1", place_id=uuid4())
    url = owner.get_url(campaign.observations.get(), "/amendments")

    after_move = owner.post(url, {"latitude": 1, "longitude": 2}, format="json")
    after_new_code = owner.post(url, {"place": "Plot 2"}, format="json")

    assert after_move.data["place"] == "Plot 1"
    assert after_new_code.data["place"] == "Plot 2"


def test_place_id_of_another_member_grants_no_access(campaign, owner, teammate):
    place_id = uuid4()
    post_place(owner, place_id, "First")

    response = post_place(teammate, place_id, "Second")

    assert response.status_code == 403
    assert campaign.places.get().farmer == "First"


def test_invalid_place_id_is_rejected(owner):
    assert list(owner.submit(place_id=uuid4()).data) == ["place"]
    assert list(owner.submit(place="Plot 1", place_id="1-2").data) == ["place_id"]


def test_resend_does_not_restore_erased_place(campaign, owner, curator):
    place_id = uuid4()
    post_place(owner, place_id, "First")
    request_erasure(campaign.places.get(), curator.user)
    run_jobs()

    response = post_place(owner, place_id, "First")

    assert response.status_code == 410
    assert not campaign.places.exists()


def test_collect_warns_that_anothers_farmer_is_kept(campaign, owner, teammate):
    post_place(owner, uuid4(), "First")
    answers = "<file_1>1.jpg</file_1><place>Plot 1</place><consent>OK</consent><farmer>Second</farmer>"
    xml = f'<data id="rice-leaf">{answers}<meta><instanceID>uuid:{uuid4()}</instanceID></meta></data>'
    files = {
        "xml_submission_file": SimpleUploadedFile("submission.xml", xml.encode()),
        "1.jpg": SimpleUploadedFile("1.jpg", make_leaf_jpeg()),
    }

    response = teammate.post(f"/openrosa/{teammate.token}/submission", files)

    assert "its farmer was not recorded" in response.text
    assert campaign.places.get().farmer == "First"
