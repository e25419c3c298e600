"""The files of a spectrum observation: scans, and context photos of where they were taken."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import IO, Any, TypedDict

from backend.kinds.base import FileFormat, FileInfo
from backend.kinds.photos import inspect_photo
from ml.contract import StoredFile
from ml.metadata import ObservationMetadata
from ml.spectra.readers.scans import MAX_SCAN_BYTES, read_scans
from ml.spectra.readers.units import Units

_PHOTO_MAGIC_NUMBERS = (b"\xff\xd8\xff", b"\x89PNG", b"RIFF")
_MEDIA_TYPES = {"json": "application/json", "csv": "text/csv"}


class ScanReadings(TypedDict):
    wavelengths_nm: list[float]
    reflectance: list[list[float | None]]  # a row for each replicate, with None for a missing value


class ScanFormat(FileFormat):
    def inspect(self, file: IO[bytes], defaults: ObservationMetadata) -> FileInfo:
        content = file.read(MAX_SCAN_BYTES + 1)
        if content.startswith(_PHOTO_MAGIC_NUMBERS) or content[4:8] == b"ftyp":
            file.seek(0)
            photo_info = inspect_photo(file)
            return replace(photo_info, metadata=photo_info.metadata | {"is_witness": True})
        scans = read_scans(content, get_units(defaults), corrects_steps=False)
        media_type = _MEDIA_TYPES.get(scans.extension, "application/octet-stream")
        units: ObservationMetadata = {"axis_unit": scans.units.axis, "quantity": scans.units.quantity, "source": "file"}
        return FileInfo(media_type, scans.extension, scans.metadata | units)

    def read_values(self, file: StoredFile) -> ScanReadings:
        scans = read_scans(file.read(), get_units(file.metadata), corrects_steps=False)
        replicates = [
            [value if math.isfinite(value) else None for value in replicate] for replicate in scans.reflectance.tolist()
        ]
        return {"wavelengths_nm": scans.wavelengths_nm.tolist(), "reflectance": replicates}


def get_units(metadata: Mapping[str, Any]) -> Units:
    """Return the units in `metadata`, which apply to a file that specifies none."""
    return Units(metadata.get("axis_unit", ""), metadata.get("quantity", ""))
