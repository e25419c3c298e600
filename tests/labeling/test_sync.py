"""Synchronisation with a real Label Studio."""

import io
import json
from datetime import timedelta
from urllib.parse import urlsplit

import httpx
import pytest
from django.test import Client
from django.utils import timezone
from PIL import Image

from backend.campaigns.services import add_member
from backend.curation import bulk, vocabularies
from backend.curation.privacy.erasure import request_erasure, run_erasure_job
from backend.learning.inference import predict_pending
from backend.observations.services import set_exclusion
from labeling import views
from labeling.label_studio import client as label_studio_client
from labeling.label_studio import polling, publishing
from labeling.label_studio.client import LabelStudioClient
from labeling.label_studio.signed_urls import build_image_url, build_webhook_url
from labeling.models import OwnServer, ReviewProject
from ops.launcher.plan import ADMINISTRATOR
from ops.launcher.ports import find_free_port
from tests.support.photos import make_jpeg_with_exif, make_leaf_jpeg
from tests.support.review import ReviewClient, build_choice_result, get_label, get_task_id


@pytest.fixture
def observation(review, owner):
    """A submitted leaf with an open task."""
    observation = owner.send()
    review.sync_and_check()
    return observation


def test_task_contains_answers_but_no_position_or_name(review, owner, campaign):
    campaign.questions.create(key="farmer", text="Farmer", shown_to_experts=False)
    answers = {"variety": "IR64", "farmer": "secret", "undeclared": "secret"}
    observation = owner.send(names=["secret.jpg"], latitude=15.4321, longitude=121, place="secret", attributes=answers)

    (task,) = review.sync_and_list_tasks()

    assert task.data["answers"] == "Variety: IR64"
    for private_value in ("secret", "15.43", "owner", str(observation.uuid)):
        assert private_value not in json.dumps(task.data)


def test_task_list_hides_json_columns(review, owner):
    owner.send()

    review.sync_and_check()
    ReviewProject.objects.update(config_digest="")  # the next run finds the tab, and updates it

    (task,) = review.sync_and_list_tasks()

    project_id = review.project.remote_id
    (view,) = review.client.views.list(project=project_id)
    hidden_columns = view.data["hiddenColumns"]["explore"]
    assert {key for key in task.data if f"tasks:data.{key}" not in hidden_columns} == {"answers", "pictures"}


def test_image_url_is_valid_while_its_task_exists(review, owner, client, monkeypatch):
    observation = owner.send(make_jpeg_with_exif(position=(1, 2)), names=["50% leaf #1.jpg"])
    (task,) = review.sync_and_list_tasks()
    image_path = urlsplit(task.data["pictures"][0]).path

    with monkeypatch.context() as patch:
        next_year = (timezone.now() + timedelta(days=365)).timestamp()
        patch.setattr("time.time", lambda: next_year)
        response = client.get(image_path)
    assert response["Access-Control-Allow-Origin"] == "*"
    assert [marker for marker, _ in Image.open(io.BytesIO(response.content)).applist] == ["APP0"]  # no EXIF
    assert client.get(image_path.replace("-1:", "-2:")).status_code == 404

    set_exclusion(observation, owner.user, "practice")
    assert review.sync_and_list_tasks() == []
    assert client.get(image_path).status_code == 404


@pytest.mark.parametrize("is_skipped", [False, True])
def test_exclusion_revokes_image_url_and_deletes_annotated_task(review, owner, observation, is_skipped):
    review.annotate(observation, "iron", was_cancelled=is_skipped)
    expected_label = review.sync_and_get_label(observation)
    image_path = urlsplit(build_image_url(observation.review_tasks.get(), 1)).path
    client = Client(headers={"Host": "localhost"})
    assert client.get(image_path).status_code == 200

    set_exclusion(observation, owner.user, "Shows a face")

    assert client.get(image_path).status_code == 404
    assert review.sync_and_list_tasks() == []
    set_exclusion(observation, owner.user, "")
    assert review.sync_and_get_label(observation) == expected_label
    assert len(review.list_tasks()) == (1 if is_skipped else 0)


def test_edit_and_deletion_append_superseding_votes(review, observation, expert):
    annotation = review.annotate(observation, "iron", lead_time=2.5)
    assert review.sync_and_get_label(observation) == "iron"
    assert review.sync_and_get_label(observation) == "iron"  # a second poll must add no vote

    review.client.annotations.update(annotation.id, result=build_choice_result("zinc"))
    assert review.sync_and_get_label(observation) == "zinc"

    review.client.annotations.delete(annotation.id)
    assert review.sync_and_get_label(observation) is None
    votes = observation.votes.values_list("value__label", "voter")
    assert list(votes) == [(label, expert.user_id) for label in ("iron", "zinc", None)]
    assert observation.votes.first().seconds_spent == 2.5
    assert review.list_queued() == [observation]


