"""The geometry of a leaf's crop, and cropping with Pillow."""

import math
from typing import IO

import numpy as np
from PIL import Image, ImageOps

from ml.io.heif_previews import WHOLE_IMAGE, Region
from ml.io.images import Size, decode_upright

INPUT_SIDE_PX = 256
THUMBNAIL_SIDE_PX = 112  # of the square image in which the leaf is located
STRIDE_PX = 32
MAX_STRETCH = 3.5  # the square root of the largest aspect ratio
MAX_ZOOM = 4
MAX_CROP_UPSCALE = 1.3  # of a JPEG that is decoded at a reduced scale

Box = Region
FULL_BOX = WHOLE_IMAGE


def convert_to_box(coordinates: np.ndarray) -> Box:
    """Return the graph's float32 `coordinates` `(4,)` without their rounding error."""
    left, top, right, bottom = coordinates.astype(float).round(3).tolist()
    return left, top, right, bottom


def compute_input_size(size: Size, side_px: int = INPUT_SIDE_PX) -> Size:
    """Return a size with the aspect ratio of `size` and about `side_px ** 2` pixels, in multiples of STRIDE_PX."""
    stretch = min(max(math.sqrt(size[0] / size[1]), 1 / MAX_STRETCH), MAX_STRETCH)
    return STRIDE_PX * round(side_px * stretch / STRIDE_PX), STRIDE_PX * round(side_px / stretch / STRIDE_PX)


def compute_zoomed_size(box: Box, size: Size) -> Size:
    """Return the size to which a photo of `size` is reduced so that `box` has the backbone's pixel count."""
    left, top, right, bottom = box
    zoom = min(MAX_ZOOM, 1 / math.sqrt((right - left) * (bottom - top)))
    scale = min(1, zoom * INPUT_SIDE_PX / math.sqrt(size[0] * size[1]))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def decode_overview(file: IO[bytes]) -> Image.Image:
    """Return the whole photo at the backbone's input size."""
    return decode_upright(file, compute_input_size, region=FULL_BOX)


def decode_crop(file: IO[bytes], box: Box) -> Image.Image:
    """Return the content of `box` at the backbone's input size, from a decode at the resolution that it needs."""
    image = decode_upright(file, lambda size: compute_zoomed_size(box, size), MAX_CROP_UPSCALE, region=box)
    left, top, right, bottom = (fraction * side for fraction, side in zip(box, image.size * 2, strict=True))
    size = compute_input_size((math.ceil(right - left), math.ceil(bottom - top)))
    return image.resize(size, Image.Resampling.BILINEAR, (left, top, right, bottom))


def pad_to_canvas(image: Image.Image, size: Size) -> np.ndarray:
    """Return the pixels of `image` in landscape orientation, scaled to fit `size` and padded with black."""
    landscape = image.transpose(Image.Transpose.ROTATE_90) if image.height > image.width else image
    return np.asarray(ImageOps.pad(landscape, size, Image.Resampling.BILINEAR))
