"""An observation's position and time come from the request or from EXIF, and implausible values are flagged."""

import csv
import io
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from django.contrib.gis.geos import Polygon
from PIL import Image, ImageOps
from PIL.ExifTags import GPS

from tests.support.photos import get_real_data_path, make_jpeg_with_exif, make_leaf_jpeg


def get_position_fields(response):
    return tuple(response.data[name] for name in ("latitude", "longitude", "accuracy_m", "position_source"))


def get_time_fields(response):
    return tuple(response.data[name] for name in ("observed_at", "time_source", "flags"))


@pytest.mark.parametrize(
    ("exif_position", "form_fields", "expected"),
    [
        (None, {}, (None, None, None, "")),
        (None, {"latitude": "", "longitude": "", "observed_at": "", "place": ""}, (None, None, None, "")),
        (None, {"latitude": 15, "longitude": 121, "accuracy_m": 4}, (15, 121, 4, "request")),
        (None, {"latitude": 15, "longitude": 121, "accuracy_m": 0}, (15, 121, None, "request")),
        (None, {"latitude": 0, "longitude": 32.5}, (0, 32.5, None, "request")),
        (None, {"latitude": 0, "longitude": 0, "accuracy_m": 4}, (None, None, None, "")),
        ((0, 0), {}, (None, None, None, "")),
        ((95, 10), {}, (None, None, None, "")),
        ((-12.5, -47.25), {}, (-12.5, -47.25, 9, "exif")),
        ((-12.5, -47.25), {"latitude": 0, "longitude": 0, "accuracy_m": 4}, (-12.5, -47.25, 9, "exif")),
        ((-12.5, -47.25), {"latitude": 15, "longitude": 121}, (15, 121, None, "request")),
    ],
)
def test_position_prefers_request_to_exif(owner, exif_position, form_fields, expected):
    photo = make_jpeg_with_exif(position=exif_position, gps={GPS.GPSHPositioningError: 9})

    assert get_position_fields(owner.submit(photo, **form_fields)) == expected


def test_position_is_read_from_any_photo(owner):
    assert get_position_fields(owner.submit(make_leaf_jpeg(), make_jpeg_with_exif(position=(1, 2)))) == (
        1,
        2,
        None,
        "exif",
    )


def test_swapped_coordinates_are_flagged(owner, campaign):
    campaign.area = Polygon.from_bbox((30, -2, 35, 4))
    campaign.save()

    assert owner.submit(latitude=1, longitude=32).data["flags"] == []
    assert owner.submit(latitude=32, longitude=1).data["flags"] == ["outside_area"]


def test_observed_at_keeps_its_utc_offset(owner):
    response = owner.submit(observed_at="2026-07-31T06:00:00+08:00")

    assert get_time_fields(response) == ("2026-07-31T06:00:00+08:00", "request", [])
    assert get_time_fields(owner.get(response["Location"])) == get_time_fields(response)


@pytest.mark.parametrize(
    ("exif", "expected"),
    [
        ({"offset": "-03:00"}, ("2026-07-31T06:00:00-03:00", "exif", [])),
        ({}, ("2026-07-31T06:00:00+08:00", "exif", ["time_zone_assumed"])),
        ({"offset": "   :  "}, ("2026-07-31T06:00:00+08:00", "exif", ["time_zone_assumed"])),
        (
            {"gps": {GPS.GPSDateStamp: "2026:07:31", GPS.GPSTimeStamp: (0, 29, 40)}},
            ("2026-07-31T06:00:00+05:30", "exif", []),
        ),
        (
            {"gps": {GPS.GPSDateStamp: "2026:08:01", GPS.GPSTimeStamp: (6, 0, 0)}},
            ("2026-07-31T06:00:00+08:00", "exif", ["time_zone_assumed", "time_doubtful"]),
        ),
        ({"taken": "0000:00:00 00:00:00"}, (None, "", [])),
        ({"taken": "0001:01:01 00:00:00"}, (None, "", [])),
    ],
)
def test_time_is_read_from_exif(owner, campaign, exif, expected):
    campaign.time_zone = "Asia/Manila"
    campaign.save()

    assert get_time_fields(owner.submit(make_jpeg_with_exif(**{"taken": "2026:07:31 06:00:00"} | exif))) == expected


def test_implausible_time_is_accepted_with_a_flag(owner):
    tomorrow = datetime.now(UTC) + timedelta(days=1)
    photo = make_jpeg_with_exif(taken="2026:07:31 06:00:00", offset="+00:00")

    assert owner.send(observed_at=tomorrow.isoformat()).flags == ["time_in_future"]
    assert owner.send(observed_at="1970-01-02T00:00Z").flags == ["time_doubtful"]
    assert owner.send(photo, observed_at="2026-07-30T06:00Z").flags == ["time_doubtful"]


def test_real_phone_photos_get_their_position_and_orientation(owner):
    directory = get_real_data_path("formats/phone-photos")
    for row in csv.DictReader((directory / "manifest.csv").read_text().splitlines()):
        observation = owner.send((directory / row["file"]).read_bytes())
        position = (observation.position.y, observation.position.x) if observation.position else None
        assert position == (pytest.approx((float(row["lat"]), float(row["lon"])), abs=1e-6) if row["lat"] else None)

        served_image = Image.open(io.BytesIO(owner.get(owner.get_url(observation, "/files/1/picture")).content))
        expected_image = ImageOps.exif_transpose(Image.open(directory / row["file"]))
        assert served_image.width / served_image.height == pytest.approx(
            expected_image.width / expected_image.height, abs=0.01
        ), row
        thumbnails = [np.ravel(image.convert("L").resize((32, 32))) for image in (served_image, expected_image)]
        assert np.corrcoef(thumbnails)[0, 1] > 0.98, row
