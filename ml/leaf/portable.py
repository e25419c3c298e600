"""A leaf model as one ONNX graph and its inputs, which onnxruntime-web runs on a phone.

The graph takes `pixels`, an upright photo `(height, width, 3 or 4)` in uint8, and each tensor of PARAMETERS_FILE under
its name. Its outputs include `probabilities` `(1, classes)`, `flags` `(1, len(FLAGS))` and `box` `(1, 4)`. All models
without a fine-tuned network have the same GRAPH_FILE, so a phone downloads only PARAMETERS_FILE after a retraining.
"""

import json
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import onnx
import safetensors.numpy
from onnx import compose, helper, version_converter

from ml.leaf.classification import FLAGS
from ml.leaf.encoder import LeafEncoder
from ml.leaf.model import LeafModel
from ml.networks.runtime import create_session

GRAPH_FILE = "graph.onnx"
PARAMETERS_FILE = "parameters.safetensors"


class PortableOutputs(NamedTuple):
    probabilities: np.ndarray
    flags: np.ndarray
    box: np.ndarray


def export_portable_files(model: LeafModel, encoder: LeafEncoder) -> dict[str, bytes]:
    """Return the files by name. A model that is too large for a phone gets only the encoder's GRAPH_FILE."""
    graph = encoder.load_graph()
    if not model.runs_on_phone:
        return {GRAPH_FILE: graph}
    inputs = model.parameters._asdict()
    if model.network:
        graph = _insert_network(graph, model.network.onnx)
        inputs["canvas_size"] = np.array(model.network.size_px, np.float32)
    else:
        inputs["canvas_size"] = np.ones(2, np.float32)
        inputs["network_logits"] = np.zeros((1, len(model.classes)), np.float32)
    return {GRAPH_FILE: graph, PARAMETERS_FILE: safetensors.numpy.save(inputs, {"flags": json.dumps(FLAGS)})}


def run_portable_files(files: Mapping[str, bytes], pixels: np.ndarray) -> PortableOutputs:
    """Load the result of `export_portable_files`, and classify one photo as a phone does."""
    inputs = safetensors.numpy.load(files[PARAMETERS_FILE]) | {"pixels": pixels}
    return PortableOutputs(*create_session(files[GRAPH_FILE]).run(PortableOutputs._fields, inputs))


def _insert_network(graph_content: bytes, network_content: bytes) -> bytes:
    """Return the graph with the network between its output `canvas` and its input `network_logits`."""
    model = onnx.load_from_string(graph_content)
    graph = model.graph
    network_model = version_converter.convert_version(
        onnx.load_from_string(network_content), model.opset_import[0].version
    )
    network = compose.add_prefix_graph(network_model.graph, "network/")
    canvas_index = next(index for index, node in enumerate(graph.node) if "canvas" in node.output)
    nodes = [
        *graph.node[: canvas_index + 1],
        helper.make_node("Identity", ["canvas"], [network.input[0].name]),
        *network.node,
        helper.make_node("Identity", [network.output[0].name], ["network_logits"]),
        *graph.node[canvas_index + 1 :],
    ]
    inputs = [value for value in graph.input if value.name != "network_logits"]
    initialisers = [*graph.initializer, *network.initializer]
    graph.CopyFrom(helper.make_graph(nodes, graph.name, inputs, graph.output, initialisers))
    return model.SerializeToString()
