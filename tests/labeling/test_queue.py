"""Task selection, the votes that a task needs, and the metrics from review."""

import io
from collections import Counter
from datetime import timedelta
from uuid import UUID

import pytest
from django.utils import timezone
from PIL import Image

from backend.campaigns.services import add_member
from backend.jobs.models import Job
from backend.labels import tasks as label_tasks
from backend.labels.models import Label, Vote
from backend.labels.votes import cast_vote, record_feedback, relabel_observation
from backend.learning import scheduling
from backend.learning.datasets import build_dataset
from backend.learning.drift import get_drift_warnings
from backend.learning.models import Prediction
from labeling import metrics, queue
from labeling.models import ReviewProject, ReviewTask
from ml.contract import ignore_progress
from ml.leaf.synthetic import generate_leaf_photo
from tests.conftest import TRAINING_CLASSES
from tests.support.admin import get_admin_url, log_in_to_admin, run_jobs
from tests.support.photos import encode_image, make_leaf_jpeg
from tests.support.review import get_label, get_task_id
from tests.support.voters import simulate_consensus_error_rates


@pytest.fixture
def project(campaign):
    return ReviewProject.objects.create(campaign=campaign, kind="leaf")


def cast_expert_vote(observation, voter, label, reference=""):
    value = {"label": label, "second": None}
    cast_vote(
        Vote(observation=observation, source="expert", voter=voter, reference=reference or voter.username, value=value)
    )


def fill_queue(project):
    """Do the queue's part of a synchronisation without Label Studio, and return the new tasks."""
    for task in queue.update_ranking(project):
        project.tasks.filter(pk=task.pk).update(state="withdrawn")
    return ReviewTask.objects.bulk_create(queue.select_next_tasks(project))


def get_expert_column(project, heading):
    header, *rows = metrics.build_expert_table(project)
    return [row[header.index(heading)] for row in rows]


def test_disagreement_requests_third_vote_and_then_marks_dispute(review, owner, campaign):
    campaign.votes_to_confirm = 2
    campaign.save()
    unanimous = owner.send()
    contested = owner.send()
    review.sync_and_check()
    first_expert, second_expert, third_expert = (review.add_expert(index) for index in range(3))

    def sync_and_get_incomplete_task_ids():
        return {task.id for task in review.sync_and_list_tasks() if not task.is_labeled}

    first_expert.annotate(unanimous, "iron")
    first_expert.annotate(contested, "nitrogen")
    assert sync_and_get_incomplete_task_ids() == {get_task_id(unanimous), get_task_id(contested)}
    assert get_label(unanimous) is None
    assert get_label(contested) is None

    second_expert.annotate(unanimous, "iron")
    second_expert.annotate(contested, "phosphorus")
    assert sync_and_get_incomplete_task_ids() == {get_task_id(contested)}
    assert get_label(unanimous) == "iron"
    assert get_label(contested) is None

    third_expert.annotate(contested, "iron")
    assert [task.is_labeled for task in review.sync_and_list_tasks()] == [True, True]
    assert get_label(contested) is None
    assert contested.is_disputed


def test_random_tasks_hide_prediction_and_measure_field_accuracy(review, owner, curator, campaign, model):
    campaign.blind_fraction = 0.5
    campaign.save()
    # These UUIDs determine which observations are in the random sample.
    ReviewProject.objects.create(campaign=campaign, kind="leaf", key=UUID(int=1))
    true_labels = {
        owner.send(make_leaf_jpeg(label, 50 + index), id=UUID(int=index, version=4)): label
        for index, label in enumerate(TRAINING_CLASSES * 2)
    }
    remote_tasks = {task.id: task for task in review.sync_and_list_tasks()}

    blind_observations = [task.observation for task in review.project.tasks.filter(reason="random")]
    assert 0 < len(blind_observations) < len(true_labels)
    for observation, true_label in true_labels.items():
        remote_task = remote_tasks[get_task_id(observation)]
        if observation in blind_observations:
            assert remote_task.total_predictions == 0
            assert "%" not in str(remote_task.data["options"])
            review.annotate(observation, "zinc", lead_time=3)
        else:
            assert remote_task.total_predictions == 1
            review.annotate(observation, true_label, lead_time=3)
    review.sync_and_check()

    assert review.project.field_accuracy.startswith("0% (0% to")
    assert f"latest {len(blind_observations)} random" in review.project.field_accuracy
    assert metrics.build_expert_table(review.project)[1][:3] == ["expert", "6", "3.0"]
    assert "Median seconds" in log_in_to_admin(curator).get(get_admin_url(review.project)).text


def test_rotated_duplicate_gets_no_task_and_inherits_label(review, owner):
    original = owner.send(make_leaf_jpeg("iron"))
    duplicate = owner.send(encode_image(generate_leaf_photo("iron", 0).transpose(Image.Transpose.ROTATE_90)))
    assert review.sync_and_list_queued() == [original]

    review.annotate(original, "iron")

    assert review.sync_and_get_label(duplicate) == "iron"
    assert duplicate.label["source"] == "copy"
    assert review.list_queued() == []
    dataset = build_dataset(original.campaign, "leaf", ignore_progress)
    assert [item.observation_id for item in dataset.items] == [original.pk]


