"""From photo files to the leaf graph's features, through ONNX Runtime on a CPU.

The graph runs in stages, so that Pillow can decode each JPEG at the smallest scale that a stage needs.
"""

import io
from collections.abc import Mapping, Sequence
from typing import IO, Protocol

import numpy as np
import onnx
from onnx.utils import Extractor
from PIL import Image

from ml.contract import TRANSIENT_PREFIX, Features, UnreadableFileError
from ml.leaf.cropping import (
    FULL_BOX,
    THUMBNAIL_SIDE_PX,
    Box,
    convert_to_box,
    decode_crop,
    decode_overview,
)
from ml.leaf.textures import FEATURE_OUTPUTS, SALIENCY_OUTPUTS
from ml.near_duplicates import compute_perceptual_hash
from ml.networks.runtime import create_session


class Pipeline(Protocol):
    def encode_photos(
        self, files: Sequence[IO[bytes]], *, include_transient: bool
    ) -> list[Features | UnreadableFileError]:
        """Return the result of `build_photo_features` for each file, or the error that prevented it."""


class OnnxPipeline:
    def __init__(self, graph: bytes, thread_count: int) -> None:
        extractor = Extractor(onnx.load_from_string(graph))
        locator = extractor.extract_model(["thumbnail"], ["box"])
        feature_extractor = extractor.extract_model(["crop"], [*FEATURE_OUTPUTS, *SALIENCY_OUTPUTS])
        self._locator = create_session(locator.SerializeToString())
        self._feature_extractor = create_session(feature_extractor.SerializeToString(), thread_count)

    def encode_photos(
        self, files: Sequence[IO[bytes]], *, include_transient: bool
    ) -> list[Features | UnreadableFileError]:
        output_names = get_output_names(include_transient=include_transient)
        results: list[Features | UnreadableFileError] = []
        for file in files:
            try:
                results.append(self._encode_photo(file, output_names))
            except UnreadableFileError as error:
                results.append(error)
        return results

    def _encode_photo(self, file: IO[bytes], output_names: list[str]) -> Features:
        overview = decode_overview(file)
        thumbnail = overview.resize((THUMBNAIL_SIDE_PX, THUMBNAIL_SIDE_PX), Image.Resampling.BOX)
        (boxes,) = self._locator.run(None, {"thumbnail": np.asarray(thumbnail)[None]})
        box = convert_to_box(boxes[0])
        crop = overview if box == FULL_BOX else decode_crop(file, box)
        batches = self._feature_extractor.run(output_names, {"crop": np.asarray(crop)[None]})
        outputs = {name: batch[0] for name, batch in zip(output_names, batches, strict=True)}
        return build_photo_features(overview, box, crop, outputs)


def get_output_names(*, include_transient: bool) -> list[str]:
    return [*FEATURE_OUTPUTS, *(SALIENCY_OUTPUTS if include_transient else ())]


def build_photo_features(
    overview: Image.Image, box: Box, crop: Image.Image, outputs: Mapping[str, np.ndarray]
) -> Features:
    """Return one photo's `textures`, `quality`, `signature`, `box` and `jpeg`, and any transient features.

    Args:
        overview: The whole photo, at the backbone's input size.
        outputs: The feature extractor's outputs by name, without their batch axis.
    """
    buffer = io.BytesIO()
    crop.save(buffer, "JPEG", quality=92)
    features = {name if name in FEATURE_OUTPUTS else TRANSIENT_PREFIX + name: array for name, array in outputs.items()}
    return features | {
        "signature": compute_perceptual_hash(overview),
        "box": np.array(box),
        "jpeg": np.frombuffer(buffer.getvalue(), np.uint8),
    }
