"""The released leaf model, which has a fine-tuned network, runs on a phone."""

import pytest

from backend.learning import phone_copies, serving
from backend.learning.feature_cache import get_encoder
from backend.learning.models import ModelVersion
from tests.formats.test_packages import load_probe
from tests.support.phone_models import load_phone_copy


def test_released_leaf_model_gets_a_phone_copy(curator_client):
    version = ModelVersion.objects.get(current__kind="leaf", campaign__slug="synthetic")
    photo, expected = load_probe(curator_client, "leaf")

    phone_copies.write_missing_copies()
    probabilities, flags = load_phone_copy(serving.load_model(version), get_encoder("leaf"))(photo)

    assert [file["name"] for file in phone_copies.read_manifest(version)["files"]] == ["encoder", "network", "head"]
    assert flags == expected["flags"]
    for entry in expected["top"]:
        assert probabilities[entry["label"]] == pytest.approx(entry["probability"], abs=0.05)
