"""Decoding phone photos: within size limits, upright, in sRGB, and no larger than the caller needs."""

import io
import math
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import IO

import numpy as np
import pi_heif
from PIL import ExifTags, Image, ImageCms, ImageFile, UnidentifiedImageError

from ml.contract import UnreadableFileError
from ml.io import image_strips, png_strips
from ml.io.heif_grids import check_item_names
from ml.io.heif_previews import Region, decode_preview

MAX_PIXELS = 200_000_000
MAX_SIDE_PX = 65_535  # as in JPEG; it bounds the size of a strip
FORMATS = ("JPEG", "PNG", "WEBP", "HEIF")
JPEG_START_MARKER = b"\xff\xd8"
JPEG_END_MARKER = b"\xff\xd9"
JPEG_LOOKAHEAD_BYTES = 8

Size = tuple[int, int]

pi_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
Image.MAX_IMAGE_PIXELS = MAX_PIXELS

_TRANSPOSE_BY_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


@contextmanager
def open_image(file: IO[bytes]) -> Iterator[ImageFile.ImageFile]:
    """Read an image's header. Invalid content raises UnreadableFileError, also if it is decoded inside the block."""
    try:
        check_item_names(file)
        source = _pad_unterminated_jpeg(file)
        image = Image.open(source, formats=FORMATS)
        file.seek(source.tell())  # callers expect the end of the header
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        _check_decodable(image)
        yield image
    except UnreadableFileError:
        raise
    except Image.DecompressionBombError:
        raise UnreadableFileError(
            "The picture has more than %(limit)s megapixels.", limit=MAX_PIXELS // 10**6
        ) from None
    except UnidentifiedImageError:
        raise UnreadableFileError("This is not a JPEG, PNG, WebP or HEIC picture.") from None
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError, zlib.error) as error:
        raise UnreadableFileError("The picture is damaged: %(cause)s", cause=str(error).strip()) from error


def has_complete_jpeg_scan(file: IO[bytes]) -> bool:
    """Return whether every pixel of a JPEG without an end marker decodes. A progressive one could lack any scan."""
    file.seek(0)
    content = file.read().rstrip(b"\0")  # an interrupted copy may be filled up with zeros
    try:
        with open_image(io.BytesIO(content)) as image:
            stored_pixel_count = image.width * image.height
            image.draft("L", (1, 1))
            with image_strips.reserve_memory(image, stored_pixel_count):
                image.load()
    except UnreadableFileError:
        return False
    return True


def read_exif(image: Image.Image) -> Image.Exif:
    """Return the EXIF block of the header. Pillow's `getexif` would decode a whole PNG to look for one."""
    exif = Image.Exif()
    with suppress(SyntaxError, OSError, ValueError):  # an invalid block does not make the image unreadable
        exif.load(image.info.get("exif") or b"")
    return exif


def read_upright_size(file: IO[bytes]) -> Size:
    """Return the width and height after the EXIF orientation is applied."""
    with open_image(file) as stored:
        is_transposed = _read_orientation(file, stored) in (5, 6, 7, 8)
    return (stored.height, stored.width) if is_transposed else stored.size


def decode_upright(
    file: IO[bytes], compute_size: Callable[[Size], Size], max_upscale: float = 1, region: Region | None = None
) -> Image.Image:
    """Return an upright sRGB image with no metadata.

    Args:
        compute_size: Maps the stored size to the output size, both before the EXIF orientation is applied.
        max_upscale: The factor by which a JPEG that was decoded at a reduced scale may be enlarged again.
        region: The only part that the caller reads. If it is given, a HEIC's thumbnail or tiles may replace the image.
    """
    with open_image(file) as stored:
        size = compute_size(stored.size)
        stored_pixel_count = stored.width * stored.height
        orientation = _read_orientation(file, stored)
        # A JPEG decodes much faster at 1/2, 1/4 or 1/8 scale, which is often slightly smaller than `size`.
        stored.draft("RGB", (math.ceil(size[0] / max_upscale), math.ceil(size[1] / max_upscale)))
        profile = stored.info.get("icc_profile") if stored.mode != "CMYK" else None
        with image_strips.reserve_memory(stored, stored_pixel_count):
            preview = decode_preview(file, size, region) if region and stored.format == "HEIF" else None
            image = _decode_resized(file, preview or stored, size)
    transform = build_srgb_transform(profile) if profile else None
    if transform:
        transform.apply_in_place(image)
    if orientation in _TRANSPOSE_BY_ORIENTATION:
        image = image.transpose(_TRANSPOSE_BY_ORIENTATION[orientation])
    image.info = {}
    return image


