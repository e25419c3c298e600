"""From photo files to the leaf graph's features, through PyTorch on a GPU.

Full-size photos and feature maps stay on the device. The features and each photo's small crop are copied back.
"""

import logging
import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import partial
from itertools import batched
from pathlib import Path
from typing import IO

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ml.contract import Features, UnreadableFileError
from ml.leaf.cropping import (
    FULL_BOX,
    MAX_CROP_UPSCALE,
    Box,
    compute_input_size,
    compute_zoomed_size,
    convert_to_box,
    decode_crop,
    decode_overview,
)
from ml.leaf.graph.locator import create_thumbnails
from ml.leaf.graph.network import LeafGraph, crop_to_box
from ml.leaf.pipeline import build_photo_features, get_output_names
from ml.networks.decoding import DevicePhoto, decode_jpegs, read_jpeg
from ml.networks.devices import MicroBatcher
from ml.networks.runtime import GPU_BATCH_SIZE

logger = logging.getLogger(__name__)

DECODING_CHUNK_SIZE = 8  # the number of JPEGs in one call of nvJPEG


@dataclass(frozen=True)
class _DecodedPhoto:
    source: DevicePhoto | IO[bytes]  # the file, if Pillow decodes it
    overview: Tensor  # the whole photo, at the backbone's input size


@dataclass(frozen=True)
class _LocatedLeaf:
    overview: Tensor
    box: Box
    crop: Tensor


class DevicePipeline:
    def __init__(self, weights_directory: Path | None, device: str) -> None:
        self.graph = LeafGraph(weights_directory).to(device).eval()
        self.batcher = MicroBatcher(GPU_BATCH_SIZE)
        self._device = device
        self._executor = ThreadPoolExecutor(os.cpu_count())  # for Pillow, which releases the GIL

    def encode_photos(
        self, files: Sequence[IO[bytes]], *, include_transient: bool
    ) -> list[Features | UnreadableFileError]:
        output_names = get_output_names(include_transient=include_transient)
        batches = self.batcher.map(lambda batch: self._encode_batch(files[batch], output_names), len(files))
        return [result for batch in batches for result in batch]

    @torch.inference_mode()
    def _encode_batch(
        self, files: Sequence[IO[bytes]], output_names: list[str]
    ) -> list[Features | UnreadableFileError]:
        results = self._decode_batch(files)
        photos = [result for result in results if isinstance(result, _DecodedPhoto)]
        features = iter(self._extract_features(self._locate_leaves(photos), output_names))
        return [result if isinstance(result, UnreadableFileError) else next(features) for result in results]

    def _decode_batch(self, files: Sequence[IO[bytes]]) -> list[_DecodedPhoto | UnreadableFileError]:
        """Decoding limits the rate, so the device takes files from the start while Pillow's threads do from the end."""
        shared_indices = reversed(range(DECODING_CHUNK_SIZE, len(files)))
        futures = {index: self._executor.submit(self._decode_with_pillow, files[index]) for index in shared_indices}
        photos: dict[int, _DecodedPhoto] = {}
        try:
            for chunk in batched(range(len(files)), DECODING_CHUNK_SIZE, strict=False):
                indices = [index for index in chunk if index not in futures or futures[index].cancel()]
                chunk_files = [files[index] for index in indices]
                for index, photo in zip(indices, self._decode_on_device(chunk_files), strict=True):
                    if photo:
                        photos[index] = _DecodedPhoto(photo, photo.resize_upright(compute_input_size))
                    else:
                        futures[index] = self._executor.submit(self._decode_with_pillow, files[index])
        finally:
            wait(futures.values())  # a retry with a smaller batch reads the same files
        return [photos.get(index) or futures[index].result() for index in range(len(files))]

    def _decode_on_device(self, files: Sequence[IO[bytes]]) -> list[DevicePhoto | None]:
        """Return None for each file that Pillow must decode."""
        jpegs = list(map(read_jpeg, files))
        try:
            photos = iter(decode_jpegs([jpeg for jpeg in jpegs if jpeg], self._device))
        except torch.OutOfMemoryError:
            raise
        except RuntimeError as error:  # it does not identify the invalid file
            logger.warning("Pillow decodes a batch that the device could not: %s", error)
            return [None] * len(files)
        return [next(photos) if jpeg else None for jpeg in jpegs]

    def _decode_with_pillow(self, file: IO[bytes]) -> _DecodedPhoto | UnreadableFileError:
        try:
            return _DecodedPhoto(file, self._upload_image(decode_overview(file)))
        except UnreadableFileError as error:
            return error

    def _locate_leaves(self, photos: Sequence[_DecodedPhoto]) -> list[_LocatedLeaf]:
        overviews = [photo.overview for photo in photos]
        outputs = _map_by_shape(lambda images: [self.graph.locator(create_thumbnails(images))], overviews)
        boxes = [convert_to_box(coordinates) for (coordinates,) in outputs]
        futures = [self._executor.submit(self._load_crop, photo, box) for photo, box in zip(photos, boxes, strict=True)]
        wait(futures)
        return list(map(_LocatedLeaf, overviews, boxes, (future.result() for future in futures), strict=True))

    def _load_crop(self, photo: _DecodedPhoto, box: Box) -> Tensor:
        if box == FULL_BOX:
            return photo.overview
        if not isinstance(photo.source, DevicePhoto):
            return self._upload_image(decode_crop(photo.source, box))
        zoomed = photo.source.resize_upright(partial(compute_zoomed_size, box), MAX_CROP_UPSCALE)
        return crop_to_box(zoomed[None], torch.tensor(box))[0]

    def _extract_features(self, leaves: Sequence[_LocatedLeaf], output_names: list[str]) -> list[Features]:
        def extract_batch(crops: Tensor) -> list[Tensor]:
            return [crops, *self.graph.extractor(crops)[: len(output_names)]]

        def build_features(leaf: _LocatedLeaf, overview: list[np.ndarray], arrays: list[np.ndarray]) -> Features:
            crop, *outputs = arrays
            outputs_by_name = dict(zip(output_names, outputs, strict=True))
            return build_photo_features(Image.fromarray(overview[0]), leaf.box, Image.fromarray(crop), outputs_by_name)

        overviews = _map_by_shape(lambda images: [images], [leaf.overview for leaf in leaves])
        outputs = _map_by_shape(extract_batch, [leaf.crop for leaf in leaves])
        return list(self._executor.map(build_features, leaves, overviews, outputs))

    def _upload_image(self, image: Image.Image) -> Tensor:
        return torch.tensor(np.asarray(image), device=self._device)


def _map_by_shape(compute: Callable[[Tensor], list[Tensor]], images: Sequence[Tensor]) -> list[list[np.ndarray]]:
    """Call `compute` on one batch for each shape of `images`. Return each image's outputs, copied to the CPU."""
    indices_by_shape = defaultdict(list)
    for index, image in enumerate(images):
        indices_by_shape[image.shape].append(index)
    outputs_by_index: dict[int, list[np.ndarray]] = {}
    for indices in indices_by_shape.values():
        batches = [batch.cpu().numpy() for batch in compute(torch.stack([images[index] for index in indices]))]
        outputs_by_index |= {index: [batch[row] for batch in batches] for row, index in enumerate(indices)}
    return [outputs_by_index[index] for index in range(len(images))]
