"""Encoding of a profile photo, and the prediction that needs no trained model."""

from collections.abc import Sequence
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image

from ml.contract import Features, UnreadableFileError
from ml.horizons.colours import compute_chips
from ml.horizons.description import build_prediction
from ml.horizons.layout import GRID_SIZE
from ml.horizons.proposal import propose_layout
from ml.horizons.scene import Scene
from ml.io.images import decode_upright, read_upright_size
from ml.near_duplicates import compute_perceptual_hash
from ml.networks.runtime import MOBILENET, Network, load_onnx
from ml.photo_encoder import PhotoEncoder
from ml.types.predictions import ProfilePrediction


class ProfileEncoder(PhotoEncoder):
    """Caches the `pixels` on the grid, since each campaign trains its own network on them.

    The other features are the upright photo's `size`, and `gist`, the backbone's global embedding.
    """

    name = f"{MOBILENET}/pit-1"
    graph_name = name

    _backbone: Network | None = None

    def export_graph(self, weights_directory: Path | None) -> bytes:
        from ml.networks.backbones import ProfileBackbone

        return ProfileBackbone(weights_directory).to_onnx()

    def prepare(self) -> None:
        if self._backbone is None:
            self._backbone = load_onnx(self.load_graph(), self._thread_count, self.runtime)
        compute_chips()  # fills the cache

    def encode(self, observations: Sequence[Sequence[IO[bytes]]]) -> list[Features | UnreadableFileError]:
        results = [_decode_photo(files[0]) for files in observations]
        if decoded := [result for result in results if isinstance(result, dict)]:
            embeddings = self.compute_embeddings(np.stack([features["pixels"] for features in decoded]))
            for features, embedding in zip(decoded, embeddings, strict=True):
                features["gist"] = embedding
        return results

    def run_backbone(self, pixels: np.ndarray) -> list[np.ndarray]:
        """Return the backbone's outputs for uint8 `pixels` `(batch, GRID_SIZE, GRID_SIZE, 3)`."""
        self.prepare()
        assert self._backbone
        return self._backbone(pixels)

    def compute_embeddings(self, pixels: np.ndarray) -> np.ndarray:
        """Return the global embeddings of `pixels` `(batch, GRID_SIZE, GRID_SIZE, 3)`."""
        *_, embeddings = self.run_backbone(pixels)
        return embeddings

    def propose_prediction(self, features: Features) -> ProfilePrediction:
        """Return horizons without classes."""
        layout, probabilities = propose_layout(self.segment_scene(features))
        return build_prediction(layout, probabilities, features)

    def segment_scene(self, features: Features) -> Scene:
        texture_maps, *_ = self.run_backbone(features["pixels"][None])
        return Scene.from_photo(features["pixels"], texture_maps[0])

    def compute_compact_features(self, features: Features) -> Features:
        perceptual_hash = compute_perceptual_hash(Image.fromarray(features["pixels"]))
        return {"signatures": perceptual_hash[None], "embedding": features["gist"].astype(np.float16)}


def _decode_photo(file: IO[bytes]) -> Features | UnreadableFileError:
    try:
        size = read_upright_size(file)
        photo = decode_upright(file, lambda _: (GRID_SIZE, GRID_SIZE))
    except UnreadableFileError as error:
        return error
    return {"pixels": np.asarray(photo), "size": np.array(size)}
