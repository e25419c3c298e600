"""Pretrained networks in PyTorch. This module is imported only to export, to train, or to run on CUDA."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD

from ml.networks.export import trace_to_onnx
from ml.networks.quantisation import quantise_weights
from ml.networks.runtime import MOBILENET


def get_weights_options(backbone_name: str, weights_directory: Path | None) -> dict[str, Any]:
    """Return the arguments of `timm.create_model` that read the weights from `weights_directory`, if it is given."""
    if not weights_directory:
        return {}
    return {"pretrained_cfg_overlay": {"file": str(weights_directory / backbone_name / "model.safetensors")}}


def create_backbone(name: str, weights_directory: Path | None, **options: Any) -> Any:
    """Return timm's pretrained network `name`. `options` are arguments of `timm.create_model`."""
    if not timm.is_model(name):  # this also rejects timm's prefixes for other hubs and local directories
        raise ValueError(f'timm has no network "{name}". Try densenet121, resnet50 or inception_v3.')
    return timm.create_model(name, pretrained=True, **options, **get_weights_options(name, weights_directory))


def compute_moments(feature_map: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Return the means and the standard deviations `(batch, channels)`, and `feature_map` minus its means."""
    mean = feature_map.mean(dim=(2, 3), keepdim=True)
    centred = feature_map - mean
    return mean.flatten(1), (centred * centred).mean(dim=(2, 3)).sqrt(), centred


class PixelNetwork(torch.nn.Module):
    """Takes pixels `(batch, height, width, 3)` from 0 to 255, so that an exported file needs no preprocessing."""

    size_px: tuple[int, int]  # the width and the height of the export's input
    mean: torch.Tensor
    std: torch.Tensor

    def __init__(
        self, mean: Sequence[float] = IMAGENET_DEFAULT_MEAN, std: Sequence[float] = IMAGENET_DEFAULT_STD
    ) -> None:
        super().__init__()
        self.register_buffer("mean", 255 * torch.tensor(mean).view(1, 3, 1, 1))
        self.register_buffer("std", 255 * torch.tensor(std).view(1, 3, 1, 1))

    def normalise_pixels(self, pixels: torch.Tensor) -> torch.Tensor:
        """Return standardised floats `(batch, 3, height, width)`."""
        return (pixels.permute(0, 3, 1, 2).float() - self.mean) / self.std

    def to_onnx(self, weight_type: type[np.signedinteger] | None = None) -> bytes:
        """Return a graph for one image of `size_px`, with its weights in float32 or quantised to `weight_type`."""
        width, height = self.size_px
        content = trace_to_onnx(self, {"pixels": torch.zeros((1, height, width, 3), dtype=torch.uint8)})
        return quantise_weights(content, weight_type) if weight_type else content


class MomentBackbone(PixelNetwork):
    """Returns the channels' means and standard deviations `(batch, 2 * channels)` at four evenly spaced depths."""

    DEPTH_COUNT = 4

    def __init__(self, backbone_name: str, size_px: tuple[int, int], weights_directory: Path | None) -> None:
        backbone = create_backbone(backbone_name, weights_directory, num_classes=0)
        super().__init__(backbone.pretrained_cfg["mean"], backbone.pretrained_cfg["std"])
        if hasattr(backbone, "set_input_size"):  # a transformer, whose position embeddings depend on the size
            backbone.set_input_size(img_size=size_px[::-1])
        self.backbone = backbone
        self.size_px = size_px

    def forward(self, pixels: torch.Tensor) -> list[torch.Tensor]:
        feature_maps = self.backbone.forward_intermediates(self.normalise_pixels(pixels), intermediates_only=True)
        selected_maps = feature_maps[:: -(len(feature_maps) // self.DEPTH_COUNT or 1)][: self.DEPTH_COUNT]
        return [torch.cat(compute_moments(feature_map)[:2], dim=1) for feature_map in selected_maps]


class ProfileBackbone(PixelNetwork):
    """Returns feature maps `(batch, rows, columns, channels)` at strides 4 and 8, and an embedding `(batch, 1280)`."""

    size_px = (256, 256)

    def __init__(self, weights_directory: Path | None) -> None:
        super().__init__()
        self.mobilenet = create_backbone(MOBILENET, weights_directory)

    def forward(self, pixels: torch.Tensor) -> list[torch.Tensor]:
        # Without reflection padding, the image's borders would look like thin horizons.
        padded = torch.nn.functional.pad(self.normalise_pixels(pixels), (32,) * 4, mode="reflect")
        last_map, (fine_map, coarse_map) = self.mobilenet.forward_intermediates(padded, indices=[1, 2])
        embedding = torch.nn.functional.normalize(self.mobilenet.forward_head(last_map, pre_logits=True))
        return [
            fine_map[..., 8:-8, 8:-8].permute(0, 2, 3, 1),
            coarse_map[..., 4:-4, 4:-4].permute(0, 2, 3, 1),
            embedding,
        ]
