"""Running a stored ONNX network on a PyTorch device. The `onnxruntime` package has no CUDA provider."""

import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from onnx import helper, numpy_helper

from ml.networks.devices import MicroBatcher
from ml.networks.operators import OPERATORS
from ml.networks.runtime import GPU_BATCH_SIZE, Runtime, load_onnx

PROBE_TOLERANCE = 0.02  # relative to the largest output; CUDA rounds a convolution's inputs to 11 bits


class UnsupportedGraphError(ValueError):
    """The interpreter cannot reproduce the result of ONNX Runtime."""


class OnnxInterpreter:
    """Evaluates the nodes of a graph for one image of a fixed size, vectorised over a batch by `torch.vmap`."""

    def __init__(self, content: bytes, device: str) -> None:
        """Raise UnsupportedGraphError unless the graph gives ONNX Runtime's result for a random image."""
        graph = _fold_constants(content).graph
        if unsupported := {node.op_type for node in graph.node} - OPERATORS.keys():
            raise UnsupportedGraphError(f"it has the unsupported operators {', '.join(sorted(unsupported))}")
        self._device = device
        self._batcher = MicroBatcher(GPU_BATCH_SIZE)
        self._constants = {tensor.name: self._load_constant(tensor) for tensor in graph.initializer}
        self._nodes = [
            (OPERATORS[node.op_type], list(node.input), list(node.output), _read_attributes(node))
            for node in graph.node
        ]
        self._output_names = [output.name for output in graph.output]
        self._use_counts = Counter([*(name for node in graph.node for name in node.input), *self._output_names])
        self._verify(content, [dimension.dim_value for dimension in graph.input[0].type.tensor_type.shape.dim])

    @torch.inference_mode()
    def run(self, pixels: np.ndarray) -> list[np.ndarray]:
        """This is an `ml.networks.runtime.Network`."""

        def run_micro_batch(micro_batch: slice) -> list[np.ndarray]:
            images = torch.tensor(pixels[micro_batch, None], device=self._device)
            return [output.flatten(0, 1).cpu().numpy() for output in torch.vmap(self._evaluate_nodes)(images)]

        outputs = self._batcher.map(run_micro_batch, len(pixels))
        return [np.concatenate(output) for output in zip(*outputs, strict=True)]

    def _evaluate_nodes(self, pixels: torch.Tensor) -> list[torch.Tensor]:
        values = self._constants | {"": None, "pixels": pixels}  # an omitted optional input has an empty name
        remaining_uses = self._use_counts.copy()
        for compute, input_names, output_names, attributes in self._nodes:
            result = compute(*(values[name] for name in input_names), **attributes)
            values.update(zip(output_names, result if isinstance(result, tuple) else [result], strict=True))
            for name in input_names:
                remaining_uses[name] -= 1
                if not remaining_uses[name]:
                    del values[name]
        return [values[name] for name in self._output_names]  # type: ignore[misc]

    def _load_constant(self, tensor: onnx.TensorProto) -> torch.Tensor:
        """Integers are shapes and axes. They stay on the CPU, where reading them does not synchronise the device."""
        constant = torch.tensor(numpy_helper.to_array(tensor))
        return constant.to(self._device) if constant.is_floating_point() else constant

    def _verify(self, content: bytes, input_shape: list[int]) -> None:
        pixels = np.random.default_rng(0).integers(256, size=input_shape, dtype=np.uint8)
        expected_outputs = load_onnx(content, runtime=Runtime.ONNX_RUNTIME)(pixels)
        try:
            actual_outputs = self.run(pixels)
        except (TypeError, ValueError, LookupError, RuntimeError) as error:  # such as an attribute that OPERATORS lacks
            raise UnsupportedGraphError(f"a node failed: {error!r}") from error
        for actual, expected in zip(actual_outputs, expected_outputs, strict=True):
            tolerance = PROBE_TOLERANCE * np.abs(expected).max()
            if actual.shape != expected.shape or not np.allclose(actual, expected, atol=tolerance):
                raise UnsupportedGraphError("its output for a random image differs from that of ONNX Runtime")


def _fold_constants(content: bytes) -> onnx.ModelProto:
    """Return the model with its shape arithmetic and its quantised weights evaluated."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC  # standard operators only
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "folded.onnx")
        options.optimized_model_filepath = str(path)
        onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
        return onnx.load(path)


def _read_attributes(node: onnx.NodeProto) -> dict[str, object]:
    values = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
    return {name: value.decode() if isinstance(value, bytes) else value for name, value in values.items()}
