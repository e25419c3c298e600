"""The released models travel as packages, and give the released predictions."""

import json
from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from backend.campaigns.services import create_campaign
from backend.curation.model_packages import importing
from backend.jobs.models import Job
from ml.packages.archive import ModelPackage
from ml.spectra.model import SpectrumModel
from tests.formats.support import EXPECTED, assert_contains
from tests.formats.test_records import RELEASED_OBSERVATIONS, TOLERANCE
from tests.support.api import MemberClient
from tests.support.packages import export_model, import_model, predict_to_rows, run_trial_in_process


@pytest.fixture
def target(restored):
    Job.objects.filter(finished_at=None).delete()
    return create_campaign("target", {"profile": ["master"]})


def load_probe(client, name):
    """Return the probe's file and its released prediction."""
    released = RELEASED_OBSERVATIONS[EXPECTED["probes"][name]["id"]]
    return client.get(released["files"][0]["original_url"]).getvalue(), released["prediction"]


def test_released_models_round_trip_without_private_data(target, curator_client, tmp_path, monkeypatch):
    monkeypatch.setattr(importing, "run_trial", run_trial_in_process)
    paths = {kind: export_model(tmp_path, "synthetic", kind) for kind in ("leaf", "profile", "spectrum")}
    surveyor = MemberClient(target, "surveyor", "contributor")

    for kind, probe_name, key in [
        ("leaf", "leaf", "top"),
        ("profile", "profile", "horizons"),
        ("spectrum", "dried scan", "properties"),
    ]:
        assert "is now the current model" in import_model(target, paths[kind]).message
        content, expected = load_probe(curator_client, probe_name)
        prediction = surveyor.send(content, **EXPECTED["probes"][probe_name]["fields"]).prediction
        assert_contains(prediction[key], expected[key], kind, tolerance=TOLERANCE)

    photo, expected = load_probe(curator_client, "profile")
    (tmp_path / "pit.jpg").write_bytes(photo)
    rows = predict_to_rows(paths["profile"], tmp_path / "pit.jpg")
    assert [row["label"] for row in rows] == [horizon["label"] for horizon in expected["horizons"]]

    packages = {kind: ModelPackage.read(path) for kind, path in paths.items()}
    assert json.loads(packages["leaf"].model_files["model.json"])["network"]["seen"] == []
    assert not len(SpectrumModel.load(packages["spectrum"].model_files).override_spectra)
    assert not any(row["points"] for row in packages["spectrum"].card.source["metrics"]["train"]["properties"])
    assert not any(
        b"site-packages" in content for package in packages.values() for content in package.data_files.values()
    )


def test_graph_that_exceeds_the_memory_limit_fails_its_trial_run(target, tmp_path):
    path = export_model(tmp_path, "synthetic", "profile")
    package = ModelPackage.read(path)
    model = onnx.load_model_from_string(package.model_files["network.onnx"])
    model.graph.initializer.append(numpy_helper.from_array(np.array([2**14, 1, 1, 1]), "repeats"))
    model.graph.node.append(helper.make_node("Tile", ["pixels", "repeats"], ["tiled"]))  # 3 GB
    model.graph.output.append(helper.make_tensor_value_info("tiled", onnx.TensorProto.UINT8, None))
    with path.open("wb") as file:
        replace(package, model_files=package.model_files | {"network.onnx": model.SerializeToString()}).write(file)

    job = import_model(target, path)

    assert job.status == "failed"
    assert "allocate" in job.message
    assert not target.model_versions.exists()
