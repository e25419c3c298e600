"""Storing an ONNX graph's weights as integers. A runtime converts them back to float32 when it loads the graph."""

import math

import numpy as np
import onnx
from onnx import helper, numpy_helper

MIN_QUANTISED_SIZE = 512  # smaller tensors would save little
MIN_8_BIT_SIZE = 50_000  # smaller tensors are the early and the depthwise layers, where rounding harms most


def quantise_weights(content: bytes, dtype: type[np.signedinteger]) -> bytes:
    """Return the graph with its largest weight tensors as `dtype`, and one scale for each slice of their first axis."""
    model = onnx.load_from_string(content)
    initialisers = []
    nodes = []
    for tensor in model.graph.initializer:
        is_large_matrix = len(tensor.dims) > 1 and math.prod(tensor.dims) >= MIN_QUANTISED_SIZE
        if tensor.data_type != onnx.TensorProto.FLOAT or not is_large_matrix:
            initialisers.append(tensor)
            continue
        weights = numpy_helper.to_array(tensor)
        tensor_type = dtype if weights.size >= MIN_8_BIT_SIZE else np.int16
        magnitudes = np.abs(weights).max(axis=tuple(range(1, weights.ndim)), keepdims=True)
        scales = np.maximum(magnitudes / np.iinfo(tensor_type).max, np.finfo(np.float32).tiny)
        integer_name, scale_name, float_name = (f"{tensor.name}.{suffix}" for suffix in ("integer", "scale", "float"))
        initialisers.append(numpy_helper.from_array((weights / scales).round().astype(tensor_type), integer_name))
        initialisers.append(numpy_helper.from_array(scales, scale_name))
        nodes.append(helper.make_node("Cast", [integer_name], [float_name], to=onnx.TensorProto.FLOAT))
        nodes.append(helper.make_node("Mul", [float_name, scale_name], [tensor.name]))
    source = model.graph
    graph = helper.make_graph([*nodes, *source.node], source.name, source.input, source.output, initialisers)
    model.graph.CopyFrom(graph)
    return model.SerializeToString()
