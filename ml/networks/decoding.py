"""Decoding photos onto a PyTorch device. On CUDA, torchvision decodes a batch of JPEGs with nvJPEG."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import IO, NamedTuple

import numpy as np
import torch
from PIL import ExifTags, Image
from torch import Tensor
from torch.nn import functional
from torchvision.io import ImageReadMode, decode_jpeg

from ml.contract import UnreadableFileError
from ml.io.images import JPEG_END_MARKER, Size, build_srgb_transform, open_image, read_exif

# nvJPEG interpolates chroma differently from Pillow, which matters unless the photo is then reduced.
MIN_PIXEL_COUNT = 2_000_000
MAX_PIXEL_COUNT = 64_000_000
COLOUR_GRID_SIZE = 52  # levels for each channel, in steps of 5

# For each EXIF orientation: whether to swap the rows and the columns, and then the axes to flip.
_TRANSFORM_BY_ORIENTATION = {
    2: (False, [3]),
    3: (False, [2, 3]),
    4: (False, [2]),
    5: (True, []),
    6: (True, [3]),
    7: (True, [2, 3]),
    8: (True, [2]),
}


class Jpeg(NamedTuple):
    content: Tensor
    orientation: int
    icc_profile: bytes | None


@dataclass(frozen=True)
class DevicePhoto:
    planes: Tensor  # uint8 (3, height, width), as stored
    orientation: int
    icc_profile: bytes | None

    def resize_upright(self, compute_size: Callable[[Size], Size], max_upscale: float = 1) -> Tensor:
        """The counterpart of `ml.io.images.decode_upright`. Return uint8 `(height, width, 3)`."""
        _, stored_height, stored_width = self.planes.shape
        width, height = compute_size((stored_width, stored_height))
        # Pillow decodes at 1/2, 1/4 or 1/8 scale, which averages blocks of pixels.
        max_factor = min(
            stored_width // math.ceil(width / max_upscale), stored_height // math.ceil(height / max_upscale)
        )
        factor = next((factor for factor in (8, 4, 2) if factor <= max_factor), 1)
        reduced = functional.avg_pool2d(self.planes[None].float(), factor, ceil_mode=True)
        planes = functional.interpolate(reduced, (height, width), mode="bilinear", antialias=True)
        if self.icc_profile:
            planes = _convert_to_srgb(planes, self.icc_profile)
        is_transposed, flipped_axes = _TRANSFORM_BY_ORIENTATION.get(self.orientation, (False, []))
        upright = (planes.transpose(2, 3) if is_transposed else planes).flip(flipped_axes)
        return upright[0].permute(1, 2, 0).round().byte()


def read_jpeg(file: IO[bytes]) -> Jpeg | None:
    """Return a complete RGB JPEG that is worth decoding on a device. Return None for a file that Pillow must decode."""
    with suppress(UnreadableFileError), open_image(file) as image:
        pixel_count = image.width * image.height
        is_rgb_jpeg = image.format in ("JPEG", "MPO") and image.mode == "RGB"
        if is_rgb_jpeg and MIN_PIXEL_COUNT <= pixel_count <= MAX_PIXEL_COUNT:
            header_length = file.tell()
            file.seek(0)
            content = bytearray(file.read())
            if content.rfind(JPEG_END_MARKER) >= header_length:  # nvJPEG accepts a truncated file
                orientation = read_exif(image).get(ExifTags.Base.Orientation, 1)
                tensor = torch.frombuffer(content, dtype=torch.uint8)
                return Jpeg(tensor, orientation, image.info.get("icc_profile"))
    return None


def decode_jpegs(jpegs: Sequence[Jpeg], device: str) -> list[DevicePhoto]:
    """Decode `jpegs` in one call. Raise RuntimeError if one is invalid, or if they do not fit the device's memory."""
    all_planes = decode_jpeg([jpeg.content for jpeg in jpegs], ImageReadMode.RGB, device=device) if jpegs else []
    return [
        DevicePhoto(planes, jpeg.orientation, jpeg.icc_profile) for planes, jpeg in zip(all_planes, jpegs, strict=True)
    ]


def _convert_to_srgb(planes: Tensor, icc_profile: bytes) -> Tensor:
    table = _build_colour_table(icc_profile, planes.device)
    coordinates = planes.permute(0, 2, 3, 1)[:, None] / 127.5 - 1
    return functional.grid_sample(table, coordinates, padding_mode="border", align_corners=True)[:, :, 0]


@lru_cache(maxsize=16)
def _build_colour_table(icc_profile: bytes, device: torch.device) -> Tensor:
    """Return the sRGB values `(1, 3, blue, green, red)` of a regular grid of the profile's colours."""
    levels = np.linspace(0, 255, COLOUR_GRID_SIZE).astype(np.uint8)
    blue, green, red = np.meshgrid(levels, levels, levels, indexing="ij")
    grid = Image.fromarray(np.stack([red, green, blue], axis=-1).reshape(COLOUR_GRID_SIZE, -1, 3))
    if transform := build_srgb_transform(icc_profile):
        transform.apply_in_place(grid)
    table = torch.tensor(np.asarray(grid), device=device).reshape(*red.shape, 3)
    return table.permute(3, 0, 1, 2)[None].float()
