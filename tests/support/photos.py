"""Synthetic photos for tests, and the path of the real data."""

import io
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from ml.leaf.synthetic import generate_leaf_photo


def get_real_data_path(name):
    path = Path(__file__).parents[3] / "shared/data" / name
    if not path.exists():
        pytest.skip(f"needs the real data in ../shared/data/{name}")
    return path


def encode_image(image, file_format="JPEG", **options):
    file = io.BytesIO()
    image.save(file, file_format, **options)
    return file.getvalue()


@cache
def make_leaf_jpeg(label="nitrogen", seed=0):
    return encode_image(generate_leaf_photo(label, seed))


def make_12_megapixel_jpeg(image):
    """Add sensor noise, so that the file is as large and as slow to decode as a phone's JPEG."""
    pixels = np.asarray(image.resize((4000, 3000), Image.Resampling.BICUBIC))
    noise = np.random.default_rng(0).normal(0, 5, (3000, 4000, 1))
    return encode_image(Image.fromarray(np.clip(pixels + noise, 0, 255).astype(np.uint8)), quality=92)


def make_leaf_scene(leaf_photo, size, position):
    """Return an image of bare soil of `size`, with the top left corner of `leaf_photo` at `position`."""
    soil_pixels = np.random.default_rng(0).normal((100, 78, 56), 6, (120, 160, 3)).astype(np.uint8)
    scene = Image.fromarray(soil_pixels).resize(size)
    scene.paste(leaf_photo, position)
    return scene


def make_jpeg_with_exif(*, position=None, taken=None, offset=None, gps=None):
    exif = Image.Exif()
    exif[Base.Make] = "Synthetic"
    exif[IFD.GPSInfo] = gps or {}
    if position:
        latitude, longitude = position
        exif[IFD.GPSInfo] |= {
            GPS.GPSLatitudeRef: "S" if latitude < 0 else "N",
            GPS.GPSLatitude: (abs(latitude), 0, 0),
            GPS.GPSLongitudeRef: "W" if longitude < 0 else "E",
            GPS.GPSLongitude: (abs(longitude), 0, 0),
        }
    times = {Base.DateTimeOriginal: taken, Base.OffsetTimeOriginal: offset}
    exif[IFD.Exif] = {tag: value for tag, value in times.items() if value}
    return encode_image(generate_leaf_photo("zinc", 0), exif=exif, comment="the farmer's name", xmp=b"<gps>1,2</gps>")


def make_undecodable_jpeg():
    """Return a JPEG with a valid header, whose scan names a colour component that does not exist."""
    photo = bytearray(make_leaf_jpeg())
    photo[photo.index(b"\xff\xda") + 5] = 0x77
    return bytes(photo)
