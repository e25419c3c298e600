"""Large images are decoded in strips, with the same pixels as a whole decode."""

import io
import struct
import subprocess
import sys
import time
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from PIL.ExifTags import Base

from ml.contract import UnreadableFileError
from ml.io import image_strips, images
from ml.io.png_strips import CHANNEL_COUNTS
from tests.support.photos import encode_image, get_real_data_path

BIT_DEPTHS = {0: (1, 2, 4, 8, 16), 2: (8, 16), 3: (1, 2, 4, 8), 4: (8, 16), 6: (8, 16)}  # by colour type
MEMORY_CAP_SCRIPT = """
import io, resource, sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from ml.io import images

content = Path(sys.argv[1]).read_bytes()
data_bytes = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_DATA, (data_bytes + 250 * 2**20,) * 2)
with ThreadPoolExecutor(4) as pool:
    for task in [pool.submit(images.render_upright_jpeg, io.BytesIO(content), 216) for _ in range(int(sys.argv[2]))]:
        task.result()
print(*images.read_upright_size(io.BytesIO(content)))
"""


def build_chunk(name, data):
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def build_png(size, bit_depth, colour_type, rows, before=b"", after=b""):
    compressor = zlib.compressobj(1)
    data = b"".join(map(compressor.compress, rows)) + compressor.flush()
    header = build_chunk(b"IHDR", struct.pack(">IIBBBBB", *size, bit_depth, colour_type, 0, 0, 0))
    pixels = build_chunk(b"IDAT", data[:99]) + build_chunk(b"IDAT", data[99:])
    return b"\x89PNG\r\n\x1a\n" + header + before + pixels + after + build_chunk(b"IEND", b"")


def build_random_png(bit_depth, colour_type, **chunks):
    """Return a PNG of 67 x 45 random pixels whose rows use all five filters."""
    random = np.random.default_rng(0)
    row_bytes = (67 * CHANNEL_COUNTS[colour_type] * bit_depth + 7) // 8
    rows = [bytes([index % 5]) + random.bytes(row_bytes) for index in range(45)]
    if colour_type == 3:
        palette = build_chunk(b"PLTE", random.bytes(3 * 2**bit_depth))
        chunks["before"] = palette + build_chunk(b"tRNS", random.bytes(2**bit_depth))
    return build_png((67, 45), bit_depth, colour_type, rows, **chunks)


def decode_whole(content, size):
    return images._convert_to_rgb(Image.open(io.BytesIO(content))).resize(
        size, Image.Resampling.BILINEAR, reducing_gap=2
    )


