"""Image operations on tensors. They round as Pillow and SciPy do, which computed the features of earlier releases."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional


class ResamplingFilter(NamedTuple):
    radius: float
    compute_weights: Callable[[Tensor], Tensor]  # from the offsets to the output pixel's centre


BILINEAR = ResamplingFilter(1.0, lambda offsets: (1 - offsets.abs()).clamp(min=0))
BOX = ResamplingFilter(0.5, lambda offsets: ((offsets > -0.5) & (offsets <= 0.5)).float())


def get_size(images: Tensor) -> Tensor:
    """Return the width and the height as floats `(2,)` on the CPU."""
    return torch.stack([torch.ones(()) * images.shape[2], torch.ones(()) * images.shape[1]])


def create_range(length: Tensor) -> Tensor:
    """Return the integers below the scalar `length`. Converting it to `int` would fix its value in the trace."""
    return torch.arange(length.long())  # type: ignore[call-overload]


def resize(images: Tensor, size: Tensor, box: Tensor | None = None, kernel: ResamplingFilter = BILINEAR) -> Tensor:
    """Return the content of `box` at `size`, as floats. The ONNX operator Resize cannot match Pillow's antialiasing.

    Args:
        size: The output's width and height, on the CPU.
        box: Left, top, right and bottom in pixels, on the CPU. The default is the whole image.
    """
    if box is None:
        box = torch.cat([torch.zeros(2), get_size(images)])
    by_column = _resample_first_axis(images.permute(2, 0, 1, 3), box[0], box[2], size[0], kernel)
    by_row = _resample_first_axis(by_column.permute(2, 1, 0, 3), box[1], box[3], size[1], kernel)
    return by_row.permute(1, 0, 2, 3)


def reduce_planes(planes: Tensor, factor: int) -> Tensor:
    """Return the rounded mean of each block of `factor` by `factor` pixels of `(batch, channels, height, width)`."""
    identity = torch.eye(int(planes.shape[1]), device=planes.device)
    kernel = identity[:, :, None, None].repeat(1, 1, factor, factor) / factor**2
    return _round_half_up(functional.conv2d(planes, kernel, stride=factor))  # five times as fast as AveragePool


def convert_to_grey(planes: Tensor) -> Tensor:
    """Return the ITU-R 601 luma `(batch, 1, height, width)` of RGB `planes`."""
    red, green, blue = planes.split(1, dim=1)
    return _round_half_up((19595 * red + 38470 * green + 7471 * blue) / 65536)


def compute_laplacian(planes: Tensor) -> Tensor:
    padded = functional.pad(planes, (1, 1, 1, 1), mode="replicate")
    return functional.conv2d(padded, planes.new_tensor([[[[0, 1, 0], [1, -4, 1], [0, 1, 0]]]]))


def detect_plant_colour(planes: Tensor) -> Tensor:
    """Return `(batch, 1, height, width)`: whether each pixel of RGB `planes` is between green and yellow."""
    red, green, blue = planes.split(1, dim=1)
    return (green > 0.95 * red) & (green > 1.12 * blue + 6)


def compute_histogram_quantile(counts: Tensor, quantile: float) -> Tensor:
    """Return `(batch,)`: the linearly interpolated quantile of the bin indices of `counts` `(batch, bins)`."""
    rank = quantile * (counts.sum(dim=1, keepdim=True) - 1)
    return (rank + 1 - counts.cumsum(dim=1)).clamp(0, 1).sum(dim=1)


def _resample_first_axis(
    pixels: Tensor, start: Tensor, stop: Tensor, length: Tensor, kernel: ResamplingFilter
) -> Tensor:
    centres = start + (create_range(length) + 0.5)[:, None] * (stop - start) / length
    kernel_scale = ((stop - start) / length).clamp(min=1)
    radius = kernel.radius * kernel_scale
    indices = _round_half_up(centres - radius) + create_range((2 * radius).ceil())
    valid_indices = indices.clamp(min=0).minimum(torch.ones(()) * pixels.shape[0] - 1)
    weights = kernel.compute_weights((indices + 0.5 - centres) / kernel_scale) * (indices == valid_indices).float()
    weights = weights / weights.sum(dim=1, keepdim=True)
    samples = pixels.flatten(1)[valid_indices.long().to(pixels.device)].float()  # (length, kernel size, other axes)
    return _round_half_up(weights[:, None].to(pixels.device) @ samples).reshape(-1, *pixels.shape[1:])


def _round_half_up(values: Tensor) -> Tensor:
    return (values + 0.5).floor()
