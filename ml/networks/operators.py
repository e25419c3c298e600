"""The ONNX operators of Spadework's networks, in PyTorch.

Each function takes a node's inputs by position, and its attributes by their ONNX names. `OnnxInterpreter` detects an
attribute value that a function ignores, by comparing the graph's output with that of ONNX Runtime.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import onnx
import torch
from torch import Tensor
from torch.nn import functional

_DTYPES = {onnx.TensorProto.FLOAT: torch.float32, onnx.TensorProto.INT64: torch.int64}
_PADDING_MODES = {"constant": "constant", "reflect": "reflect", "edge": "replicate"}


def _convolve(
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    *,
    strides: Sequence[int] = (1,),
    pads: Sequence[int] = (0, 0),
    dilations: Sequence[int] = (1,),
    group: int = 1,
    **_: Any,
) -> Tensor:
    convolve = functional.conv1d if x.ndim == 3 else functional.conv2d
    return convolve(x, weights, bias, strides, pads[: len(pads) // 2], dilations, group)


def _pool_maximum(
    x: Tensor,
    *,
    kernel_shape: list[int],
    strides: list[int],
    pads: Sequence[int] = (0, 0),
    ceil_mode: int = 0,
    **_: Any,
) -> Tensor:
    return functional.max_pool2d(x, kernel_shape, strides, list(pads[:2]), ceil_mode=bool(ceil_mode))


def _pool_average(
    x: Tensor,
    *,
    kernel_shape: list[int],
    strides: list[int],
    pads: Sequence[int] = (0, 0),
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    **_: Any,
) -> Tensor:
    return functional.avg_pool2d(x, kernel_shape, strides, list(pads[:2]), bool(ceil_mode), bool(count_include_pad))


def _multiply_matrices(
    a: Tensor, b: Tensor, c: Tensor | float = 0, *, alpha: float = 1, beta: float = 1, **transposes: int
) -> Tensor:
    return alpha * (a.T if transposes.get("transA") else a) @ (b.T if transposes.get("transB") else b) + beta * c


def _reduce(reduction: Callable[..., Tensor], x: Tensor, axes: Tensor, *, keepdims: int = 1, **_: Any) -> Tensor:
    return reduction(x, dim=axes.tolist(), keepdim=bool(keepdims))


def _reshape(x: Tensor, shape: Tensor, *, allowzero: int = 0) -> Tensor:
    return x.reshape([size if size or allowzero else x.shape[axis] for axis, size in enumerate(shape.tolist())])


def _unsqueeze(x: Tensor, axes: Tensor) -> Tensor:
    output_rank = x.ndim + len(axes)
    for axis in sorted((axes % output_rank).tolist()):
        x = x.unsqueeze(axis)
    return x


def _slice(x: Tensor, starts: Tensor, ends: Tensor, axes: Tensor, steps: Tensor | None = None) -> Tensor:
    slices = [slice(None)] * x.ndim
    for index, axis in enumerate(axes.tolist()):
        slices[axis] = slice(int(starts[index]), int(ends[index]), 1 if steps is None else int(steps[index]))
    return x[tuple(slices)]


def _gather(x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    selected = x.index_select(axis, indices.flatten().to(x.device) % x.shape[axis])
    return selected.reshape(*x.shape[:axis], *indices.shape, *x.shape[axis:][1:])


def _pad(x: Tensor, pads: Tensor, value: Tensor | None = None, *, mode: str = "constant") -> Tensor:
    """ONNX lists all leading widths, then all trailing ones. PyTorch lists pairs, from the last axis backwards."""
    widths = pads.reshape(2, -1).T.flip(0).flatten().tolist()
    if mode == "constant":
        return functional.pad(x, widths, value=0 if value is None else float(value))
    return functional.pad(x, widths[:4], _PADDING_MODES[mode])


def _resize(
    x: Tensor,
    region: Tensor | None,
    scales: Tensor | None,
    sizes: Tensor | None = None,
    *,
    mode: str = "nearest",
    coordinate_transformation_mode: str = "half_pixel",
    **_: Any,
) -> Tensor:
    if sizes is None:
        assert scales is not None
        sizes = torch.tensor(x.shape) * scales.cpu()
    size = sizes[2:].long().tolist()
    if mode == "nearest":
        return functional.interpolate(x, size)
    aligns_corners = coordinate_transformation_mode == "align_corners"
    return functional.interpolate(x, size, mode="bilinear", align_corners=aligns_corners)


OPERATORS: dict[str, Callable[..., Tensor | tuple[Tensor, ...]]] = {
    "Add": torch.add,
    "AveragePool": _pool_average,
    "BatchNormalization": lambda x, scale, bias, mean, variance, epsilon=1e-5, **_: functional.batch_norm(
        x, mean, variance, scale, bias, eps=epsilon
    ),
    "Cast": lambda x, to, **_: x.to(_DTYPES[to]),
    "Clip": torch.clamp,
    "Concat": lambda *inputs, axis: torch.cat(inputs, axis),
    "Conv": _convolve,
    "Div": torch.div,
    "Expand": lambda x, shape: x.expand(torch.broadcast_shapes(x.shape, shape.tolist())),
    "Flatten": lambda x, axis=1: x.reshape(math.prod(x.shape[:axis]), -1),
    "Gather": _gather,
    "Gelu": functional.gelu,
    "Gemm": _multiply_matrices,
    "GlobalAveragePool": lambda x: x.mean((2, 3), keepdim=True),
    "HardSigmoid": lambda x, alpha=0.2, beta=0.5: (alpha * x + beta).clamp(0, 1),
    "HardSwish": functional.hardswish,
    "Identity": lambda x: x,
    "InstanceNormalization": lambda x, scale, bias, epsilon=1e-5: functional.group_norm(
        x, x.shape[1], scale, bias, epsilon
    ),
    "LayerNormalization": lambda x, scale, bias=None, epsilon=1e-5, **_: functional.layer_norm(
        x, scale.shape, scale, bias, epsilon
    ),
    "MatMul": torch.matmul,
    "MaxPool": _pool_maximum,
    "Mul": torch.mul,
    "Pad": _pad,
    "ReduceL2": partial(_reduce, torch.linalg.vector_norm),
    "ReduceMean": partial(_reduce, torch.mean),
    "ReduceSum": partial(_reduce, torch.sum),
    "Relu": torch.relu,
    "Reshape": _reshape,
    "Resize": _resize,
    "Sigmoid": torch.sigmoid,
    "Slice": _slice,
    "Softmax": lambda x, axis=-1: x.softmax(axis),
    "Split": lambda x, sizes, axis=0: x.split(sizes.tolist(), axis),
    "Sqrt": torch.sqrt,
    "Squeeze": lambda x, axes: x.squeeze(axes.tolist()),
    "Sub": torch.sub,
    "Transpose": lambda x, perm: x.permute(perm),
    "Unsqueeze": _unsqueeze,
}
