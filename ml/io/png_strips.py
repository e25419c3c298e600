"""Decoding a PNG a few rows at a time. Pillow decodes only whole images, at up to 4 bytes a pixel."""

import io
import struct
import zlib
from collections.abc import Iterator
from typing import IO

import numpy as np
from PIL import Image, ImageFile

SIGNATURE_BYTES = 8
CHUNK_HEADER = struct.Struct(">I4s")
CRC_BYTES = 4
READ_BYTES = 2**16
CHANNEL_COUNTS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}  # by colour type
MODES_BY_PIXEL_BYTES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}


def read_exif_chunk(file: IO[bytes]) -> bytes:
    """Return the EXIF block, which may follow the pixels, or no bytes."""
    return next((file.read(length) for name, length in _iter_chunks(file) if name == b"eXIf"), b"")


def can_stream(image: ImageFile.ImageFile) -> bool:
    """Return whether `image` is a PNG whose rows are stored in order and cover its whole canvas."""
    if image.format != "PNG" or image.info.get("interlace") or not image.tile:
        return False
    return image.tile[0].extents in (None, (0, 0, *image.size))


def decode_strips(file: IO[bytes], image: ImageFile.ImageFile, strip_height: int) -> Iterator[Image.Image]:
    """Yield `image`, which was opened from `file` and is not loaded, in strips of `strip_height` rows."""
    bit_depth, colour_type = _read_pixel_format(file)
    channel_count = CHANNEL_COUNTS[colour_type]
    row_bytes = (image.width * channel_count * bit_depth + 7) // 8
    pixel_bytes = max(1, channel_count * bit_depth // 8)
    raw_mode = str(image.tile[0].args)
    # Pillow keeps only the high byte of a 16-bit colour channel, and filters never mix high bytes with low ones.
    drops_low_bytes = pixel_bytes > max(MODES_BY_PIXEL_BYTES)
    if drops_low_bytes:
        pixel_bytes = channel_count
        raw_mode = image.mode

    stream = io.BufferedReader(_PixelStream(file))
    previous_row = b""
    for top in range(0, image.height, strip_height):
        row_count = min(strip_height, image.height - top)
        filtered = stream.read(row_count * (1 + row_bytes))
        if len(filtered) < row_count * (1 + row_bytes):
            raise EOFError(f"the pixel data ends before row {top + row_count} of {image.height}")
        rows = np.frombuffer(filtered, np.uint8).reshape(row_count, -1)
        if drops_low_bytes:
            rows = np.hstack([rows[:, :1], rows[:, 1::2]])
        pixels = _unfilter_rows(rows, previous_row, pixel_bytes)
        previous_row = pixels[-(rows.shape[1] - 1) :]
        strip = Image.frombytes(image.mode, (image.width, row_count), pixels, "raw", raw_mode)
        if image.mode == "P" and image.palette:
            strip.putpalette(image.palette)
        if "transparency" in image.info:
            strip.info["transparency"] = image.info["transparency"]
        yield strip


def _unfilter_rows(rows: np.ndarray, previous_row: bytes, pixel_bytes: int) -> bytes:
    """Undo the row filters with Pillow's decoder. A filter refers to the row above, so that row is prepended."""
    row_bytes = rows.shape[1] - 1
    filtered = b"\0" + (previous_row or bytes(row_bytes)) + rows.tobytes()
    mode = MODES_BY_PIXEL_BYTES[pixel_bytes]
    size = (row_bytes // pixel_bytes, len(rows) + 1)
    return Image.frombytes(mode, size, zlib.compress(filtered, level=0), "zip", mode).tobytes()[row_bytes:]


def _read_pixel_format(file: IO[bytes]) -> tuple[int, int]:
    """Return the bit depth and the colour type."""
    headers = [file.read(length) for name, length in _iter_chunks(file) if name == b"IHDR"]
    if len(headers) != 1:
        raise ValueError(f"expected 1 IHDR chunk, got {len(headers)}")
    return headers[0][8], headers[0][9]


def _iter_chunks(file: IO[bytes]) -> Iterator[tuple[bytes, int]]:
    """Yield each chunk's name and length, with `file` positioned at its data."""
    offset = SIGNATURE_BYTES
    while True:
        file.seek(offset)
        header = file.read(CHUNK_HEADER.size)
        if len(header) < CHUNK_HEADER.size:
            return
        length, name = CHUNK_HEADER.unpack(header)
        if name == b"IEND":
            return
        yield name, length
        offset += CHUNK_HEADER.size + length + CRC_BYTES


def _read_compressed_blocks(file: IO[bytes]) -> Iterator[bytes]:
    for name, length in _iter_chunks(file):
        if name == b"IDAT":
            for start in range(0, length, READ_BYTES):
                yield file.read(min(READ_BYTES, length - start))


class _PixelStream(io.RawIOBase):
    """The decompressed content of the IDAT chunks."""

    def __init__(self, file: IO[bytes]) -> None:
        self.blocks = _read_compressed_blocks(file)
        self.decompressor = zlib.decompressobj()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        while not self.decompressor.eof:
            block = self.decompressor.unconsumed_tail or next(self.blocks, b"")
            data = self.decompressor.decompress(block, len(buffer))
            if data or not block:
                buffer[: len(data)] = data
                return len(data)
        return 0
