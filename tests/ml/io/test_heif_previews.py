"""A HEIC's thumbnail and tiles in place of its whole image. No encoder is installed, so these need real files."""

import io
import random
import struct
from contextlib import suppress
from functools import cache

import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageFilter

from ml.contract import UnreadableFileError
from ml.io import heif_grids, heif_previews
from ml.io.heif_previews import WHOLE_IMAGE, Sample, decode_preview
from ml.io.images import decode_upright, open_image
from ml.leaf.cropping import compute_input_size, decode_overview
from ml.leaf.synthetic import generate_leaf_photo
from tests.support.photos import get_real_data_path

INPUT_SIZE = (224, 288)


@cache
def read_photo(name="iphone_13_pro_max.HEIC"):
    return (get_real_data_path("formats/phone-photos") / name).read_bytes()


def set_rotation(content, quarter_turn_count):
    index = content.index(b"irot") + 4
    return content[:index] + bytes([quarter_turn_count]) + content[index + 1 :]


def test_thumbnail_replaces_whole_decode():
    file = io.BytesIO(read_photo())
    expected = decode_upright(file, compute_input_size)

    assert decode_preview(file, INPUT_SIZE, WHOLE_IMAGE).size == (240, 320)
    differences = np.asarray(decode_overview(file).reduce(8), float) - np.asarray(expected.reduce(8))
    assert np.abs(differences).mean() < 4


def test_small_thumbnail_is_not_used():
    assert decode_preview(io.BytesIO(read_photo()), (256, 256), WHOLE_IMAGE) is None


def test_thumbnail_of_another_image_is_not_used():
    content = read_photo()
    start = content.index(b"dimg") + 8
    tile_ids = struct.unpack_from(">48H", content, start)
    rearranged = content[:start] + struct.pack(">48H", *reversed(tile_ids)) + content[start + 96 :]

    assert decode_preview(io.BytesIO(rearranged), INPUT_SIZE, WHOLE_IMAGE) is None


def test_thumbnail_from_before_a_colour_edit_is_not_used(monkeypatch):
    decode_tile = heif_grids.Tile.decode
    monkeypatch.setattr(heif_grids.Tile, "decode", lambda tile: ImageEnhance.Color(decode_tile(tile)).enhance(1.3))

    assert decode_preview(io.BytesIO(read_photo()), INPUT_SIZE, WHOLE_IMAGE) is None


@pytest.mark.parametrize("quarter_turn_count", [1, 2, 3])
def test_tiles_match_whole_decode_within_region(quarter_turn_count):
    file = io.BytesIO(set_rotation(read_photo("IMG_5195.HEIC"), quarter_turn_count))
    partial = np.asarray(decode_upright(file, lambda _: (100, 100), region=(0.6, 0.8, 1, 1)))
    whole = np.asarray(decode_upright(file, lambda _: (100, 100)))

    assert np.abs(partial[80:, 60:] - whole[80:, 60:].astype(int)).mean() < 1.5  # an odd height shifts the chroma
    assert not partial[:40].any()


def test_damaged_header_gives_a_grid_or_none():
    content = read_photo()
    generator = random.Random(0)
    results = []
    for _ in range(150):
        damaged = bytearray(content)
        damaged[generator.randrange(content.index(b"mdat"))] = generator.randrange(256)
        file = io.BytesIO(damaged)
        with suppress(UnreadableFileError), open_image(file):
            results.append(heif_grids.read_grid(file) is None)

    assert 0 < sum(results) < len(results)


def test_item_type_that_is_not_utf8_is_reported():
    damaged = read_photo().replace(b"application/rdf+xml", b"application/rdf+xm\xff")

    with pytest.raises(UnreadableFileError, match="damaged"):
        decode_overview(io.BytesIO(damaged))


def test_truncated_tiles_are_reported():
    with pytest.raises(UnreadableFileError):
        decode_overview(io.BytesIO(read_photo()[:1_000_000]))


def test_only_a_soft_thumbnail_is_sharpened():
    photo = generate_leaf_photo("iron", 0)
    soft = photo.filter(ImageFilter.GaussianBlur(0.6))
    samples = [Sample((0, 0, *photo.size), photo)]

    def compute_error(image: Image.Image):
        return np.mean((np.asarray(image, float) - np.asarray(photo)) ** 2)

    assert compute_error(heif_previews.match_sharpness(photo, samples)) == 0
    assert compute_error(heif_previews.match_sharpness(soft, samples)) < compute_error(soft)
