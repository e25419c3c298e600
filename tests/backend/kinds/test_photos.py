import io

import pytest
from PIL.ExifTags import GPS
from PIL.TiffImagePlugin import IFDRational

from backend.kinds.photos import inspect_photo
from ml.contract import UnreadableFileError
from ml.io.images import decode_upright
from tests.support.photos import make_jpeg_with_exif, make_leaf_jpeg


@pytest.mark.parametrize("trailer", [b"", b"written by the camera" + bytes(24)])
def test_jpeg_without_an_end_marker_is_accepted_and_decodes(trailer):
    photo = make_leaf_jpeg()
    file = io.BytesIO(photo[:-2] + trailer)

    assert inspect_photo(file).extension == "jpg"
    assert decode_upright(file, tuple).tobytes() == decode_upright(io.BytesIO(photo), tuple).tobytes()


@pytest.mark.parametrize("padding", [b"", bytes(10**6)], ids=["cut", "filled with zeros"])
def test_half_a_jpeg_is_rejected(padding):
    photo = make_leaf_jpeg()

    with pytest.raises(UnreadableFileError, match="cut short"):
        inspect_photo(io.BytesIO(photo[: len(photo) // 2] + padding))


@pytest.mark.parametrize(
    ("angle", "expected"),
    [((15, 30, IFDRational(0, 0)), -15.5), (15.5, -15.5), ((IFDRational(0, 0),) * 3, None)],
    ids=["unused seconds", "decimal", "no fix"],
)
def test_exif_latitude(angle, expected):
    gps = {GPS.GPSLatitudeRef: "S", GPS.GPSLatitude: angle, GPS.GPSLongitudeRef: "E", GPS.GPSLongitude: (120, 0, 0)}

    assert inspect_photo(io.BytesIO(make_jpeg_with_exif(gps=gps))).metadata.get("latitude") == expected
