"""The further frozen backbones of the recipe "large". A model stores them, since the shared encoder lacks them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import batched
from typing import Self

import numpy as np
from PIL import Image

from ml.contract import Features, ProgressCallback, TrainingConfig, ignore_progress
from ml.leaf.encoder import count_photos, decode_photos
from ml.leaf.feature_matrix import FeatureMatrix
from ml.leaf.textures import BLOCK_VARIANCES, BLOCK_WIDTHS
from ml.networks.runtime import GPU_BATCH_SIZE, Network, load_onnx

LARGE_BACKBONES = ("vit_small_patch14_dinov2.lvd142m", "convnext_tiny.fb_in22k_ft_in1k")
INPUT_SIZE_PX = (224, 224)


@dataclass(frozen=True)
class LargeBackbone:
    onnx: bytes  # each output is a block of features

    @classmethod
    def export_all(cls, config: TrainingConfig) -> list[Self]:
        from ml.networks.backbones import MomentBackbone  # imports PyTorch, which inference does not need

        names = [config.backbone] if config.backbone else LARGE_BACKBONES
        return [cls(MomentBackbone(name, INPUT_SIZE_PX, config.weights_directory).to_onnx(np.int16)) for name in names]

    def compute_blocks(self, features: Sequence[Features]) -> list[np.ndarray]:
        """Return blocks `(observations, width)`, each averaged over the observation's photos."""
        photos = [photo for observation in features for photo in decode_photos(observation)]
        pixels = np.stack([np.asarray(photo.resize(INPUT_SIZE_PX, Image.Resampling.BILINEAR)) for photo in photos])
        counts = np.array(list(map(count_photos, features)))
        return [np.add.reduceat(block, counts.cumsum() - counts) / counts[:, None] for block in self._network(pixels)]

    @cached_property
    def _network(self) -> Network:
        return load_onnx(self.onnx)


def build_feature_matrix(
    features: Sequence[Features], backbones: Sequence[LargeBackbone], progress: ProgressCallback = ignore_progress
) -> FeatureMatrix:
    """Return the texture statistics, followed by the features of `backbones`. Each backbone gets equal variance."""
    if not backbones or not features:
        return FeatureMatrix(features, np.empty((len(features), 0), np.float16))
    chunks = []
    for index, batch in enumerate(batched(features, GPU_BATCH_SIZE, strict=False)):
        progress(index * GPU_BATCH_SIZE / len(features))
        blocks_by_backbone = [backbone.compute_blocks(batch) for backbone in backbones]
        chunks.append(np.hstack([block for blocks in blocks_by_backbone for block in blocks], dtype=np.float16))
    widths = [block.shape[1] for blocks in blocks_by_backbone for block in blocks]
    variances = [1 / len(blocks) for blocks in blocks_by_backbone for _ in blocks]
    return FeatureMatrix(features, np.concatenate(chunks), [*BLOCK_WIDTHS, *widths], [*BLOCK_VARIANCES, *variances])
