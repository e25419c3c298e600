"""From a leaf's crop to its texture statistics and its quality measures."""

from pathlib import Path

import torch
from torch import Tensor

from ml.leaf.graph.images import (
    compute_histogram_quantile,
    compute_laplacian,
    convert_to_grey,
    detect_plant_colour,
    reduce_planes,
)
from ml.leaf.graph.logarithm import MatrixLogarithm
from ml.leaf.textures import CHANNEL_COUNTS, COVARIANCE_DEPTHS
from ml.networks.backbones import PixelNetwork, compute_moments, create_backbone
from ml.networks.devices import use_half_precision
from ml.networks.runtime import MOBILENET

OUTPUT_BLOCKS = (2, 5, 7, 9, 11, 14, 15)  # of MobileNetV3, at strides from 4 to 32
MAX_BLACK_LEVEL = 12
MAX_NOISE_DETAIL = 2  # the standard deviation of the Laplacian that 8-bit quantisation and JPEG artefacts produce


class FeatureExtractor(PixelNetwork):
    """Returns the arrays that `ml.leaf.textures.FEATURE_OUTPUTS` and `SALIENCY_OUTPUTS` name."""

    def __init__(self, weights_directory: Path | None) -> None:
        super().__init__()
        mobilenet = create_backbone(MOBILENET, weights_directory)
        self.stem = torch.nn.Sequential(mobilenet.conv_stem, mobilenet.bn1)
        self.blocks = torch.nn.ModuleList(block for stage in mobilenet.blocks for block in stage)
        self.logarithms = torch.nn.ModuleList(MatrixLogarithm(CHANNEL_COUNTS[depth]) for depth in COVARIANCE_DEPTHS)

    def forward(self, pixels: Tensor) -> list[Tensor]:
        statistics = []
        centred_maps = []
        stds = []
        for feature_map in self._compute_feature_maps(pixels):
            mean, std, centred = compute_moments(feature_map)
            statistics += [mean, std]
            centred_maps.append(centred)
            stds.append(std)

        whitenings = []
        for depth, compute_logarithm in zip(COVARIANCE_DEPTHS, self.logarithms, strict=True):
            activations = centred_maps[depth].flatten(2)
            logarithm, whitening = compute_logarithm(activations @ activations.transpose(1, 2) / activations.shape[2])
            statistics.append(logarithm)
            whitenings.append(whitening)
        return [torch.cat(statistics, dim=1), measure_quality(pixels), *centred_maps, *stds, *whitenings]

    def _compute_feature_maps(self, pixels: Tensor) -> list[Tensor]:
        """Return `(batch, channels, rows, columns)` for each of OUTPUT_BLOCKS, in float32."""
        feature_maps = []
        with use_half_precision(pixels.device):
            feature_map = self.stem(self.normalise_pixels(pixels))
            for index, block in enumerate(self.blocks):
                feature_map = block(feature_map)
                if index in OUTPUT_BLOCKS:
                    feature_maps.append(feature_map.float())
        return feature_maps


def measure_quality(images: Tensor) -> Tensor:
    """Return `(batch, 3)`: brightness (of 255), sharpness, and the fraction of plant among the non-black pixels."""
    planes = images.permute(0, 3, 1, 2).float()
    coarse_planes = reduce_planes(planes, 4)
    levels = coarse_planes.amax(dim=1).flatten(1)
    histogram = levels.new_zeros(levels.shape[0], 256).scatter_add(1, levels.long(), torch.ones_like(levels))
    brightness = compute_histogram_quantile(histogram, 0.98)

    is_visible = (levels > MAX_BLACK_LEVEL).float()
    is_plant = detect_plant_colour(coarse_planes).flatten(1).float()
    plant_fraction = (is_plant * is_visible).sum(dim=1) / is_visible.sum(dim=1).clamp(min=1)

    # The ratio of fine to coarse detail depends little on the contrast, or on the number of edges.
    grey = convert_to_grey(planes)
    fine_detail, coarse_detail = (
        compute_laplacian(reduce_planes(grey, factor)).flatten(1).std(dim=1, unbiased=False) for factor in (2, 8)
    )
    # Under heavy blur the fine detail is only noise while the coarse detail still falls, so the ratio would rise again.
    signal_weight = (fine_detail - MAX_NOISE_DETAIL).clamp(0, 1)
    sharpness = signal_weight * fine_detail / (coarse_detail + 0.5)
    return torch.stack([brightness, sharpness, plant_fraction], dim=1)
