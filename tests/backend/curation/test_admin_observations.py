"""The admin's list of observations, with its worklists, search and images."""

from django.urls import reverse

from backend.jobs.models import Job
from backend.jobs.registry import JobName
from tests.backend.curation.support import cast_expert_vote, list_in_admin
from tests.support import photos
from tests.support.admin import log_in_to_admin, run_jobs
from tests.support.surveys import insert_observation

JPEG_SIGNATURE = b"\xff\xd8"


def test_only_the_campaigns_curator_can_load_an_image(owner, curator, outsider):
    url = reverse("admin:observation_picture", args=[owner.send().pk, 1])

    assert log_in_to_admin(curator).get(url).status_code == 200
    assert log_in_to_admin(outsider).get(url).status_code == 404
    assert log_in_to_admin(owner).get(url).status_code == 302


def test_thumbnail_is_a_jpeg(owner, curator):
    response = log_in_to_admin(curator).get(reverse("admin:observation_thumbnail", args=[owner.send().pk]))

    assert response.content.startswith(JPEG_SIGNATURE)


def test_search_matches_place_code_and_id_prefix(campaign, curator):
    insert_observation(campaign, 1, 2, place=campaign.places.create(code="A"))
    expected = insert_observation(campaign, 1, 2, place=campaign.places.create(code="C"))

    assert list_in_admin(curator, q="c") == [expected]
    assert list_in_admin(curator, q=str(expected.uuid)[:11]) == [expected]


def test_worklists_select_contradicted_and_flagged_observations(campaign, curator):
    insert_observation(campaign, 1, 2)
    prediction = {"top": [{"label": "iron"}], "confidence": 0.9}
    contradicted = insert_observation(campaign, 1, 2, is_confirmed=True, prediction=prediction)
    flagged = insert_observation(campaign, 1, 2, flags=["outside_area"])

    assert list_in_admin(curator, work="contradicted") == [contradicted]
    assert list_in_admin(curator, work="doubtful") == [flagged]


def test_duplicate_search_fills_the_worklists(campaign, owner, curator):
    original = owner.send(photos.make_leaf_jpeg("zinc", 1), place="A")
    duplicate = owner.send(photos.make_leaf_jpeg("zinc", 1), place="B")
    owner.send(photos.make_leaf_jpeg("zinc", 2), place="C")
    cast_expert_vote(original, owner, "zinc")
    cast_expert_vote(duplicate, owner, "iron")

    log_in_to_admin(curator).post(reverse("admin:campaign_home", args=[campaign.pk]), {"find_duplicates": ""})
    run_jobs()

    assert list_in_admin(curator, work="twins") == [original, duplicate]
    assert list_in_admin(curator, work="unlike_twins") == [original, duplicate]


def test_home_page_counts_and_plots_observations(campaign, curator):
    for is_confirmed in (True, False, False):
        insert_observation(campaign, 1, 2, is_confirmed=is_confirmed)

    response = log_in_to_admin(curator).get(reverse("admin:campaign_home", args=[campaign.pk]))

    assert "3 observations" in response.text
    assert "Arrivals a day" in response.text


def test_home_page_lists_a_failed_job_until_it_is_retried(campaign, curator):
    failed_job = Job.objects.create(
        name=JobName.FIND_DUPLICATES,
        subject="duplicates",
        status="failed",
        message="<b>Full",
        arguments={"campaign_id": campaign.pk},
    )
    browser = log_in_to_admin(curator)
    home_url = reverse("admin:campaign_home", args=[campaign.pk])
    assert "&lt;b&gt;Full" in browser.get(home_url).text

    browser.post(home_url, {"retry": failed_job.pk})

    assert run_jobs() == ["0 observations have a near-duplicate."]
    assert "Failed jobs" not in browser.get(home_url).text
