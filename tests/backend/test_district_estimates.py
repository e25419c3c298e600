"""Class fractions that blind labels correct, in summaries and for the zones of a layer."""

import csv
import io
from uuid import uuid4

import numpy as np
import pytest
from django.contrib.gis.geos import Point

from backend.labels.models import Vote
from backend.learning.models import Dataset, Prediction
from backend.observations.models import Observation
from labeling.models import ReviewProject, ReviewTask
from ml.evaluation.intervals import compute_wilson_interval
from ml.evaluation.prevalence import estimate_prevalences
from tests.support.prevalence import group_observations
from tests.support.surveys import read_streaming_body


def build_prediction(code):
    return {"top": [{"label": code, "probability": 0.7}], "confidence": 0.7, "flags": []}


class Survey:
    """Synthetic leaves with their predictions and reviews."""

    def __init__(self, campaign):
        self.campaign = campaign
        self.project = ReviewProject.objects.create(campaign=campaign, kind="leaf")
        self.first_version = self.add_version()

    def add_version(self, trained_on=()):
        dataset = Dataset.objects.create(campaign=self.campaign, kind="leaf", omitted_count=0)
        Vote.objects.bulk_create(Vote(observation=leaf, source="expert", value=leaf.label) for leaf in trained_on)
        number = self.campaign.model_versions.count() + 1
        return self.campaign.model_versions.create(
            kind="leaf", number=number, dataset=dataset, file_names=[], metrics={}, promotion_status="promoted"
        )

    def add_leaves(self, count, predicted, label=None, reason="", longitude=0.5, **fields):
        fields |= {
            "kind": "leaf",
            "metadata": {},
            "position": Point(longitude, 0.5),
            "current_class": label or predicted,
        }
        if label:
            source = "expert" if reason else "import"
            fields |= {"label": {"label": label, "source": source}, "is_confirmed": True}
        leaves = Observation.objects.bulk_create(
            Observation(uuid=uuid4(), campaign=self.campaign, expert_vote_count=int(bool(reason)), **fields)
            for _ in range(count)
        )
        if predicted:
            self.predict(leaves, self.first_version, predicted)
        if reason:
            ReviewTask.objects.bulk_create(
                ReviewTask(project=self.project, observation=leaf, reason=reason, vote_count=1) for leaf in leaves
            )
        return leaves

    def predict(self, leaves, version, code):
        Prediction.objects.bulk_create(
            Prediction(observation=leaf, version=version, value=build_prediction(code)) for leaf in leaves
        )

    def add_district(self):
        """Add 200 leaves, half of them predicted as zinc. Blind review finds that half of those are short of iron."""
        self.add_leaves(80, "zinc")
        self.add_leaves(80, "iron")
        blind_leaves = self.add_leaves(10, "zinc", "zinc", "random")
        blind_leaves += self.add_leaves(10, "zinc", "iron", "random")
        return blind_leaves + self.add_leaves(20, "iron", "iron", "random")


@pytest.fixture
def survey(campaign):
    return Survey(campaign)


def get_zinc(client, **query):
    (summary,) = client.get(f"{client.root}/summary", query).json()
    return next(row for row in summary["classes"] if row["label"] == "zinc")


def test_blind_labels_correct_the_fraction(survey, curator):
    survey.add_district()

    zinc = get_zinc(curator)

    blind_low, blind_high = compute_wilson_interval(0.25, 40)
    assert zinc["basis"] == "corrected"
    assert zinc["blind_labels"] == 40
    assert zinc["raw_share"] == pytest.approx(0.45)
    assert zinc["share"] == pytest.approx(0.25)
    assert blind_low < zinc["low"] < 0.25 < zinc["high"] < blind_high


@pytest.mark.parametrize(
    ("count", "fields"),
    [
        (19, {"reason": "random"}),
        (40, {"reason": "chosen"}),
        (40, {}),
        (40, {"reason": "random", "sender_agrees": False}),
    ],
)
def test_fraction_has_no_interval_without_enough_random_labels(survey, curator, count, fields):
    survey.add_leaves(60, "zinc")
    survey.add_leaves(count, "zinc", "iron", **fields)

    zinc = get_zinc(curator)

    assert zinc["basis"] == "predicted"
    assert zinc["share"] == pytest.approx(60 / (60 + count))
    assert zinc["low"] is None
    assert zinc["high"] is None


