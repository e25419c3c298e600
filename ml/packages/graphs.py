"""Static checks of a package's ONNX graphs, and the removal of their metadata."""

from collections.abc import Mapping
from typing import Any

import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]

from ml.packages.errors import PackageError

MAX_NODE_COUNT = 20_000
STANDARD_DOMAINS = ("", "ai.onnx")
ORT_FORMAT_IDENTIFIER = b"ORTM"  # at offset 4, it makes ONNX Runtime parse the file as another format

# Feed-forward operators on tensors. None has a subgraph, state, randomness, or an output shape that data determines.
ALLOWED_OPERATORS = frozenset(
    """
    Abs Add And ArgMax ArgMin Atan Attention AveragePool BatchNormalization Cast CastLike Ceil Clip Concat Constant
    ConstantOfShape Conv ConvTranspose Cos CumSum DepthToSpace Div Einsum Elu Equal Erf Exp Expand EyeLike Flatten
    Floor Gather GatherElements GatherND Gelu Gemm GlobalAveragePool GlobalMaxPool Greater GreaterOrEqual GridSample
    GroupNormalization HardSigmoid HardSwish Identity InstanceNormalization IsInf IsNaN LayerNormalization LeakyRelu
    Less LessOrEqual Log LogSoftmax LpNormalization MatMul Max MaxPool Mean Min Mish Mod Mul Neg Not Or PRelu Pad Pow
    Range Reciprocal ReduceL1 ReduceL2 ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum
    ReduceSumSquare Relu Reshape Resize Round ScatterElements ScatterND Selu Shape Sigmoid Sign Sin Size Slice Softmax
    Softplus SpaceToDepth Split Sqrt Squeeze Sub Sum Tanh Tile TopK Transpose Trilu Unsqueeze Where Xor
    """.split()  # noqa: SIM905
)
# The index of an operator's first input whose values determine the shape of its output.
_FIRST_SHAPE_INPUT = {
    **dict.fromkeys(["ConstantOfShape", "Range"], 0),
    **dict.fromkeys(
        ["Expand", "Pad", "Reshape", "Resize", "Slice", "Split", "Squeeze", "Tile", "TopK", "Unsqueeze"], 1
    ),
    **{operator: 1 for operator in ALLOWED_OPERATORS if operator.startswith("Reduce")},
}
_TENSOR_FREE_ATTRIBUTES = (
    *(onnx.AttributeProto.FLOAT, onnx.AttributeProto.INT, onnx.AttributeProto.STRING),
    *(onnx.AttributeProto.FLOATS, onnx.AttributeProto.INTS),
)


def check_graphs(files: Mapping[str, bytes]) -> None:
    """Raise PackageError unless each graph among a package's `files`, by member name, is a feed-forward network."""
    for name, content in files.items():
        if name.endswith(".onnx"):
            model = _parse_model(name, content)
            _check_operators(name, model)
            _check_tensors(name, model.graph)
            if name.startswith("model/"):  # only these run in the shared worker
                _check_static_shapes(name, model.graph)


def remove_graph_metadata(content: bytes) -> bytes:
    """Return the graph without its annotations, in which PyTorch's exporter records paths of the machine."""
    model = onnx.load_model_from_string(content)
    graph = model.graph
    values = [*graph.input, *graph.output, *graph.value_info]
    messages: list[Any] = [model, graph, *graph.node, *graph.initializer, *values]
    for message in messages:
        message.ClearField("doc_string")
        message.ClearField("metadata_props")
    return model.SerializeToString()


def _parse_model(name: str, content: bytes) -> onnx.ModelProto:
    try:
        model = onnx.load_model_from_string(content)
    except DecodeError as error:
        raise PackageError(f"{name} is not an ONNX graph.") from error
    if content[4:8] == ORT_FORMAT_IDENTIFIER:
        raise PackageError(f"{name} is not an ONNX graph.")
    if not 0 < len(model.graph.node) <= MAX_NODE_COUNT:
        raise PackageError(f"{name} has {len(model.graph.node):,} nodes, expected 1 to {MAX_NODE_COUNT:,}.")
    return model


def _check_operators(name: str, model: onnx.ModelProto) -> None:
    if model.functions or model.training_info:
        raise PackageError(f"{name} defines functions or training steps, which are not allowed.")
    for node in model.graph.node:
        if node.domain not in STANDARD_DOMAINS:
            raise PackageError(f"{name} uses the operator domain {node.domain[:50]!r}, which is not allowed.")
        if node.op_type not in ALLOWED_OPERATORS:
            raise PackageError(f"{name} uses the operator {node.op_type[:50]!r}, which is not allowed.")
        for attribute in node.attribute:
            is_allowed_type = attribute.type in (*_TENSOR_FREE_ATTRIBUTES, onnx.AttributeProto.TENSOR)
            if not is_allowed_type or attribute.HasField("g") or attribute.graphs:
                raise PackageError(
                    f"{name}: a {node.op_type} node has a subgraph or another attribute that is not allowed."
                )


def _check_tensors(name: str, graph: onnx.GraphProto) -> None:
    if graph.sparse_initializer:
        raise PackageError(f"{name} has sparse tensors, which are not allowed.")
    tensors = [*graph.initializer, *(attribute.t for node in graph.node for attribute in node.attribute)]
    if any(tensor.data_location != onnx.TensorProto.DEFAULT or tensor.external_data for tensor in tensors):
        raise PackageError(f"{name} refers to external data, which is not allowed.")


def _check_static_shapes(name: str, graph: onnx.GraphProto) -> None:
    """Refuse a shape that depends on input values: the graph could pass its trial run, and exhaust memory later."""
    constants = {"", *(tensor.name for tensor in graph.initializer)} - {value.name for value in graph.input}
    variables = {value.name for value in graph.input}
    for node in graph.node:
        if not all(value in constants or value in variables for value in node.input):
            raise PackageError(f"{name}: expected nodes in topological order, got a {node.op_type} before its inputs.")
        shape_inputs = node.input[_FIRST_SHAPE_INPUT.get(node.op_type, len(node.input)) :]
        if not variables.isdisjoint(shape_inputs):
            raise PackageError(f"{name}: the output shape of a {node.op_type} node depends on pixel values.")
        is_constant = node.op_type in ("Shape", "Size") or variables.isdisjoint(node.input)
        (constants if is_constant else variables).update(filter(None, node.output))
