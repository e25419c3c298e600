from dataclasses import replace
from importlib import import_module
from uuid import uuid4

import pytest
from django.apps import apps
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from backend.celery import PERIODIC_TASKS
from backend.curation.seasons import create_next_season
from backend.learning import serving
from backend.learning.advice import AdvicePolicy
from backend.learning.advice_evidence import describe_advice_status, inherit_evidence
from backend.learning.agreement import gives_same_advice
from backend.learning.models import Dataset
from backend.observations.models import Observation
from backend.observations.state import update_derived_fields
from labeling.blind_review import validate_advice
from labeling.metrics import describe_field_accuracy
from labeling.models import ReviewProject
from labeling.tasks import validate_all_advice
from tests.conftest import TRAINING_CLASSES
from tests.support.admin import log_in_to_admin
from tests.support.photos import make_leaf_jpeg
from tests.support.training import cast_expert_vote


class Survey:
    """Synthetic versions, predictions and reviews, without photos or training."""

    def __init__(self, campaign, sender):
        self.campaign = campaign
        self.sender = sender
        self.project = ReviewProject.objects.create(campaign=campaign, kind="leaf")
        self.first_version = self.promote_version()

    def promote_version(self, inherits_from=None):
        version = self.campaign.model_versions.create(
            kind="leaf",
            number=self.campaign.model_versions.count() + 1,
            dataset=Dataset.objects.create(campaign=self.campaign, kind="leaf", omitted_count=0),
            file_names=[],
            metrics={},
            promotion_status="promoted",
        )
        if inherits_from:
            inherit_evidence(version, inherits_from)
        serving.serve_version(version, pinned=False)
        return version

    def add_observation(self, predicted_class="potassium", confidence=0.95, flags=(), **fields):
        prediction = {
            "model": str(serving.get_current_version(self.campaign.pk, "leaf")),
            "top": [{"label": predicted_class, "probability": confidence}],
            "confidence": confidence,
            "flags": list(flags),
        }
        defaults = {"uuid": uuid4(), "kind": "leaf", "metadata": {}, "sender": self.sender.user, "is_processed": True}
        observation = Observation(campaign=self.campaign, prediction=prediction, **defaults | fields)
        update_derived_fields(observation)
        return observation

    def add_reviews(self, count, label="potassium", reason="random", **fields):
        observations = [self.add_observation(**fields) for _ in range(count)]
        for observation in observations:
            self.project.tasks.create(
                observation=observation, prediction=observation.prediction, reason=reason, state="voted", vote_count=1
            )
            cast_expert_vote(observation, label)
        validate_advice(self.project)
        return observations

    def has_advice(self, observation=None):
        return bool(AdvicePolicy(self.campaign).get_advice(observation or self.add_observation()))


@pytest.fixture
def survey(campaign, owner):
    return Survey(campaign, owner)


@pytest.fixture
def validated_survey(survey):
    survey.add_reviews(14)
    return survey


