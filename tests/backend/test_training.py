import random
from collections import Counter
from datetime import timedelta

import pytest
from django.core.exceptions import ValidationError
from django.utils import timezone

from backend.core import storage
from backend.jobs.models import Job
from backend.labels.models import Label
from backend.learning import serving, training
from backend.learning.datasets import build_dataset
from backend.learning.models import DatasetItem, ModelVersion, SplitAssignment
from backend.learning.scheduling import is_training_due, request_training
from backend.observations.services import set_exclusion
from tests.conftest import TRAINING_CLASSES
from tests.support.photos import make_leaf_jpeg
from tests.support.training import cast_expert_vote, filter_split, get_current_leaf_version, permute_labels


def read_original(observation):
    return storage.read_bytes(observation.files.get().path)


def test_first_version_has_dataset_and_metrics(campaign, model):
    assert get_current_leaf_version(campaign) == model
    assert Counter(model.dataset.items.values_list("split", flat=True)) == {"train": 24, "held_out": 6}
    assert model.metrics["held_out"]["overall"]["top_1"].keys() == {"value", "low", "high", "baseline"}


def test_job_reports_requirement_with_too_few_labels(owner, train):
    cast_expert_vote(owner.send(), "iron")

    assert train() is None
    assert "two classes" in Job.objects.get().message


def test_model_no_better_than_baseline_is_refused(campaign, labelled, train):
    observations = list(campaign.observations.order_by("id"))
    for observation, label in zip(observations, random.Random(0).sample(TRAINING_CLASSES * 10, 30), strict=True):
        cast_expert_vote(observation, label)

    version = train()
    assert version.promotion_status == "refused"
    assert get_current_leaf_version(campaign) is None
    with pytest.raises(ValidationError):
        serving.roll_back_to_version(version)


def test_worse_successor_is_refused(campaign, model, train):
    permute_labels(campaign, "train")

    successor = train()
    assert successor.promotion_status == "refused"
    assert get_current_leaf_version(campaign) == model
    assert "paired test" in successor.reason


def test_test_split_is_reported_but_does_not_affect_promotion(campaign, model, train):
    SplitAssignment.objects.filter(split="held_out").update(split="test")
    permute_labels(campaign, "test")

    successor = train()
    assert successor.promotion_status == "promoted"
    assert successor.metrics["test"]["overall"]["top_1"]["value"] == 0
    assert "24 training observations, out of fold" in successor.reason


def test_rollback_pins_version(campaign, owner, model, train):
    second = train()
    assert owner.send().prediction["model"] == str(second) == "leaf-2"

    serving.roll_back_to_version(model)
    assert train().promotion_status == "held"
    assert owner.send().prediction["model"] == "leaf-1"

    serving.unpin_version(model)
    assert train() == get_current_leaf_version(campaign)


def test_dataset_holds_classes_and_rejections_that_are_not_excluded(campaign, owner):
    _, diseased, undecidable, excluded, confirmed = (owner.send(make_leaf_jpeg("iron", seed)) for seed in range(70, 75))
    cast_expert_vote(diseased, "disease_or_pest")
    cast_expert_vote(undecidable, "cannot_tell")
    for observation in (excluded, confirmed):
        cast_expert_vote(observation, "iron")
    set_exclusion(excluded, owner.user, "practice")

    items = build_dataset(campaign, "leaf", lambda fraction: None).items
    assert {item.observation for item in items} == {diseased, confirmed}


def test_successive_datasets_share_unchanged_items_and_keep_their_own(campaign, curator, model, train):
    def get_classes(version):
        return dict(version.dataset.items.values_list("observation", "current_class"))

    first_classes = get_classes(model)
    relabelled, excluded = filter_split(campaign, "train")[:2]
    cast_expert_vote(relabelled, "zinc")
    set_exclusion(excluded, curator.user, "a mistake")

    second_classes = get_classes(train())

    assert DatasetItem.objects.count() == 31
    assert get_classes(model) == first_classes
    del first_classes[excluded.pk]
    assert second_classes == first_classes | {relabelled.pk: "zinc"}


def test_duplicates_and_related_observations_join_split_of_group(campaign, owner, model, train):
    validation_observation = filter_split(campaign, "held_out").first()
    copy = owner.send(read_original(validation_observation), place="A")
    same_place = owner.send(make_leaf_jpeg("iron", 70), place="A", sample="S")
    same_sample = owner.send(make_leaf_jpeg("iron", 71), sample="S")
    for observation in (copy, same_place, same_sample):
        cast_expert_vote(observation, "iron")

    items = train().dataset.items.filter(observation__in=[validation_observation, copy, same_place, same_sample])
    assert list(Counter(items.values_list("group", "split")).items()) == [((items[0].group, "held_out"), 4)]


def test_link_between_splits_omits_validation_observation(campaign, owner, model, train):
    train_observation = filter_split(campaign, "train").first()
    validation_observation = filter_split(campaign, "held_out").first()
    cast_expert_vote(owner.send(read_original(train_observation), read_original(validation_observation)), "iron")

    dataset = train().dataset
    assert dataset.omitted_count == 1
    assert not dataset.items.filter(observation=validation_observation).exists()
    assert SplitAssignment.objects.get(observation=validation_observation).split == "held_out"


def test_repeated_job_creates_one_version(model):
    training.train_model(model.job, **model.job.arguments)

    assert ModelVersion.objects.get() == model


def test_training_is_due_after_enough_new_labels(campaign, owner, model):
    campaign.retrain_after = 2
    Label.objects.update(changed_at=timezone.now() - timedelta(hours=1))
    cast_expert_vote(owner.send(), "iron")
    assert not is_training_due(campaign, "leaf")

    cast_expert_vote(owner.send(), "iron")
    assert is_training_due(campaign, "leaf")

    request_training(campaign, "leaf")
    assert not is_training_due(campaign, "leaf")


def test_retraining_threshold_grows_with_label_count(campaign, owner, model):
    campaign.retrain_after = 1
    Label.objects.update(changed_at=timezone.now() - timedelta(hours=1))
    cast_expert_vote(owner.send(), "iron")
    assert not is_training_due(campaign, "leaf")  # 1 of 31 is under 5%

    cast_expert_vote(owner.send(), "iron")
    assert is_training_due(campaign, "leaf")


def test_training_is_not_due_during_import(campaign, labelled):
    assert not is_training_due(campaign, "leaf")

    campaign.created_at -= timedelta(hours=1)
    Label.objects.update(changed_at=timezone.now() - timedelta(minutes=1))
    assert is_training_due(campaign, "leaf")


def test_daily_training_creates_version_only_after_change(campaign, curator, model, train):
    Job.objects.update(started_at=timezone.now() - timedelta(days=2))
    Label.objects.update(changed_at=timezone.now() - timedelta(days=3))
    assert is_training_due(campaign, "leaf")
    assert train(only_if_changed=True) is None

    set_exclusion(campaign.observations.first(), curator.user, "a mistake")
    assert train(only_if_changed=True).number == 2