def render_upright_jpeg(file: IO[bytes], max_side_px: int) -> bytes:
    """Return an upright JPEG copy with no metadata, reduced to at most `max_side_px` in width and height."""

    def limit_size(size: Size) -> Size:
        scale = min(1, max_side_px / max(size))
        return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))

    buffer = io.BytesIO()
    decode_upright(file, limit_size).save(buffer, "JPEG", quality=88)
    return buffer.getvalue()


def sample_mask(file: IO[bytes], size: Size) -> tuple[np.ndarray, Size]:
    """Return a mask's stored values, resized to `size` by nearest neighbour, and its stored size."""
    with open_image(file) as mask, image_strips.reserve_memory(mask, mask.width * mask.height):
        strips = image_strips.decode_strips(file, mask)
        rows = [np.asarray(strip.resize((size[0], strip.height), Image.Resampling.NEAREST)) for strip in strips]
    row_indices = ((np.arange(size[1]) + 0.5) * mask.height / size[1]).astype(int)
    return np.concatenate(rows)[row_indices], mask.size


def paste_mask(file: IO[bytes], canvas: Image.Image, left: int, top: int) -> None:
    """Paste a mask into `canvas`, which has mode L, as 255 where it is not black and 0 elsewhere."""
    with open_image(file) as mask, image_strips.reserve_memory(mask, mask.width * mask.height):
        for strip in image_strips.decode_strips(file, mask):
            canvas.paste(strip.convert("L").point(lambda value: 255 if value else 0), (left, top))
            top += strip.height


def _pad_unterminated_jpeg(file: IO[bytes]) -> IO[bytes]:
    """Let libjpeg read ahead of the last block, so that a file that lacks only its end marker decodes."""
    size = file.seek(0, io.SEEK_END)
    file.seek(max(0, size - len(JPEG_END_MARKER)))
    is_terminated = file.read() == JPEG_END_MARKER
    file.seek(0)
    if is_terminated or file.read(len(JPEG_START_MARKER)) != JPEG_START_MARKER:
        return file
    return io.BytesIO(JPEG_START_MARKER + file.read() + bytes(JPEG_LOOKAHEAD_BYTES))


def _check_decodable(image: Image.Image) -> None:
    """Reject the images whose decoding cannot be bounded."""
    if max(image.size) > MAX_SIDE_PX:
        raise UnreadableFileError(
            "The picture has a side of %(length)s pixels. The limit is %(limit)s.",
            length=f"{max(image.size):,}",
            limit=f"{MAX_SIDE_PX:,}",
        )
    is_animated_webp = image.format == "WEBP" and getattr(image, "is_animated", False)
    if is_animated_webp and image.width * image.height > image_strips.LARGE_IMAGE_PIXELS:
        raise UnreadableFileError(
            "The animation has more than %(limit)s megapixels.", limit=image_strips.LARGE_IMAGE_PIXELS // 10**6
        )


def _read_orientation(file: IO[bytes], image: Image.Image) -> int:
    if image.format == "PNG" and "exif" not in image.info:
        image.info["exif"] = png_strips.read_exif_chunk(file)
    return read_exif(image).get(ExifTags.Base.Orientation, 1)


def _decode_resized(file: IO[bytes], image: Image.Image, size: Size) -> Image.Image:
    """Return `image` in RGB at `size`, with no full-size copy.

    These are the steps of `resize(size, BILINEAR, reducing_gap=2)`, so the pixels equal those in cached features.
    """
    factor_x = max(1, image.width // (2 * size[0]))
    factor_y = max(1, image.height // (2 * size[1]))
    narrowed = Image.new("RGB", (size[0], math.ceil(image.height / factor_y)))
    top = 0
    for strip in image_strips.decode_strips(file, image, row_multiple=factor_y):
        reduced = _convert_to_rgb(strip).reduce((factor_x, factor_y))
        box = (0, 0, image.width / factor_x, reduced.height)
        narrowed.paste(reduced.resize((size[0], reduced.height), Image.Resampling.BILINEAR, box), (0, top))
        top += reduced.height
    return narrowed.resize(size, Image.Resampling.BILINEAR, (0, 0, size[0], image.height / factor_y))


def _convert_to_rgb(image: Image.Image) -> Image.Image:
    if image.mode == "I;16":  # converting would clip, not scale
        image = image.point(lambda value: value / 257)
    if image.has_transparency_data:  # transparent pixels may hold any colour
        return Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA")).convert("RGB")
    return image if image.mode == "RGB" else image.convert("RGB")


@lru_cache(maxsize=16)
def build_srgb_transform(profile: bytes) -> ImageCms.ImageCmsTransform | None:
    """Return None for an invalid ICC `profile`. Symptoms are colours, and recent phones record them in Display P3."""
    try:
        return ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), "RGB", "RGB")
    except ImageCms.PyCMSError:
        return None