def test_annotations_edited_between_polls_cast_one_vote_each(review, owner):
    observations = [owner.send() for _ in range(2)]
    review.sync_and_check()
    for observation in observations:
        annotation = review.annotate(observation, "iron")
        review.client.annotations.update(annotation.id, result=build_choice_result("zinc"))

    review.sync_and_check()
    ReviewProject.objects.update(full_poll_at=None)
    review.sync_and_check()

    for observation in observations:
        assert get_label(observation) == "zinc"
        assert observation.votes.count() == 1


def test_incremental_poll_reads_only_tasks_updated_after_cursor(review, owner, monkeypatch):
    monkeypatch.setattr(polling, "POLL_LOOKBACK", timedelta())
    before_cursor = owner.send()
    after_cursor = owner.send()
    review.sync_and_check()
    review.annotate(before_cursor, "iron")
    ReviewProject.objects.update(poll_cursor=timezone.now())
    review.annotate(after_cursor, "iron")

    review.sync_and_check()

    assert before_cursor.votes.count() == 0
    assert after_cursor.votes.count() == 1


def test_idle_sync_sends_three_read_requests(review, observation, monkeypatch):
    send_request = httpx.Client.send
    methods = []

    def record_request(client, request, **options):
        methods.append(request.method)
        return send_request(client, request, **options)

    monkeypatch.setattr(httpx.Client, "send", record_request)

    review.sync_and_check()

    assert methods == ["GET"] * 3  # the server's id, the project and the updated tasks


def test_empty_or_unknown_result_creates_new_task_and_no_label(review, owner):
    with_empty_result = owner.send()
    with_unknown_class = owner.send()
    review.sync_and_check()
    review.annotate(with_empty_result, None)
    review.annotate(with_unknown_class, "gold")

    tasks = review.sync_and_list_tasks()

    assert get_label(with_empty_result) is None
    assert get_label(with_unknown_class) is None
    assert [len(task.annotations) for task in tasks] == [1, 1, 0, 0]


def test_skip_frees_capacity_and_creates_no_label(review, owner, campaign):
    campaign.open_task_limit = 1
    observations = {owner.send(), owner.send()}
    (skipped,) = review.sync_and_list_queued()
    review.annotate(skipped, "iron", was_cancelled=True)

    assert review.sync_and_get_label(skipped) is None
    assert set(review.list_queued()) == observations - {skipped}


def test_annotation_counts_once_its_author_is_a_reviewer(review, owner, campaign, expert):
    add_member(campaign, "expert", "viewer")
    observation = owner.send()
    review.sync_and_check()
    review.annotate(observation, "iron")
    assert review.sync_and_get_label(observation) is None
    assert review.project.unknown_annotators == [ADMINISTRATOR]

    add_member(campaign, "expert", "expert")
    assert review.sync_and_get_label(observation) == "iron"
    assert review.project.unknown_annotators == []
    assert len(review.list_tasks()) == 1

    expert.delete()
    assert review.sync_and_get_label(observation) == "iron"


def test_open_tasks_are_limited_and_disputes_come_first(review, owner, campaign, model):
    campaign.open_task_limit = 2
    *_, disputed = (owner.send() for _ in range(4))
    owner.post(owner.get_url(disputed, "/feedback"), {"agrees": False}, format="json")

    assert review.sync_and_list_tasks()[0].id == get_task_id(disputed)
    assert len(review.list_queued()) == 2

    review.annotate(disputed, "iron")
    assert len(set(review.sync_and_list_queued()) - {disputed}) == 2


def test_open_task_shows_prediction_of_current_model(review, owner, labelled, train):
    observation = owner.send(make_leaf_jpeg("iron", 70))
    assert review.sync_and_list_tasks()[0].predictions == []

    for _ in range(2):
        version = train()
        review.sync_and_check()
        predict_pending()

    (task,) = review.sync_and_list_tasks()
    assert owner.get_observation(observation)["prediction"]["model"] == str(version)
    assert [prediction.result[0]["value"] for prediction in task.predictions] == [{"choices": ["iron"]}]
    assert task.data["options"][0]["value"] == "iron"


@pytest.mark.parametrize("deleted", ["tasks", "project"])
def test_remote_deletion_recreates_open_tasks_and_keeps_votes(review, owner, deleted):
    voted = owner.send()
    unvoted = owner.send()
    review.sync_and_check()
    review.annotate(voted, "iron")
    review.sync_and_check()

    if deleted == "project":
        review.client.projects.delete(review.project.remote_id)
    else:
        for observation in (voted, unvoted):
            review.client.tasks.delete(get_task_id(observation))

    assert review.sync_and_get_label(voted) == "iron"
    assert review.list_queued() == [unvoted]
    assert len(review.list_tasks()) == 1