@pytest.fixture(scope="module")
def small_thresholds():
    """Treat every image as a large one."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(image_strips, "STRIP_PIXELS", 500)
        patch.setattr(image_strips, "SMALL_IMAGE_PIXELS", 0)
        patch.setattr(image_strips, "LARGE_IMAGE_PIXELS", 0)
        yield


@pytest.mark.parametrize(
    ("side_px", "bit_depth", "colour_type", "concurrency"),
    [
        (14_100, 1, 0, 1),
        (4_200, 8, 6, 4),
        pytest.param(14_100, 8, 6, 1, marks=pytest.mark.benchmark),
        pytest.param(6_330, 8, 6, 4, marks=pytest.mark.benchmark),
    ],
)
def test_large_png_is_decoded_under_memory_cap(tmp_path, side_px, bit_depth, colour_type, concurrency):
    """In each case, a whole decode and its conversion to RGB would exceed the cap."""
    path = tmp_path / "large.png"
    row_bytes = (side_px * CHANNEL_COUNTS[colour_type] * bit_depth + 7) // 8
    path.write_bytes(build_png((side_px, side_px), bit_depth, colour_type, [b"\0" + b"\x80" * row_bytes] * side_px))

    command = [sys.executable, "-c", MEMORY_CAP_SCRIPT, path, str(concurrency)]
    result = subprocess.run(command, capture_output=True, text=True)

    assert result.stdout.split() == [str(side_px), str(side_px)], result.stderr


@pytest.mark.parametrize("colour_type", BIT_DEPTHS)
@pytest.mark.parametrize("size", [(67, 45), (30, 20), (7, 5), (100, 100)])
def test_png_strips_equal_whole_decode(small_thresholds, colour_type, size):
    for bit_depth in BIT_DEPTHS[colour_type]:
        content = build_random_png(bit_depth, colour_type)

        assert np.array_equal(images.decode_upright(io.BytesIO(content), lambda _: size), decode_whole(content, size))


@pytest.mark.parametrize(
    ("mode", "file_format", "options"),
    [("RGB", "WEBP", {}), ("RGBA", "WEBP", {"lossless": True}), ("CMYK", "JPEG", {"progressive": True})],
)
def test_other_formats_equal_whole_decode(small_thresholds, mode, file_format, options):
    image = Image.open(io.BytesIO(build_random_png(8, 6))).convert(mode)
    content = encode_image(image, file_format, **options)

    assert np.array_equal(
        images.decode_upright(io.BytesIO(content), lambda _: (40, 30)), decode_whole(content, (40, 30))
    )


def test_heic_strips_equal_whole_decode(small_thresholds):
    content = get_real_data_path("formats/phone-photos/IMG_5195.HEIC").read_bytes()
    image = Image.open(io.BytesIO(content))

    strips = list(image_strips.decode_strips(io.BytesIO(content), image, row_multiple=500))

    assert np.array_equal(np.concatenate(strips), image)


def test_mask_strips_equal_whole_decode(small_thresholds):
    content = build_random_png(4, 3)

    values, stored_size = images.sample_mask(io.BytesIO(content), (32, 32))

    assert stored_size == (67, 45)
    assert np.array_equal(values, Image.open(io.BytesIO(content)).resize((32, 32), Image.Resampling.NEAREST))


def test_orientation_after_png_pixels_is_applied(small_thresholds):
    exif = Image.Exif()
    exif[Base.Orientation] = 6
    file = io.BytesIO(build_random_png(8, 2, after=build_chunk(b"eXIf", exif.tobytes()[6:])))

    assert images.read_upright_size(file) == (45, 67)
    assert images.decode_upright(file, lambda size: size).size == (45, 67)


@pytest.mark.parametrize(("progressive", "expected_concurrency"), [(True, 1), (False, 2)])
def test_concurrent_decodes_are_limited(monkeypatch, progressive, expected_concurrency):
    content = encode_image(Image.new("RGB", (800, 800)), "JPEG", progressive=progressive)
    active_images = []
    concurrency = []

    def decode_slowly(file, image, size):
        active_images.append(image)
        time.sleep(0.1)
        concurrency.append(len(active_images))
        active_images.pop()
        return Image.new("RGB", size)

    monkeypatch.setattr(images, "_decode_resized", decode_slowly)
    monkeypatch.setattr(image_strips, "SMALL_IMAGE_PIXELS", 0)
    monkeypatch.setattr(image_strips, "LARGE_IMAGE_PIXELS", 200 * 200)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: images.render_upright_jpeg(io.BytesIO(content), 50), range(4)))

    assert max(concurrency) == expected_concurrency


def test_image_of_one_huge_row_is_rejected():
    with pytest.raises(UnreadableFileError, match="side of 100,000,000 pixels"):
        images.read_upright_size(io.BytesIO(build_png((100_000_000, 1), 16, 6, [b"\0"])))


@pytest.mark.filterwarnings("ignore")
@given(st.lists(st.tuples(st.integers(0, 3000), st.integers(0, 255)), max_size=4), st.integers(40, 6000))
def test_damaged_png_is_decoded_or_rejected(small_thresholds, damage, length):
    content = bytearray(build_random_png(8, 0))
    for index, byte in damage:
        content[index] = byte
    try:
        image = images.decode_upright(io.BytesIO(content[:length]), lambda _: (8, 8))
    except UnreadableFileError:
        return
    assert image.size == (8, 8)
