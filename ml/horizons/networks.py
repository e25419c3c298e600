"""The segmentation networks. Each returns logits `(batch, 1 + classes, rows, columns)`, the background first."""

from collections.abc import Sequence
from pathlib import Path

import segmentation_models_pytorch as smp
import torch
from segmentation_models_pytorch.decoders.fpn.decoder import FPNDecoder
from segmentation_models_pytorch.decoders.unetplusplus.decoder import UnetPlusPlusDecoder
from torch import nn
from torch.nn import functional

from ml.horizons.layout import GRID_SIZE
from ml.networks.backbones import PixelNetwork, get_weights_options
from ml.networks.runtime import MOBILENET

RESNET = "resnet34.a1_in1k"


class HeadEnsemble(PixelNetwork):
    """Several heads on one encoder. Each head omits one fold in training, and inference averages their logits."""

    size_px = (GRID_SIZE, GRID_SIZE)
    encoder: nn.Module
    heads: nn.ModuleList

    def encode_pixels(self, pixels: torch.Tensor) -> list[torch.Tensor]:
        """Return the feature maps of the encoder's stages, starting with its input."""
        return self.encoder(self.normalise_pixels(pixels))

    def forward(self, pixels: torch.Tensor) -> list[torch.Tensor]:
        feature_maps = self.encode_pixels(pixels)
        return [torch.stack([head(feature_maps) for head in self.heads]).mean(dim=0)]


class RowContextFpn(HeadEnsemble):
    """The network of the recipes "quick" and "full"."""

    def __init__(self, class_count: int, head_count: int, weights_directory: Path | None) -> None:
        super().__init__()
        weights_options = get_weights_options(MOBILENET, weights_directory)
        encoder = smp.encoders.get_encoder(f"tu-{MOBILENET}", weights=True, **weights_options)
        self.encoder = encoder
        self.heads = nn.ModuleList(_RowContextHead(encoder.out_channels, class_count) for _ in range(head_count))


class _RowContextHead(nn.Module):
    """A small FPN with dilated convolutions over the row means, since a horizon's class depends on its neighbours."""

    def __init__(self, encoder_channels: Sequence[int], class_count: int) -> None:
        super().__init__()
        self.pyramid = FPNDecoder(encoder_channels, pyramid_channels=32, segmentation_channels=32, dropout=0.1)
        self.local_projection = nn.Sequential(nn.Conv2d(32 + 3, 32, 1), nn.ReLU())
        self.row_projection = nn.Conv1d(32 + 3 + 1, 48, 1)
        self.context_blocks = nn.ModuleList(
            nn.Sequential(nn.Conv1d(48, 48, 3, padding=dilation, dilation=dilation), nn.GroupNorm(4, 48), nn.ReLU())
            for dilation in (2, 4, 8, 16)
        )
        self.context_projection = nn.Conv1d(48, 32, 1)
        self.classifier = nn.Sequential(nn.Conv2d(32, 32, 1), nn.ReLU(), nn.Conv2d(32, 1 + class_count, 1))

    def forward(self, feature_maps: list[torch.Tensor]) -> torch.Tensor:
        colour = functional.avg_pool2d(feature_maps[0], 4)
        local = self.local_projection(torch.cat([self.pyramid(feature_maps), colour], dim=1))
        depth = torch.linspace(-2, 2, local.shape[2], device=local.device).expand(len(local), 1, -1)
        context = self.row_projection(torch.cat([local.mean(dim=3), colour.mean(dim=3), depth], dim=1))
        for block in self.context_blocks:
            context = context + block(context)
        return self.classifier(local + self.context_projection(context)[..., None])


class PaperUnetPlusPlus(HeadEnsemble):
    """The network of the recipe "paper". It has a single head, whatever `head_count` is."""

    def __init__(self, class_count: int, head_count: int, weights_directory: Path | None) -> None:
        super().__init__()
        weights_options = get_weights_options(RESNET, weights_directory)
        unet = smp.UnetPlusPlus(f"tu-{RESNET}", encoder_weights=True, **weights_options)
        self.encoder = unet.encoder
        self.heads = nn.ModuleList([_DeepSupervisionHead(unet.decoder, class_count)])


class _DeepSupervisionHead(nn.Module):
    """UNet++ nests four U-Nets of increasing depth. The library uses only the deepest; the paper averages all four."""

    OUTPUT_BLOCKS = ("x_3_3", "x_2_3", "x_1_3", "x_0_4")

    def __init__(self, decoder: UnetPlusPlusDecoder, class_count: int) -> None:
        super().__init__()
        self.decoder = decoder
        self.classifiers = nn.ModuleList()
        self._block_outputs: list[torch.Tensor] = []
        for name in self.OUTPUT_BLOCKS:
            block = decoder.blocks[name]
            self.classifiers.append(nn.Conv2d(block.conv2[0].out_channels, 1 + class_count, 1))
            block.register_forward_hook(lambda block, inputs, output: self._block_outputs.append(output))

    def forward(self, feature_maps: list[torch.Tensor]) -> torch.Tensor:
        try:
            self.decoder(feature_maps)
            block_outputs = self._block_outputs
        finally:  # a pass that ran out of memory must not leave outputs for the next one
            self._block_outputs = []
        size = feature_maps[0].shape[2:]
        logits = [
            functional.interpolate(classifier(output), size, mode="bilinear")
            for classifier, output in zip(self.classifiers, block_outputs, strict=True)
        ]
        return torch.stack(logits).mean(dim=0)
