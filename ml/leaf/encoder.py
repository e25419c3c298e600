"""From leaf photos to features.

| Key | Content |
|---|---|
| `textures` | `(TEXTURE_WIDTH,)` texture statistics, averaged over the photos |
| `quality` | brightness, sharpness and plant fraction, each the maximum over the photos |
| `signatures` | `(photos, 8, 80)` perceptual hashes |
| `box` | the crop of the first photo |
| `photo N` | the crop of each photo as a JPEG file, for a model's own networks |
| transient keys | the first photo's SALIENCY_OUTPUTS |
"""

import io
from collections.abc import Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image

from ml.contract import TRANSIENT_PREFIX, Features, UnreadableFileError
from ml.leaf.classification import DEFAULT_MIN_QUALITY, check_quality
from ml.leaf.pipeline import OnnxPipeline, Pipeline
from ml.leaf.textures import TEXTURE_WIDTH
from ml.networks.runtime import MOBILENET, Runtime
from ml.photo_encoder import PhotoEncoder
from ml.types.predictions import LeafPrediction

MAX_SALIENCY_BATCH_SIZE = 16
EMBEDDING_WIDTH = 512
MIN_PLANT_FRACTION = 0.02  # with no model, which could tell a brown leaf from soil


class LeafEncoder(PhotoEncoder):
    """Encodes one or more photos of a plant as the texture statistics of a frozen backbone."""

    name = f"{MOBILENET}/textures-1"
    graph_name = f"{MOBILENET}/leaf-graph-4"

    _pipeline: Pipeline | None = None

    def export_graph(self, weights_directory: Path | None) -> bytes:
        from ml.leaf.graph.network import LeafGraph

        return LeafGraph(weights_directory).to_onnx()

    def prepare(self) -> None:
        if self._pipeline:
            return
        if self.runtime == Runtime.ONNX_RUNTIME:
            self._pipeline = OnnxPipeline(self.load_graph(), self._thread_count)
        else:
            from ml.leaf.device_pipeline import DevicePipeline

            self._pipeline = DevicePipeline(self._weights_directory, self.runtime)

    def encode(self, observations: Sequence[Sequence[IO[bytes]]]) -> list[Features | UnreadableFileError]:
        """The transient features take 1 MB each, so they are omitted above MAX_SALIENCY_BATCH_SIZE observations."""
        if not observations:
            return []
        self.prepare()
        assert self._pipeline
        all_files = [file for files in observations for file in files]
        include_transient = len(observations) <= MAX_SALIENCY_BATCH_SIZE
        photos = iter(self._pipeline.encode_photos(all_files, include_transient=include_transient))
        return [_combine_photos(list(islice(photos, len(files)))) for files in observations]

    def propose_prediction(self, features: Features) -> LeafPrediction | None:
        """Return a prediction with flags and no class if the photo should be retaken, and otherwise None."""
        checks = check_quality(features["quality"][None], DEFAULT_MIN_QUALITY, MIN_PLANT_FRACTION)
        flags = [flag for flag, (is_raised,) in checks.items() if is_raised]
        return {"top": [], "confidence": 0.0, "flags": flags, "box": features["box"].tolist()} if flags else None

    def compute_compact_features(self, features: Features) -> Features:
        return {
            "signatures": features["signatures"],
            "embedding": (features["textures"] @ _get_random_projection()).astype(np.float16),
        }


def count_photos(features: Features) -> int:
    return len(features["signatures"])


def decode_photo(features: Features, index: int) -> Image.Image:
    """Return the crop of one of the observation's photos."""
    return Image.open(io.BytesIO(features[f"photo {index}"].tobytes()))


def decode_photos(features: Features) -> list[Image.Image]:
    return [decode_photo(features, index) for index in range(count_photos(features))]


def _combine_photos(results: Sequence[Features | UnreadableFileError]) -> Features | UnreadableFileError:
    photos = []
    for result in results:
        if isinstance(result, UnreadableFileError):
            return result
        photos.append(result)
    return {
        "textures": np.mean([photo["textures"] for photo in photos], axis=0).astype(np.float16),
        "quality": np.max([photo["quality"] for photo in photos], axis=0),  # one good photo is enough
        "signatures": np.stack([photo["signature"] for photo in photos]),
        "box": photos[0]["box"],
        **{f"photo {index}": photo["jpeg"] for index, photo in enumerate(photos)},
        **{name: array for name, array in photos[0].items() if name.startswith(TRANSIENT_PREFIX)},
    }


@cache
def _get_random_projection() -> np.ndarray:
    return np.random.RandomState(0).choice(np.array([-1, 1], np.float32), (TEXTURE_WIDTH, EMBEDDING_WIDTH))
