"""Readers of the files that spectrometer software writes: ASD, OPUS, SIG, SED and JCAMP-DX."""

import io
import re
import struct
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ml.contract import UnreadableFileError
from ml.io.cells.coordinates import parse_degrees
from ml.io.errors import CellError
from ml.io.text import decode_text
from ml.metadata import ObservationMetadata
from ml.spectra.readers.file_metadata import build_position, convert_nmea_angle, parse_header_time
from ml.spectra.readers.signals import divide_by_reference, extract_scans
from ml.spectra.readers.units import MAX_POINT_COUNT, Units

ASD_HEADER_BYTES = 484
MAX_JCAMP_LINE_LENGTH = 1000

_ASD_DTYPES = {0: "<f4", 1: "<i4", 2: "<f8"}
_ASD_QUANTITIES = {1: "fraction", 8: "absorbance"}  # by data type, in version 1
_OPUS_QUANTITIES = {"r": "fraction", "a": "absorbance", "logr": "absorbance"}  # by block, in order of preference


@dataclass(frozen=True)
class RawScans:
    """A file's values before any conversion of units."""

    axis_values: np.ndarray  # (points,): wavelengths or wavenumbers
    values: np.ndarray  # (scans, points)
    units: Units
    metadata: ObservationMetadata = field(default_factory=ObservationMetadata)  # time, position and instrument
    splices_nm: tuple[float, ...] = ()  # the last wavelength of each detector but the last


Reader = Callable[[bytes], RawScans]


def find_vendor_reader(content: bytes) -> tuple[str, Reader] | None:
    """Return the usual extension and the reader of the format that `content` starts with, or None."""
    formats = (
        ("asd", rb"(ASD|asd|as\d).{0,160}\0", read_asd),
        ("0", rb"\n\n\xfe\xfe", read_opus),
        ("sig", rb".{0,4}/\*\*\* Spectra Vista", read_sig),
        ("sed", rb".{0,4}Comment:.*\nData:", read_sed),
        ("jdx", rb".{0,4}##TITLE\s*=", read_jcamp),
    )
    for extension, start_pattern, reader in formats:
        if re.match(start_pattern, content[:4000], re.DOTALL):
            return extension, reader
    return None


