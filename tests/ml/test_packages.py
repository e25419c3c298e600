"""The zip's limits and the checks of ONNX graphs. tests/backend/curation/test_model_packages.py has the round trips."""

import json
import zipfile
from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from ml.packages import archive
from ml.packages.archive import ModelPackage
from ml.packages.card import ModelCard
from ml.packages.errors import PackageError
from ml.packages.graphs import check_graphs, remove_graph_metadata
from ml.packages.kinds.spectrum import check_forest
from ml.spectra.predictors import ForestPredictor

SOURCE = {
    "campaign": "Synthetic",
    "version": "spectrum-1",
    "trained_on": "2027-01-01",
    "is_synthetic": True,
    "licence": "CC0-1.0",
    "class_counts": {},
    "metrics": {"train": {"examples": 1, "groups": 1, "properties": [], "transfers": [], "gates": []}},
}
CARD = {"format": 1, "kind": "spectrum", "encoder": "a", "vocabulary": [], "source": SOURCE, "limits": []}


def write_zip(path, members, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", compression) as file:
        for name, content in members.items():
            file.writestr(name, content)
    return path


def make_model(*nodes, initializers=(), functions=()):
    inputs = [helper.make_tensor_value_info("pixels", TensorProto.FLOAT, [2])]
    outputs = [helper.make_tensor_value_info("result", TensorProto.FLOAT, None)]
    return helper.make_model(helper.make_graph(nodes, "graph", inputs, outputs, initializers), functions=functions)


def check_model(model):
    check_graphs({"model/network.onnx": model.SerializeToString()})


def make_node(operator, *inputs, output="result", **attributes):
    return helper.make_node(operator, inputs, [output], **attributes)


def make_external_tensor():
    tensor = numpy_helper.from_array(np.zeros(2, np.float32), "weights")
    onnx.external_data_helper.set_external_data(tensor, "weights.bin")
    return tensor


def test_rezipped_package_is_read(tmp_path):
    members = {"m/card.json": json.dumps(CARD), "m/model/model.json": "{}", "__MACOSX/m/._card.json": "", "m/": ""}

    assert ModelPackage.read(write_zip(tmp_path / "a.zip", members)).model_files == {"model.json": b"{}"}


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"model/model.pkl": ""}, "Expected only its card"),
        ({"model/../../model.json": ""}, "Expected only its card"),
        ({f"model/{index}.json": "" for index in range(40)}, "41 files"),
        ({f"model/{index}.json": "" for index in range(3000)}, "too many files"),
        ({"model/weights.safetensors": bytes(2**20)}, "unpacks to 1 MB"),
        ({"card.json": "[]"}, "expected a JSON object"),
        ({"card.json": json.dumps(CARD | {"format": 2})}, "later release"),
        ({"card.json": json.dumps(CARD | {"vocabulary": [{"code": ""}]})}, "vocabulary.0.code"),
        ({"card.json": json.dumps(CARD | {"source": SOURCE | {"metrics": {}}})}, "metrics of at least one split"),
    ],
)
def test_invalid_zip_is_refused(tmp_path, monkeypatch, members, message):
    monkeypatch.setattr(archive, "MAX_UNPACKED_BYTES", 2**20)

    with pytest.raises(PackageError, match=message):
        ModelPackage.read(write_zip(tmp_path / "a.zip", {"card.json": json.dumps(CARD)} | members))


def test_unbounded_compression_method_is_refused(tmp_path):
    with pytest.raises(PackageError, match="expected Deflate"):
        ModelPackage.read(write_zip(tmp_path / "a.zip", {"card.json": json.dumps(CARD)}, zipfile.ZIP_BZIP2))


def test_damaged_zip_is_read_correctly_or_refused(tmp_path):
    path = write_zip(tmp_path / "a.zip", {"card.json": json.dumps(CARD), "model/model.json": "{}"})
    content = path.read_bytes()
    refusal_count = 0
    for index in range(len(content)):
        path.write_bytes(content[:index] + bytes([content[index] ^ 0x81]) + content[index + 1 :])
        try:
            assert ModelPackage.read(path).card == ModelCard(**CARD)
        except PackageError:
            refusal_count += 1

    assert refusal_count > len(content) / 2


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (make_model(make_node("Loop", "pixels")), "operator 'Loop'"),
        (make_model(make_node("Relu", "pixels", domain="com.example")), "domain 'com.example'"),
        (make_model(make_node("Relu", "pixels", body=make_model().graph)), "subgraph"),
        (make_model(make_node("Relu", "pixels"), functions=[onnx.FunctionProto(name="Relu")]), "functions"),
        (make_model(make_node("Relu", "weights"), initializers=[make_external_tensor()]), "external data"),
        (make_model(make_node("Constant", value=make_external_tensor())), "external data"),
        (
            make_model(make_node("Cast", "pixels", output="shape", to=7), make_node("ConstantOfShape", "shape")),
            "depends on pixel values",
        ),
        (
            make_model(make_node("ConstantOfShape", "shape"), make_node("Cast", "pixels", output="shape", to=7)),
            "topological order",
        ),
    ],
)
def test_graph_outside_allow_list_is_refused(model, message):
    with pytest.raises(PackageError, match=message):
        check_model(model)


def test_metadata_is_removed_from_allowed_graph():
    node = make_node("Reshape", "pixels", "shape", doc_string="/home/someone/train.py")
    node.metadata_props.add(key="stack_trace", value="/home/someone/train.py")
    model = make_model(make_node("Shape", "pixels", output="shape"), node)

    content = remove_graph_metadata(model.SerializeToString())

    assert b"someone" not in content
    check_model(onnx.load_model_from_string(content))


def test_tree_with_cycle_is_refused():
    zeros = np.zeros(3, int)
    forest = ForestPredictor(zeros[:1], np.array([[1, 2], [1, 1], [2, 2]]), zeros, zeros, zeros)
    check_forest(forest)

    with pytest.raises(PackageError, match="cycle"):
        check_forest(replace(forest, children=np.array([[1, 2], [1, 1], [2, 0]])))