def test_first_batch_covers_all_classes_and_new_model_reranks(project, owner, campaign, train, expert, monkeypatch):
    monkeypatch.setattr(queue, "PINNED_TASK_COUNT", 0)
    campaign.open_task_limit = 6
    true_labels = {
        owner.send(make_leaf_jpeg(label, seed)): label
        for label, count in (("nitrogen", 24), ("phosphorus", 8), ("iron", 8))
        for seed in range(count)
    }

    first_batch = [task.observation for task in fill_queue(project)]
    assert {true_labels[observation] for observation in first_batch} == set(TRAINING_CLASSES)
    assert fill_queue(project) == []

    unqueued = [observation for observation in true_labels if observation not in first_batch]
    for observation in unqueued[1:-3]:
        cast_expert_vote(observation, expert.user, true_labels[observation])
    assert train().promotion_status == "promoted"
    fill_queue(project)
    assert project.ranked_model_version == "leaf-1"
    assert project.tasks.filter(state="open").count() == 6


def test_repeated_disputes_change_no_label_or_model_and_do_not_fill_queue(
    project, owner, teammate, campaign, model, train
):
    campaign.open_task_limit = 4
    owner_observations = [owner.send() for _ in range(8)]
    teammate_observation = teammate.send()
    for index in range(100):
        record_feedback(owner_observations[index % 8], owner.user, agrees=False, suggestion=TRAINING_CLASSES[index % 3])
    record_feedback(teammate_observation, teammate.user, agrees=False)

    assert Counter(task.observation.sender for task in fill_queue(project)) == {owner.user: 3, teammate.user: 1}
    assert not Label.objects.filter(observation__in=owner_observations).exists()
    assert train(only_if_changed=True) is None


def test_low_gold_score_revokes_labels_of_that_expert(project, owner, curator, campaign, expert):
    guesser = add_member(campaign, "guesser", "expert").user
    uncontested, contested, *gold_observations = (owner.send() for _ in range(14))
    campaign.gold_fraction = 0.5
    cast_expert_vote(uncontested, guesser, "zinc")
    assert get_label(uncontested) == "zinc"
    cast_expert_vote(contested, guesser, "zinc")
    assert get_label(contested) == "zinc"
    cast_expert_vote(contested, expert.user, "iron")
    assert get_label(contested) is None
    for observation in gold_observations:
        relabel_observation(observation, curator.user, "leaf", "iron")
    for _ in range(2):
        project.tasks.create(observation=uncontested, state="voted")
    assert sorted(task.reason for task in fill_queue(project)) == ["chosen", "gold"]
    for observation in gold_observations:
        cast_expert_vote(observation, guesser, "zinc")
        cast_expert_vote(observation, expert.user, "iron")

    label_tasks.schedule_weight_updates()
    run_jobs()

    assert Label.objects.get(observation=uncontested).value is None
    assert Label.objects.get(observation=contested).value["label"] == "iron"
    assert get_expert_column(project, "Right on gold") == ["12 of 12", "0 of 12"]


@pytest.mark.parametrize(("by_lab", "expected_score_count"), [(True, 1), (False, 0)])
def test_only_lab_label_scores_earlier_votes(owner, curator, expert, by_lab, expected_score_count):
    observation = owner.send()
    cast_expert_vote(observation, expert.user, "zinc")

    relabel_observation(observation, curator.user, "leaf", "iron", by_lab=by_lab)

    assert observation.label["label"] == "iron"
    assert observation.gold_scores.count() == expected_score_count


def test_expert_who_accepts_every_prediction_is_flagged(project, owner, expert, model, monkeypatch):
    monkeypatch.setattr(metrics, "ALWAYS_ACCEPTS_MIN_VOTES", 3)
    for _ in range(3):
        owner.send()
    for task in fill_queue(project):
        cast_expert_vote(task.observation, expert.user, task.observation.current_class, f"{task.reference_prefix}1")

    assert get_expert_column(project, "Accepts the suggestion") == ["100% of 3: only ever accepts"]


def test_weighted_consensus_halves_error_rate_of_majority_vote():
    weighted_error_rate, majority_error_rate = simulate_consensus_error_rates(1000, seed=0)

    assert weighted_error_rate <= majority_error_rate / 2


def test_unusable_photos_get_no_class_and_trigger_drift_warning(owner, campaign, model):
    usable = owner.send()
    dark = owner.send(encode_image(generate_leaf_photo("iron", 9).point(lambda value: value // 9)))
    overlay = owner.get(owner.get_observation(usable)["prediction"]["overlay_url"])

    assert usable.current_class == "nitrogen"
    assert Image.open(io.BytesIO(overlay.content)).size == (320, 240)
    assert dark.current_class == "unclear"
    assert owner.get_observation(dark)["advice"] == ""
    assert get_drift_warnings(campaign) == []

    for _ in range(18):
        owner.send()
    Prediction.objects.filter(pk__in=Prediction.objects.order_by("-id")[:8].values("pk")).update(value=dark.prediction)
    assert "of the last 20 leaf photos" in get_drift_warnings(campaign)[0]


def test_fine_tuning_is_due_once_per_night(campaign, labelled, monkeypatch):
    night = (timezone.now() + timedelta(days=2)).replace(hour=2)
    monkeypatch.setattr(scheduling, "MIN_FINE_TUNING_LABELS", 30)

    def is_due_at(time):
        with monkeypatch.context() as patch:
            patch.setattr(timezone, "now", lambda: time)
            return scheduling.is_fine_tuning_due(campaign, "leaf")

    assert is_due_at(night)
    assert not is_due_at(night.replace(hour=14))
    scheduling.request_training(campaign, "leaf", recipe="full")
    Job.objects.update(created_at=night, finished_at=night, status="done")
    assert not is_due_at(night.replace(hour=3))