def read_asd(content: bytes) -> RawScans:
    """Parse an ASD file.

    From version 2 on, it holds the target's counts and then the white reference's, whatever its data type.
    """
    second, minute, hour, day, month, year = struct.unpack_from("<6h", content, 160)
    data_type, first_nm, step_nm, number_format, band_count = struct.unpack_from("<B4xffB4xH", content, 186)
    dtype = np.dtype(_ASD_DTYPES[number_format])
    values = np.frombuffer(content, dtype, band_count, ASD_HEADER_BYTES).astype(float)
    if content[2:3].isdigit():
        target_end = ASD_HEADER_BYTES + band_count * dtype.itemsize
        has_reference, _, _, description_bytes = struct.unpack_from("<hddH", content, target_end)
        reference = np.frombuffer(content, dtype, band_count, target_end + 20 + description_bytes)
        if not has_reference:
            raise UnreadableFileError("It holds counts, and no white reference to divide them by.")
        values = divide_by_reference(values, reference)
        quantity = "fraction"
    else:
        quantity = _ASD_QUANTITIES.get(data_type, "other")
    metadata = parse_header_time(f"{year + 1900:04}-{month + 1:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
    metadata |= _read_asd_position(content)
    wavelengths_nm = first_nm + step_nm * np.arange(band_count)
    splices_nm = tuple(filter(None, struct.unpack_from("<2f", content, 444)))
    return RawScans(wavelengths_nm, values[None], Units("nm", quantity), metadata, splices_nm)


def _read_asd_position(content: bytes) -> ObservationMetadata:
    """The GPS block holds the heading, the speed, and then both coordinates as DDMM.mmmm, with west positive."""
    latitude, longitude = struct.unpack_from("<16x2d", content, 334)
    # As DDMM.mmmm, values this small would lie in the Gulf of Guinea, so another program wrote decimal degrees.
    if position := build_position(latitude, longitude):
        return position
    return build_position(convert_nmea_angle(latitude), -convert_nmea_angle(longitude))


def read_sed(content: bytes) -> RawScans:
    """Parse a Spectral Evolution file."""
    header, data = _split_header(content, ":")
    headings = data.readline().strip().split("\t")
    columns = _parse_columns(data)
    if len(columns[0]) != int(header["channels"]):
        raise UnreadableFileError(
            "It has %(count)s of its %(total)s bands, so it is cut short.",
            count=len(columns[0]),
            total=header["channels"],
        )
    first_signal = 1 + next((index for index, name in enumerate(headings) if re.match("(?i)wvl|wave", name)), 0)
    scans = extract_scans(headings[first_signal:], columns[first_signal:])
    heading = headings[first_signal + scans.indices[0]]
    if scans.is_divided:
        quantity = "fraction"
    elif re.search(r"(?i)reflect|/\W*ref", heading):
        quantity = "absorbance" if "log" in heading.lower() else Units.from_text(heading).quantity
    else:
        quantity = "other"

    time = _find_target_value(header, "time", r"\d+:\d\d(?::\d\d)?(?:[.,]\d+(?![\d:]))?(?: ?[AP]M)?")
    day = _find_target_value(header, "date", r"[^,]+")
    day_first = "." in day
    metadata = parse_header_time(f"{day} {re.sub(r'[.,]\d+', '', time)}", usually_day_first=day_first)
    with suppress(CellError):
        latitude = parse_degrees(header.get("latitude", ""), "latitude")
        metadata |= build_position(latitude, parse_degrees(header.get("longitude", ""), "longitude"))
    if instrument := header.get("instrument", "").partition(" [")[0]:
        metadata["instrument"] = instrument
    return RawScans(columns[first_signal - 1], scans.values[:1], Units("nm", quantity), metadata)


def read_sig(content: bytes) -> RawScans:
    """Parse a Spectra Vista file, whose columns are wavelength, reference, target and percent reflectance."""
    header, data = _split_header(content, "=")
    wavelengths_nm, _, _, reflectance_percent = _parse_columns(data)
    metadata = parse_header_time(_find_target_value(header, "time", r"[^,]+"))
    metadata |= build_position(_parse_sig_angle(header, "latitude"), _parse_sig_angle(header, "longitude"))
    if serial_number := re.search(r"\d{4,}", header.get("instrument", "")):
        metadata["instrument"] = serial_number[0]
    return RawScans(wavelengths_nm, reflectance_percent[None], Units("nm", "percent"), metadata)


def read_opus(content: bytes) -> RawScans:
    """Parse a Bruker OPUS file."""
    import brukeropus

    with tempfile.NamedTemporaryFile() as file:  # the library reads only from a path
        file.write(content)
        file.flush()
        opus = brukeropus.read_opus(file.name)
    for block_name, quantity in _OPUS_QUANTITIES.items():
        if block_name in opus.data_keys:
            block = getattr(opus, block_name)
            return RawScans(block.wn, block.y[None].astype(float), Units("cm-1", quantity), _parse_opus_time(block))
    raise UnreadableFileError("It holds no reflectance or absorbance spectrum, or is cut short.")


def read_jcamp(content: bytes) -> RawScans:
    """Parse a JCAMP-DX file with a single spectrum."""
    import jcamp

    lines = decode_text(content).splitlines()
    # The library would allocate whatever count the file declares, and takes quadratic time over a long line.
    point_counts = [float(line.partition("=")[2]) for line in lines if re.match(r"##\s*NPOINTS", line, re.IGNORECASE)]
    if max(point_counts, default=0) > MAX_POINT_COUNT or max(map(len, lines)) > MAX_JCAMP_LINE_LENGTH:
        raise UnreadableFileError(
            "It has more than %(limit)s points, or lines far too long for JCAMP-DX.", limit=f"{MAX_POINT_COUNT:,}"
        )
    document = jcamp.read(lines)
    blocks = [block for block in document.get("children", [document]) if len(block["y"])]
    if len(blocks) != 1:
        raise UnreadableFileError("It holds %(count)s spectra. Save one in each file.", count=len(blocks))
    block = blocks[0]
    if len(block["x"]) != len(block["y"]) or "end" not in block:
        raise UnreadableFileError("It does not hold as many points as it says, so it is damaged or cut short.")
    axis = Units.from_text(str(block.get("xunits", ""))).axis
    quantity = Units.from_text(str(block.get("yunits", ""))).quantity
    return RawScans(block["x"], block["y"][None], Units(axis, quantity), _parse_jcamp_time(lines))


def _split_header(content: bytes, separator: str) -> tuple[dict[str, str], io.StringIO]:
    """Return a text file's header fields by lower-case key, and its data with decimal points in place of commas."""
    header_text, data = re.split(rf"(?im)^data{separator}\s*", decode_text(content), maxsplit=1)
    fields = (line.partition(separator) for line in header_text.splitlines())
    header = {key.strip().lower(): value.strip() for key, _, value in fields}
    return header, io.StringIO(data.replace(",", "."), newline=None)


def _parse_columns(data: io.StringIO) -> np.ndarray:
    return np.array([line.split() for line in data if line.strip()], float).T


def _find_target_value(header: dict[str, str], key: str, pattern: str) -> str:
    """Return the last match in a header field that lists the reference's value and then the target's."""
    matches = re.findall(pattern, header.get(key, "")[:200])
    return matches[-1].strip() if matches else ""


def _parse_sig_angle(header: dict[str, str], key: str) -> float | None:
    """Parse DDMM.mmmm with a compass point, such as "4640.7520N". The reference's fix is not the target's."""
    text = _find_target_value(header, key, r"\d+[.,]\d+ ?[NSEW]$")
    if not text:
        return None
    degrees = convert_nmea_angle(float(text[:-1].replace(",", ".")))
    return -degrees if text[-1] in "SW" else degrees


def _parse_opus_time(block: Any) -> ObservationMetadata:
    try:
        zone = re.search(r"GMT([+-]\d+)(?::(\d\d))?\)", block.params.tim)
        text = f"{block.datetime:%Y-%m-%d %H:%M:%S}"
    except AttributeError, TypeError:
        return {}
    return parse_header_time(f"{text}{int(zone[1]):+03d}:{zone[2] or '00'}" if zone else text)


def _parse_jcamp_time(lines: list[str]) -> ObservationMetadata:
    """Read LONGDATE, which is YYYY/MM/DD with an optional time, or else DATE, which is YY/MM/DD, and TIME."""
    records = (line.partition("$$")[0].partition("=") for line in lines if line.startswith("##"))
    fields = {re.sub(r"[\W_]", "", label).upper(): value.strip() for label, _, value in records}
    if "LONGDATE" in fields:
        return parse_header_time(fields["LONGDATE"])
    match = re.fullmatch(r"(\d\d|\d{4})/ ?(\d\d?)/ ?(\d\d?)", fields.get("DATE", ""))
    if not match:
        return {}
    year = int(match[1])
    if year < 100:
        year += 2000 if year < 70 else 1900
    time = fields.get("TIME", "").replace(".", ":")[:8]
    return parse_header_time(f"{year}/{match[2]}/{match[3]} {time}")
