"""Exporting PyTorch modules to ONNX."""

import io
import warnings
from collections.abc import Mapping, Sequence

import onnx
import torch

OPSET_VERSION = 20


def trace_to_onnx(
    module: torch.nn.Module,
    example_inputs: Mapping[str, torch.Tensor],
    output_names: Sequence[str] | None = None,
    dynamic_axes: Mapping[str, Mapping[int, str]] | None = None,
) -> bytes:
    """Export `module` by tracing it on `example_inputs`, whose keys become the input names.

    The default exporter is 40 times slower, which a first start would wait for, and needs a proof of every shape that
    depends on a tensor's values.
    """
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # the tracer warns about each constant tensor
        torch.onnx.export(
            module.cpu().eval(),
            tuple(example_inputs.values()),
            buffer,  # type: ignore[arg-type]
            input_names=list(example_inputs),
            output_names=output_names,
            dynamic_axes=dynamic_axes,
            opset_version=OPSET_VERSION,
            dynamo=False,
        )
    return buffer.getvalue()


def shorten_names(content: bytes) -> bytes:
    """Return a graph without subgraphs, with its intermediate tensors numbered and its nodes unnamed."""
    model = onnx.load_from_string(content)
    graph_outputs = {output.name for output in model.graph.output}
    short_names: dict[str, str] = {}
    for node in model.graph.node:
        node.ClearField("name")
        for name in node.output:
            if name not in graph_outputs:
                short_names[name] = str(len(short_names))
        for names in (node.input, node.output):
            names[:] = [short_names.get(name, name) for name in names]
    return model.SerializeToString()