def get_row_version(observation):
    """Return the row's physical location, which every UPDATE changes. The change feed's stamp is per transaction."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT ctid::text FROM observations_observation WHERE id = %s", [observation.pk])
        return cursor.fetchone()


def test_advice_starts_with_sufficient_blind_labels(campaign, owner, survey):
    observation = survey.add_observation()
    assert "at least 14 more blind labels" in describe_advice_status(campaign)["leaf"]

    survey.add_reviews(13)
    assert owner.get_observation(observation)["advice"] == ""
    assert "at least 1 more blind label," in describe_advice_status(campaign)["leaf"]

    survey.add_reviews(1)
    assert "potash" in owner.get_observation(observation)["advice"]
    assert not survey.has_advice(survey.add_observation(confidence=0.8))
    assert not survey.has_advice(survey.add_observation(flags=["not_sure"]))


def test_disease_counts_as_wrong_and_withdraws_advice(validated_survey):
    observation = validated_survey.add_observation()
    row_version = get_row_version(observation)

    validated_survey.add_reviews(1, "disease_or_pest")

    assert not validated_survey.has_advice(observation)
    assert get_row_version(observation) != row_version


@pytest.mark.parametrize(
    "fields",
    [{"reason": "chosen"}, {"reason": "gold"}, {"sender": None}, {"excluded": "Practice"}, {"confidence": 0.7}],
    ids=str,
)
def test_other_reviews_are_no_evidence(survey, fields):
    survey.add_reviews(1, **fields)

    assert survey.campaign.model_versions.get().advice_evidence.photo_count == 0


def test_prediction_made_after_the_label_is_no_evidence(survey):
    (observation,) = survey.add_reviews(1, "nitrogen")
    observation.prediction["top"][0]["label"] = "nitrogen"
    update_derived_fields(observation)

    validate_advice(survey.project)

    assert survey.campaign.model_versions.get().advice_evidence.correct_count == 0


def test_field_accuracy_counts_unflagged_disease_as_wrong(survey):
    survey.add_reviews(2)
    survey.add_reviews(1, "disease_or_pest")
    survey.add_reviews(1, "disease_or_pest", flags=["disease_or_pest"])

    assert describe_field_accuracy(survey.project).startswith("75%")


def test_changed_threshold_needs_new_evidence(campaign, validated_survey):
    validated_survey.add_reviews(3, "nitrogen", confidence=0.7)
    assert validated_survey.has_advice()

    campaign.advice_threshold = 0.6
    campaign.save()
    assert not validated_survey.has_advice()
    validate_advice(validated_survey.project)
    assert not validated_survey.has_advice()


def test_only_an_equivalent_successor_keeps_the_evidence(validated_survey):
    old_observation = validated_survey.add_observation()

    validated_survey.promote_version(inherits_from=validated_survey.first_version)
    assert validated_survey.has_advice()
    validate_advice(validated_survey.project)
    assert validated_survey.has_advice()
    assert validated_survey.has_advice(old_observation)

    validated_survey.promote_version()
    validate_advice(validated_survey.project)
    assert not validated_survey.has_advice()


def test_successor_does_not_validate_its_predecessor(survey):
    old_observation = survey.add_observation()
    survey.promote_version(inherits_from=survey.first_version)
    survey.add_reviews(14)
    new_observation = survey.add_observation()
    assert survey.has_advice(new_observation)
    assert not survey.has_advice(old_observation)

    serving.roll_back_to_version(survey.first_version)

    assert not survey.has_advice(new_observation)
    validate_advice(survey.project)
    assert not survey.has_advice()


def test_next_season_starts_without_evidence(campaign, validated_survey):
    new_campaign = create_next_season(campaign, "next-season")
    validate_advice(ReviewProject.objects.create(campaign=new_campaign, kind="leaf"))

    assert "at least 14 more blind labels" in describe_advice_status(new_campaign)["leaf"]


def test_periodic_task_updates_the_evidence(campaign, validated_survey):
    campaign.observations.filter(pk=campaign.observations.first().pk).update(excluded="A mistake")

    validate_all_advice()

    assert validate_all_advice.name in PERIODIC_TASKS
    assert not validated_survey.has_advice()


def test_list_needs_no_query_per_row(owner, validated_survey):
    def count_queries(new_row_count):
        for _ in range(new_row_count):
            validated_survey.add_observation()
        with CaptureQueriesContext(connection) as queries:
            assert all(row["advice"] for row in owner.get(f"{owner.root}/observations").json()["results"])
        return len(queries)

    assert count_queries(1) == count_queries(5)


def test_migration_announces_withdrawn_advice(survey):
    observations = [survey.add_observation(confidence=0.9), survey.add_observation(confidence=0.6)]
    advised_version, unadvised_version = map(get_row_version, observations)

    import_module("backend.learning.migrations.0004_repair_predictions").announce_withdrawn_advice(apps, None)

    assert get_row_version(observations[0]) != advised_version
    assert get_row_version(observations[1]) == unadvised_version


def test_retraining_inherits_evidence_only_with_the_same_predictions(campaign, owner, curator, model, train):
    assert not gives_same_advice(serving.load_model(model), model)  # there are no field photos to compare on
    for seed in range(100, 105):
        for label in TRAINING_CLASSES:
            owner.send(make_leaf_jpeg(label, seed))

    successor = train()

    assert successor.advice_evidence.inherited_from == model
    permuted_model = replace(serving.load_model(successor), classes=serving.load_model(successor).classes[::-1])
    assert not gives_same_advice(permuted_model, model)
    home_page = log_in_to_admin(curator).get(reverse("admin:campaign_home", args=[campaign.pk]))
    assert "at least 14 more blind labels" in home_page.text