def test_unrelated_project_with_stored_id_is_not_used(review, owner, campaign):
    unrelated_project_id = review.client.projects.create(title="Unrelated").id
    ReviewProject.objects.create(campaign=campaign, kind="leaf", remote_id=unrelated_project_id)
    owner.send()

    assert len(review.sync_and_list_tasks()) == 1
    assert review.project.remote_id != unrelated_project_id


def test_project_without_stored_id_is_found_by_key(review):
    review.sync_and_check()
    expected_id = review.project.remote_id
    ReviewProject.objects.update(remote_id=None)

    review.sync_and_check()

    assert review.project.remote_id == expected_id


@pytest.mark.parametrize("is_request_delivered", [True, False])
def test_interrupted_import_creates_no_duplicate_tasks(review, owner, monkeypatch, is_request_delivered):
    create_tasks = LabelStudioClient.create_tasks

    def raise_read_error(client, project_id, contents):
        if is_request_delivered:
            create_tasks(client, project_id, contents)
        raise httpx.ReadError("connection reset")

    observations = [owner.send() for _ in range(5)]
    monkeypatch.setattr(publishing, "IMPORT_BATCH_SIZE", 3)
    monkeypatch.setattr(label_studio_client, "PAGE_SIZE", 2)
    with monkeypatch.context() as patch:
        patch.setattr(LabelStudioClient, "create_tasks", raise_read_error)
        review.sync()
    assert "cannot be reached" in review.project.last_error

    assert len(review.sync_and_list_tasks()) == 5
    assert review.list_queued() == observations


def test_duplicate_task_is_deleted_and_foreign_task_is_kept(review, observation):
    task = review.fetch_task(observation)
    review.client.tasks.create(project=task.project, data=task.data)
    foreign_task = review.client.tasks.create(project=task.project, data=task.data | {"task": "another key"})

    assert [remaining.id for remaining in review.sync_and_list_tasks()] == [task.id, foreign_task.id]


def test_second_campaign_sends_no_tasks_until_it_has_a_server(review, outsider, settings):
    second_review = ReviewClient(outsider.member.campaign, review.client)
    outsider.send()
    second_review.sync_and_check()
    assert second_review.project.remote_id is None

    OwnServer.objects.create(
        campaign=second_review.campaign, url=settings.LABEL_STUDIO_URL, api_key=settings.LABEL_STUDIO_API_KEY
    )
    settings.LABEL_STUDIO_URL = f"http://127.0.0.1:{find_free_port()}"
    assert len(second_review.sync_and_list_tasks()) == 1


def test_end_of_sharing_withdraws_open_tasks(review, observation, campaign):
    assert len(review.list_tasks()) == 1

    campaign.shares_label_studio = False

    assert review.sync_and_list_tasks() == []


def test_invalid_token_is_reported(review, settings):
    settings.LABEL_STUDIO_API_KEY = "f" * 40

    review.sync()

    assert "access token" in review.project.last_error


def test_signed_webhook_triggers_poll_and_ignores_body(campaign, client, monkeypatch):
    sent_task_names = []
    monkeypatch.setattr(views, "send_task_on_commit", sent_task_names.append)
    path = urlsplit(build_webhook_url(ReviewProject.objects.create(campaign=campaign, kind="leaf"))).path

    assert client.post(path, "not JSON", "application/json").status_code == 204
    assert client.post(f"{path}x", "not JSON", "application/json").status_code == 404
    assert sent_task_names == ["labeling.synchronise"]


def test_review_request_creates_task_for_labelled_observation(review, observation, curator, campaign):
    review.annotate(observation, "iron")
    assert review.sync_and_get_label(observation) == "iron"
    assert review.list_queued() == []

    bulk.apply_change(bulk.BulkChange.SEND_TO_REVIEW, campaign.observations.all(), curator.user)
    assert review.sync_and_list_queued() == [observation]

    review.annotate(observation, "zinc")
    assert review.sync_and_get_label(observation) == "zinc"
    assert review.list_queued() == []


def test_annotation_of_merged_class_counts_for_target_class(review, observation, curator, campaign):
    review.annotate(observation, "iron")

    vocabularies.merge_class(campaign.terms.get(code="iron"), campaign.terms.get(code="zinc"), curator.user)

    assert review.sync_and_get_label(observation) == "zinc"


def test_erasure_deletes_remote_tasks(review, owner, curator, campaign):
    annotated = owner.send()
    owner.send()
    retained = curator.send()
    review.sync_and_check()
    review.annotate(annotated, "iron")

    job = request_erasure(campaign.members.get(user=owner.user), curator.user)
    run_erasure_job(job, **job.arguments)

    assert len(review.sync_and_list_tasks()) == 1
    assert review.list_queued() == [retained]
