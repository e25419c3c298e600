"""Decoding an image within bounded memory: in strips, and with few whole images decoded at a time."""

import fcntl
import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
import pi_heif
from PIL import Image, ImageFile

from ml.io import png_strips

STRIP_PIXELS = 1_000_000
SMALL_IMAGE_PIXELS = 4_000_000  # up to here, any number of images may be decoded concurrently
LARGE_IMAGE_PIXELS = 25_000_000  # above this, one whole image at a time on each machine
MAX_CONCURRENT_DECODES = 2  # in each process

_decode_slots = threading.BoundedSemaphore(MAX_CONCURRENT_DECODES)


@contextmanager
def reserve_memory(image: ImageFile.ImageFile, stored_pixel_count: int) -> Iterator[None]:
    """Wait until `image` may be decoded. `stored_pixel_count` is its size before any `draft`."""
    pixel_count = stored_pixel_count if _is_multi_scan_jpeg(image) else image.width * image.height
    if pixel_count <= SMALL_IMAGE_PIXELS:
        yield
    elif pixel_count <= LARGE_IMAGE_PIXELS or png_strips.can_stream(image):
        with _decode_slots:
            yield
    else:
        path = Path(tempfile.gettempdir()) / f"spadework-decode-{os.getuid()}.lock"
        with os.fdopen(os.open(path, os.O_CREAT | os.O_WRONLY | os.O_NOFOLLOW, 0o600), "wb") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                yield
            finally:
                image.close()  # frees the pixels before the next decode starts


def decode_strips(file: IO[bytes], image: Image.Image, row_multiple: int = 1) -> Iterator[Image.Image]:
    """Yield `image`, opened from `file`, from top to bottom in strips whose height is a multiple of `row_multiple`."""
    strip_height = row_multiple * max(1, STRIP_PIXELS // (image.width * row_multiple))
    pixel_count = image.width * image.height
    if pixel_count > SMALL_IMAGE_PIXELS and isinstance(image, ImageFile.ImageFile) and png_strips.can_stream(image):
        yield from png_strips.decode_strips(file, image, strip_height)
    elif pixel_count > LARGE_IMAGE_PIXELS and image.format == "WEBP":
        yield from _decode_webp_strips(file, image, strip_height)
    elif pixel_count > LARGE_IMAGE_PIXELS and image.format == "HEIF":
        yield from _decode_heif_strips(file, image, strip_height)
    else:
        image.load()
        for top in range(0, image.height, strip_height):
            yield image.crop((0, top, image.width, min(top + strip_height, image.height)))


def _decode_webp_strips(file: IO[bytes], image: Image.Image, strip_height: int) -> Iterator[Image.Image]:
    """Decode with OpenCV, which holds one copy of the pixels where Pillow holds three."""
    import cv2

    file.seek(0)
    try:
        pixels = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED)
    except cv2.error as error:
        raise ValueError(str(error)) from error
    if pixels is None:
        raise ValueError("the WebP data cannot be decoded")
    mode, raw_mode = ("RGBA", "BGRA") if pixels.shape[2] == 4 else ("RGB", "BGR")
    for top in range(0, image.height, strip_height):
        rows = pixels[top : top + strip_height]
        yield Image.frombytes(mode, (image.width, len(rows)), rows.tobytes(), "raw", raw_mode)


def _decode_heif_strips(file: IO[bytes], image: Image.Image, strip_height: int) -> Iterator[Image.Image]:
    """Read libheif's own buffer, of which Pillow would make a copy."""
    file.seek(0)
    heif = pi_heif.open_heif(file, remove_stride=False)
    pixels = heif.data
    if heif.size != image.size:
        raise ValueError(f"the header gives the size {image.size}, but the pixels have {heif.size}")
    for top in range(0, image.height, strip_height):
        size = (image.width, min(strip_height, image.height - top))
        rows = pixels[top * heif.stride : (top + strip_height) * heif.stride]
        yield Image.frombytes(heif.mode, size, rows, "raw", heif.mode, heif.stride)


def _is_multi_scan_jpeg(image: ImageFile.ImageFile) -> bool:
    """Return whether libjpeg must hold the coefficients of the full size, at whatever scale it decodes."""
    if image.format not in ("JPEG", "MPO") or not image.fp:
        return False
    # Pillow stops after the first scan's header, whose length follows from the number of components in that scan.
    header_length = 6 + 2 * getattr(image, "layers", 1)
    image.fp.seek(-(2 + header_length), os.SEEK_CUR)
    has_all_components = image.fp.read(2 + header_length).startswith(b"\xff\xda\0" + bytes([header_length]))
    return "progressive" in image.info or not has_all_components
