"""The portable graph, cut into the stages that the field app runs. A phone downloads only the stages that changed.

| Stage | Runs | Inputs | Outputs |
|---|---|---|---|
| `encoder` | for each photo | `pixels` | `crop`, `textures`, `quality` |
| `network`, if the model has one | for each photo | `crop` | `network_logits` |
| `head` | once | those outputs of all photos, concatenated, under PHOTOS_PREFIX | `probabilities`, `flags` |

Each stage holds its own parameters. The encoder is the same for all models.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import onnx
import safetensors.numpy
from onnx import helper, numpy_helper
from onnx.utils import Extractor

from ml.leaf.classification import FLAGS
from ml.leaf.encoder import LeafEncoder
from ml.leaf.model import TOP_CLASS_COUNT, LeafModel
from ml.leaf.portable import GRAPH_FILE, PARAMETERS_FILE, export_portable_files
from ml.leaf.textures import FEATURE_OUTPUTS
from ml.types.phone import PhoneCopy

PHOTOS_PREFIX = "photos/"
# How the outputs for several photos of one plant are combined, as in LeafEncoder and FineTunedNetwork.
REDUCTIONS = {"textures": "ReduceMean", "quality": "ReduceMax", "network_logits": "ReduceMean"}


def export_phone_copy(model: LeafModel, encoder: LeafEncoder) -> PhoneCopy | None:
    """Return the stages of `model`, or None if it is too large for a phone."""
    if not model.runs_on_phone:
        return None
    files = export_portable_files(model, encoder)
    whole = onnx.load_from_string(files[GRAPH_FILE])
    _embed_inputs(whole.graph, safetensors.numpy.load(files[PARAMETERS_FILE]))
    network_outputs = ["network_logits"] if model.network else []
    whole.graph.value_info.extend(map(_declare_matrix, network_outputs))
    extractor = Extractor(whole)

    stages = {"encoder": extractor.extract_model(["pixels"], ["crop", *FEATURE_OUTPUTS])}
    if model.network:
        stages["network"] = extractor.extract_model(["crop"], network_outputs)
    stages["head"] = extractor.extract_model([*FEATURE_OUTPUTS, *network_outputs], ["probabilities", "flags"])
    _reduce_inputs(stages["head"].graph)
    contents = {name: stage.SerializeToString() for name, stage in stages.items()}
    return PhoneCopy(contents, model.classes, FLAGS, TOP_CLASS_COUNT)


def _embed_inputs(graph: onnx.GraphProto, arrays: Mapping[str, np.ndarray]) -> None:
    """Replace the inputs that `arrays` names with constants, in the order of the inputs."""
    constants = [
        numpy_helper.from_array(arrays[value.name], value.name) for value in graph.input if value.name in arrays
    ]
    graph.initializer.extend(constants)
    _replace_inputs(graph, [value for value in graph.input if value.name not in arrays])


def _reduce_inputs(graph: onnx.GraphProto) -> None:
    """Replace each input `(1, width)` with an input `(photos, width)` and its reduction."""
    names = [value.name for value in graph.input]
    axis = numpy_helper.from_array(np.array([0], np.int64), PHOTOS_PREFIX + "axis")
    graph.initializer.append(axis)
    for name in names:
        graph.node.insert(0, helper.make_node(REDUCTIONS[name], [PHOTOS_PREFIX + name, axis.name], [name]))
    _replace_inputs(graph, [_declare_matrix(PHOTOS_PREFIX + name) for name in names])


def _replace_inputs(graph: onnx.GraphProto, inputs: Sequence[onnx.ValueInfoProto]) -> None:
    del graph.input[:]
    graph.input.extend(inputs)


def _declare_matrix(name: str) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [None, None])
