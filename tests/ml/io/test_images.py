import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps
from PIL.ExifTags import Base

from backend.kinds.photos import inspect_photo
from ml.contract import UnreadableFileError
from ml.io.images import decode_upright, render_upright_jpeg
from ml.leaf.cropping import compute_input_size
from ml.leaf.synthetic import generate_leaf_photo
from tests.support.photos import encode_image, make_jpeg_with_exif

PHOTO = make_jpeg_with_exif(position=(1, 2), taken="2026:07:31 06:00:00", offset="+08:00")


@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied(file_format, orientation):
    exif = Image.Exif()
    exif[Base.Orientation] = orientation
    file = io.BytesIO(encode_image(generate_leaf_photo("potassium", 3), file_format, exif=exif))

    assert np.array_equal(decode_upright(file, lambda size: size), ImageOps.exif_transpose(Image.open(file)))


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGBA", "I;16"])
def test_png_mode_keeps_brightness(mode):
    ramp = Image.linear_gradient("L")
    stored = Image.fromarray(np.asarray(ramp, np.uint16) * 257) if mode == "I;16" else ramp.convert(mode)

    image = decode_upright(io.BytesIO(encode_image(stored, "PNG")), lambda size: (32, 32))

    assert image.mode == "RGB"
    assert np.mean(image) == pytest.approx(127, abs=4)


def test_transparent_pixels_become_black():
    file = io.BytesIO(encode_image(Image.new("RGBA", (8, 8), (255, 0, 0, 0)), "PNG"))

    assert np.max(decode_upright(file, lambda size: size)) == 0


def test_jpeg_copy_is_reduced_but_never_enlarged():
    sizes = [
        Image.open(io.BytesIO(render_upright_jpeg(io.BytesIO(PHOTO), max_side_px))).size for max_side_px in (160, 2000)
    ]

    assert sizes == [(160, 120), (320, 240)]


@given(st.integers(1, 20_000), st.integers(1, 20_000))
def test_input_size_keeps_area_and_orientation(width, height):
    new_width, new_height = compute_input_size((width, height), 224)

    assert 0.7 < new_width * new_height / 224**2 < 1.3
    assert (new_width - new_height) * (width - height) >= 0


@pytest.mark.filterwarnings("ignore")
@given(st.lists(st.tuples(st.integers(0, 900), st.integers(0, 255)), max_size=8))
def test_damaged_header_is_decoded_or_rejected(damage):
    photo = bytearray(PHOTO)
    for index, byte in damage:
        photo[index] = byte
    try:
        metadata = inspect_photo(io.BytesIO(photo)).metadata
        image = decode_upright(io.BytesIO(photo), lambda size: compute_input_size(size, 224))
    except UnreadableFileError:
        return
    assert image.mode == "RGB"
    assert abs(metadata.get("latitude", 0)) <= 90
