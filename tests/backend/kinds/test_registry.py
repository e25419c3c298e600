"""A kind that is registered at run time passes through the shared loop."""

import csv
import json
from collections import Counter

import pytest
from django.core.management import call_command

from backend.campaigns.services import create_campaign
from backend.kinds import KINDS, register_kind
from backend.labels.models import Vote
from backend.labels.votes import cast_vote
from backend.learning.inference import predict_pending
from tests.support.moisture_kind import MOISTURE

READINGS_BY_CLASS = {"dry": range(1, 11), "wet": range(41, 51)}


@pytest.fixture
def campaign(db):
    """A campaign that is created while the toy kind is registered."""
    register_kind(MOISTURE)
    try:
        yield create_campaign("field")
    finally:
        del KINDS[MOISTURE.name]


def send_reading(client, reading):
    return client.send(str(reading).encode(), kind="moisture")


def test_new_kind_is_submitted_labelled_trained_predicted_and_exported(campaign, owner, train, tmp_path):
    unlabelled = send_reading(owner, 47.5)
    assert unlabelled.status == "awaiting_expert"

    for code, readings in READINGS_BY_CLASS.items():
        for reading in readings:
            observation = send_reading(owner, reading)
            cast_vote(Vote(observation=observation, source="expert", reference="review", value={"label": code}))
            assert observation.current_class == code

    version = train("moisture")
    predict_pending()
    assert version.promotion_status == "promoted", version.reason
    prediction = owner.get_observation(unlabelled)["prediction"]
    assert prediction["model"] == "moisture-1"
    assert prediction["top"][0]["label"] == "wet"

    call_command("export_data", "field", "--format", "moisture-labels", "--out", tmp_path / "labels.csv")
    rows = csv.DictReader((tmp_path / "labels.csv").read_text().splitlines())
    assert Counter(row["class"] for row in rows) == {"Dry": 10, "Wet": 10}

    call_command("export_data", "field", "--format", "csv", "--filter", "kind=moisture", "--out", tmp_path / "all.csv")
    assert len((tmp_path / "all.csv").read_text().splitlines()) == 1 + 21

    call_command("export_data", "field", "--format", "dataset", "--out", tmp_path / "dataset")
    assert len(list((tmp_path / "dataset/moisture/files").iterdir())) == 20


def test_new_kind_validates_its_files(owner):
    response = owner.submit(b"damp", kind="moisture")

    assert response.status_code == 400
    assert "expected a number" in json.dumps(response.json())


def test_duplicate_kind_name_is_rejected():
    with pytest.raises(ValueError, match="got 'leaf'"):
        register_kind(KINDS["leaf"])
