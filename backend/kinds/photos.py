"""Validates a photo and reads its position and time, without decoding its pixels unless it may be truncated."""

import io
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone
from typing import IO, SupportsFloat

from PIL import Image, ImageFile
from PIL.ExifTags import GPS, IFD, Base

from backend.kinds.base import FileFormat, FileInfo
from ml.contract import UnreadableFileError
from ml.io import images
from ml.metadata import ObservationMetadata

MAX_UTC_OFFSET = timedelta(hours=14)
UTC_OFFSET_STEP = timedelta(minutes=15)
MAX_FIX_AGE = timedelta(minutes=2)

# The media type and file extension, by Pillow's format name.
_FORMATS = {
    "JPEG": ("image/jpeg", "jpg"),
    "MPO": ("image/jpeg", "jpg"),  # a JPEG followed by a depth or gain map
    "PNG": ("image/png", "png"),
    "WEBP": ("image/webp", "webp"),
    "HEIF": ("image/heic", "heic"),
}
_TAIL_BYTES = 4096
# Cameras often write malformed EXIF, which is no reason to reject the photo.
_EXIF_ERRORS = (ArithmeticError, AttributeError, LookupError, OSError, SyntaxError, TypeError, ValueError)


@dataclass(frozen=True)
class PhotoFormat(FileFormat):
    media_range: str = "image/*"

    def inspect(self, file: IO[bytes], defaults: ObservationMetadata) -> FileInfo:
        return inspect_photo(file)


def inspect_photo(file: IO[bytes]) -> FileInfo:
    """Return the photo's type and EXIF metadata. Raise UnreadableFileError if it is unsupported or truncated."""
    with images.open_image(file) as photo:
        media_type, extension = _FORMATS[photo.format or ""]
        exif = images.read_exif(photo)
        _check_complete(photo, file, extension)
    metadata: ObservationMetadata = {}
    for read_fields in (_read_position, _read_accuracy, _read_time):
        with suppress(*_EXIF_ERRORS):
            metadata |= read_fields(exif)
    return FileInfo(media_type, extension, metadata)


def _check_complete(photo: ImageFile.ImageFile, file: IO[bytes], extension: str) -> None:
    """Detect a truncated file while the sender can still send it again."""
    # Pillow stops at the start of the pixel data, in which the end marker cannot occur by chance.
    if extension != "jpg" or _has_end_marker(file):
        photo.verify()
    elif not images.has_complete_jpeg_scan(file):
        raise UnreadableFileError("The picture is cut short.")


def _has_end_marker(file: IO[bytes]) -> bool:
    """Search the tail first, and then all remaining bytes, because a motion photo has a video after the marker."""
    start = file.tell()
    size = file.seek(0, io.SEEK_END)
    file.seek(max(start, size - _TAIL_BYTES))
    if images.JPEG_END_MARKER in file.read():
        return True
    file.seek(start)
    return images.JPEG_END_MARKER in file.read()


def _read_position(exif: Image.Exif) -> ObservationMetadata:
    gps = exif.get_ifd(IFD.GPSInfo)
    latitude = _convert_to_degrees(gps[GPS.GPSLatitude], gps.get(GPS.GPSLatitudeRef, ""))
    longitude = _convert_to_degrees(gps[GPS.GPSLongitude], gps.get(GPS.GPSLongitudeRef, ""))
    return {"latitude": latitude, "longitude": longitude} if abs(latitude) <= 90 and abs(longitude) <= 180 else {}


def _convert_to_degrees(angle: Sequence[SupportsFloat] | SupportsFloat, hemisphere: str | bytes) -> float:
    """Return signed degrees, or NaN if they or their sign are unknown.

    Some cameras write a minus sign as well as S or W, 0/0 for minutes or seconds that are unused, or one decimal value.
    """
    degrees, *fractions = map(float, angle if isinstance(angle, Sequence) else [angle])
    parts = [degrees, *(0 if math.isnan(part) else part for part in fractions)]
    magnitude = sum(abs(part) / 60**index for index, part in enumerate(parts))
    letter = (hemisphere.decode("latin-1") if isinstance(hemisphere, bytes) else hemisphere)[:1].upper()
    if letter in ("S", "W") or min(parts) < 0:
        return -magnitude
    return magnitude if letter in ("N", "E") else math.nan


def _read_accuracy(exif: Image.Exif) -> ObservationMetadata:
    accuracy_m = float(exif.get_ifd(IFD.GPSInfo)[GPS.GPSHPositioningError])
    return {"accuracy_m": accuracy_m} if math.isfinite(accuracy_m) else {}


def _read_time(exif: Image.Exif) -> ObservationMetadata:
    """Return the camera's time, with its recorded UTC offset, or else the offset that the GPS time implies."""
    tags = exif.get_ifd(IFD.Exif)
    local_time = datetime.strptime(tags[Base.DateTimeOriginal].strip("\0 "), "%Y:%m:%d %H:%M:%S")  # noqa: DTZ007
    if not 1 < local_time.year < 9999:  # a placeholder, which would overflow in another time zone
        return {}
    with suppress(*_EXIF_ERRORS):
        return {"observed_at": datetime.fromisoformat(f"{local_time}{tags[Base.OffsetTimeOriginal]}").isoformat()}
    with suppress(*_EXIF_ERRORS):
        difference = local_time.replace(tzinfo=UTC) - _read_gps_time(exif)
        offset = UTC_OFFSET_STEP * round(difference / UTC_OFFSET_STEP)
        if abs(offset) > MAX_UTC_OFFSET:
            return {"observed_at": local_time.isoformat(), "clock_is_doubtful": True}
        if abs(difference - offset) <= MAX_FIX_AGE:  # a stale fix does not determine the offset
            return {"observed_at": local_time.replace(tzinfo=timezone(offset)).isoformat()}
    return {"observed_at": local_time.isoformat()}


def _read_gps_time(exif: Image.Exif) -> datetime:
    gps = exif.get_ifd(IFD.GPSInfo)
    hours, minutes, seconds = map(float, gps[GPS.GPSTimeStamp])
    midnight = datetime.strptime(gps[GPS.GPSDateStamp], "%Y:%m:%d").replace(tzinfo=UTC)
    return midnight + timedelta(hours=hours, minutes=minutes, seconds=seconds)
