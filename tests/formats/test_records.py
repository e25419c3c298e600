"""The released backup restores to the same API responses and predictions."""

from uuid import uuid4

from django.core.files.base import ContentFile
from django.core.management import call_command

from backend.campaigns.models import Campaign
from backend.kinds import KINDS
from backend.learning.feature_cache import get_encoder
from backend.learning.inference import predict_pending
from ml.leaf.encoder import LeafEncoder
from tests.formats.support import (
    CAMPAIGN_URL,
    EXPECTED,
    FIXTURE_DIRECTORY,
    assert_contains,
    get_json,
    list_observations,
)
from tests.support.api import MemberClient

# Whether advice is shown is a policy, not stored data.
POLICY_KEYS = ("advice",)
# Predictions are rounded to three or four decimals, and ONNX Runtime's kernels differ between processors.
TOLERANCE = 0.005
# These contain the observation's id.
URL_KEYS = ("mask_url", "overlay_url", "curves_url")
RELEASED_OBSERVATIONS = {row["id"]: row for row in EXPECTED["responses"]["observations?page_size=500"]["results"]}


def test_api_responses_are_unchanged(curator_client):
    for path, expected in EXPECTED["responses"].items():
        actual = get_json(curator_client, f"{CAMPAIGN_URL}/{path}")
        if path == "soil-maps":  # a migration appends sentences with further measures to `accuracy`
            actual = [row | {"accuracy": row["accuracy"].partition(". ")[0]} for row in actual]
        assert_contains(actual, expected, path, ignored_keys=POLICY_KEYS)


def assert_released_prediction(client, probe_name):
    """Submit the probe's stored file again, and compare the new prediction with the one that the release made."""
    probe = EXPECTED["probes"][probe_name]
    released = RELEASED_OBSERVATIONS[probe["id"]]
    upload = ContentFile(client.get(released["files"][0]["original_url"]).getvalue(), "probe")
    response = client.post(f"{CAMPAIGN_URL}/observations", probe["fields"] | {"id": uuid4(), "file": upload})
    assert response.status_code == 201, response.content

    predict_pending()

    actual = get_json(client, f"{CAMPAIGN_URL}/observations/{response.json()['id']}")["prediction"]
    ignored_keys = [*URL_KEYS, *POLICY_KEYS]
    assert_contains(actual, released["prediction"], probe_name, tolerance=TOLERANCE, ignored_keys=ignored_keys)


def test_stored_models_give_the_same_predictions(curator_client):
    for probe_name in EXPECTED["probes"]:
        assert_released_prediction(curator_client, probe_name)


class NextLeafEncoder(LeafEncoder):
    name = "next-leaf-encoder"

    def prepare(self):
        """It has no backbone to export."""

    def encode(self, observations):
        raise AssertionError("the stored model names an earlier encoder")


def test_stored_model_uses_the_earlier_encoder_that_it_names(curator_client, monkeypatch):
    kind = KINDS["leaf"]
    monkeypatch.setattr(kind.learner, "get_encoder_classes", lambda: [NextLeafEncoder, LeafEncoder])
    get_encoder.cache_clear()
    try:
        assert get_encoder("leaf").name == NextLeafEncoder.name
        assert_released_prediction(curator_client, "leaf")
    finally:
        get_encoder.cache_clear()


def test_dataset_export_imports_to_the_same_observations(restored):
    call_command("create_campaign", "copy")
    importer = MemberClient(Campaign.objects.get(slug="copy"), "importer", "curator")

    for kind in ("leaf", "profile", "spectrum"):
        call_command("import_data", "copy", kind, FIXTURE_DIRECTORY / "dataset.zip", "--add-classes")

    keys = ("kind", "label", "latitude", "longitude", "observed_at", "place", "sample", "soil_state", "attributes")
    expected = [{key: row[key] for key in keys} for row in EXPECTED["dataset"]]
    assert_contains(list_observations(importer, importer.root), expected, ignored_keys=URL_KEYS)