@pytest.mark.parametrize("query", [{"classes": "zinc,iron"}, {"min_confidence": 0}, {"confirmed": "false"}])
def test_selection_by_label_is_not_corrected(survey, curator, query):
    survey.add_district()
    Observation.objects.update(confidence=0.7)

    assert get_zinc(curator, **query)["basis"] == "predicted"


def test_imported_labels_count_only_for_themselves(survey, curator):
    survey.add_district()
    survey.add_leaves(200, None, "zinc")

    assert get_zinc(curator)["share"] == pytest.approx((50 + 200) / 400)


def test_actively_chosen_labels_do_not_change_the_estimate(survey, curator):
    survey.add_district()
    unlabelled = survey.add_leaves(50, "zinc")
    expected = get_zinc(curator)
    Observation.objects.filter(pk__in=[leaf.pk for leaf in unlabelled]).update(excluded="Replaced")
    survey.add_leaves(50, "zinc", "iron", "chosen")

    assert get_zinc(curator)["share"] == pytest.approx(expected["share"])


def test_later_predictions_do_not_change_the_estimate(survey, curator):
    blind_leaves = survey.add_district()
    expected = get_zinc(curator)
    version = survey.add_version(trained_on=blind_leaves)
    survey.predict(Observation.objects.all(), version, "zinc")
    Observation.objects.filter(is_confirmed=False).update(current_class="zinc")

    zinc = get_zinc(curator)

    assert zinc["share"] == pytest.approx(expected["share"])
    assert zinc["high"] == pytest.approx(expected["high"])


def test_predictions_for_training_examples_are_ignored(survey, curator):
    survey.add_leaves(400, "zinc")
    zinc_leaves = survey.add_leaves(10, None, "zinc", "random")
    iron_leaves = survey.add_leaves(30, None, "iron", "random")
    version = survey.add_version(trained_on=zinc_leaves + iron_leaves)
    survey.predict(zinc_leaves, version, "zinc")
    survey.predict(iron_leaves, version, "iron")

    assert get_zinc(curator)["share"] == pytest.approx(0.25)


def test_repeated_photos_of_one_place_give_a_wide_interval(campaign, survey, curator):
    survey.add_district()
    Observation.objects.update(place=campaign.places.create(code="P1"))

    zinc = get_zinc(curator)

    assert zinc["high"] - zinc["low"] > 0.8


def test_zone_estimates_as_a_layer_and_a_table(campaign, survey, curator):
    survey.add_district()
    survey.add_leaves(5, "zinc", longitude=1.5)
    layer = campaign.zone_layers.create(name="Districts")
    for index, name in enumerate(["West", "=East", "Empty"]):
        layer.zones.create(name=name, shape=f"POLYGON(({index} 0, {index + 1} 0, {index + 1} 1, {index} 1, {index} 0))")
    url = f"{curator.root}/zone-layers/{layer.pk}/estimates"

    features = curator.get(f"{url}.geojson").json()["features"]
    rows = list(csv.DictReader(io.StringIO(read_streaming_body(curator.get(f"{url}.csv")).decode("utf-8-sig"))))

    west, east, empty = (feature["properties"] for feature in features)
    assert west["leaf_basis"] == "corrected"
    assert west["leaf_zinc"] == pytest.approx(0.25)
    assert east["leaf_zinc"] == 1
    assert east["leaf_zinc_low"] is None
    assert east["leaf_iron"] == 0
    assert empty["leaf_zinc"] is None
    assert features[0]["geometry"]["type"] == "Polygon"
    assert [row["name"] for row in rows] == ["West", "'=East", "Empty"]
    assert float(rows[0]["leaf_zinc_high"]) == pytest.approx(west["leaf_zinc_high"])


def test_intervals_cover_the_fraction_despite_a_biased_model():
    rng = np.random.default_rng(0)
    covered_count = 0
    for _ in range(200):
        labels = rng.choice(["zinc", "iron", "not_a_leaf"], 400, p=[0.2, 0.6, 0.2])
        predictions = np.where(rng.random(400) < 0.7, labels, "zinc")
        groups = group_observations(predictions, labels, rng.random(400) < 0.15)
        low, high = estimate_prevalences(groups, ["zinc", "iron"])["zinc"].interval
        covered_count += low <= 0.25 <= high

    assert covered_count >= 184
