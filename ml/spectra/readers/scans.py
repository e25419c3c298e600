"""Reading of one file, in any supported format, as the replicate scans of one soil."""

import json
from dataclasses import dataclass
from itertools import islice

import numpy as np
import orjson

from ml.contract import UnreadableFileError
from ml.io.text import decode_text
from ml.metadata import ObservationMetadata
from ml.spectra.preprocessing.detector_steps import correct_detector_steps
from ml.spectra.readers.file_metadata import parse_row_metadata
from ml.spectra.readers.signals import extract_scans
from ml.spectra.readers.tables import read_scan_table
from ml.spectra.readers.units import Units, convert_to_reflectance, resolve_units
from ml.spectra.readers.vendor_files import RawScans, Reader, find_vendor_reader

MAX_SCAN_BYTES = 4 * 2**20
MAX_REPLICATES = 100
MAX_NAME_COLUMNS = 3

_TABLE_EXTENSIONS = {b"PK": "xlsx", b"\x1f\x8b": "csv.gz"}  # by the first two bytes
_JSON_AXIS_KEYS = {"nm": "wavelengths_nm", "um": "wavelengths_um", "cm-1": "wavenumbers"}
_JSON_VALUE_KEYS = {"fraction": "reflectance_fraction", "percent": "reflectance_percent"}


@dataclass(frozen=True)
class Scans:
    wavelengths_nm: np.ndarray  # ascending
    reflectance: np.ndarray  # (replicates, bands), from 0 to 1, with NaN for a missing band
    units: Units  # of the values in the file
    extension: str
    metadata: ObservationMetadata


def read_scans(content: bytes, default_units: Units = Units(), *, corrects_steps: bool = True) -> Scans:
    """Parse a scan file. `default_units` apply where the file names none.

    If `corrects_steps` is set, the steps between an ASD instrument's detectors are removed.

    Raises:
        UnreadableFileError: The file is too large, damaged, in an unknown format or ambiguous.
    """
    if len(content) > MAX_SCAN_BYTES:
        raise UnreadableFileError(
            "A scan's file may have %(limit)s MB. Import larger tables.", limit=MAX_SCAN_BYTES // 2**20
        )
    extension, read_file = _select_reader(content)
    try:
        with np.errstate(all="ignore"):
            raw_scans = read_file(content)
    except UnreadableFileError:
        raise
    except Exception as error:  # the readers' libraries raise any type, including a bare Exception
        raise UnreadableFileError("The file is damaged or cut short.") from error
    if not 0 < len(raw_scans.values) <= MAX_REPLICATES:
        raise UnreadableFileError("A file holds 1 to %(limit)s replicates of one soil.", limit=MAX_REPLICATES)
    units = resolve_units(raw_scans.axis_values, raw_scans.values, raw_scans.units.with_defaults(default_units))
    wavelengths_nm, reflectance = convert_to_reflectance(raw_scans.axis_values, raw_scans.values, units)
    if corrects_steps:
        reflectance = correct_detector_steps(wavelengths_nm, reflectance, raw_scans.splices_nm)
    return Scans(wavelengths_nm, reflectance, units, extension, raw_scans.metadata)


def serialize_scans(axis_values: np.ndarray, values: np.ndarray, units: Units) -> bytes:
    """Return the unconverted values in the JSON format that apps submit."""
    value_key = _JSON_VALUE_KEYS.get(units.quantity, units.quantity)
    document = {_JSON_AXIS_KEYS[units.axis]: axis_values, value_key: values}
    magnitudes = np.abs(values)
    has_exponents = ((magnitudes > 0) & (magnitudes < 1e-4) | (magnitudes >= 1e16)).any()
    content = orjson.dumps(document, default=np.ndarray.tolist, option=orjson.OPT_SERIALIZE_NUMPY)
    # An imported scan's ID derives from these bytes, so exponents keep the standard library's notation.
    return json.dumps(orjson.loads(content), separators=(",", ":")).encode() if has_exponents else content


def _select_reader(content: bytes) -> tuple[str, Reader]:
    """Return the file extension and the reader for `content`."""
    if vendor_reader := find_vendor_reader(content):
        return vendor_reader
    if content.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{"):
        return "json", _read_json
    return _TABLE_EXTENSIONS.get(content[:2], "csv"), _read_table


def _read_json(content: bytes) -> RawScans:
    text = decode_text(content, "utf-8")
    is_standard = "NaN" not in text and "Infinity" not in text  # which Python's clients write, and orjson rejects
    document = orjson.loads(text) if is_standard else json.loads(text)
    arrays = {key: value for key, value in document.items() if isinstance(value, list)}
    axis_keys = [key for key in arrays if Units.from_text(key).axis or key.lower().startswith("wavelength")]
    value_keys = [key for key in arrays if key not in axis_keys and (Units.from_text(key).quantity or key == "values")]
    if len(axis_keys) != 1 or len(value_keys) != 1:
        raise UnreadableFileError(
            "Give two arrays: `wavelengths_nm` or `wavenumbers`, and `reflectance` or `absorbance`."
        )
    axis_key = axis_keys[0]
    value_key = value_keys[0]
    shape_message = f"`{value_key}` needs one number for each of `{axis_key}`, or an array of such arrays."
    try:
        axis_values = np.array(arrays[axis_key], float)
        values = np.atleast_2d(np.array(arrays[value_key], float))
    except (OverflowError, TypeError, ValueError) as error:
        raise UnreadableFileError(shape_message) from error
    if values.ndim != 2 or axis_values.shape != values.shape[1:]:
        raise UnreadableFileError(shape_message)
    return RawScans(axis_values, values, Units(Units.from_text(axis_key).axis, Units.from_text(value_key).quantity))


def _read_table(content: bytes) -> RawScans:
    table = read_scan_table(content, MAX_SCAN_BYTES)
    rows = list(islice(table.rows, MAX_REPLICATES + 1))
    values = np.array([row.values for row in rows])
    if not table.is_wide or not rows:
        return RawScans(table.axis_values, values, table.units)
    # In a wide table, one of the first columns may say which rows are the white reference or statistics.
    columns = islice(zip(*(row.details for row in rows), strict=True), MAX_NAME_COLUMNS)
    extractions = (extract_scans(names, values) for names in columns)
    scans = next((scans for scans in extractions if len(scans.indices) < len(rows)), None)
    if scans:
        rows = [rows[index] for index in scans.indices]
        values = scans.values
    sample_column = table.sample_column
    if sample_column is not None and table.headings[sample_column]:
        sample_codes = {row.details[sample_column] for row in rows}
        if len(sample_codes) > 1:
            raise UnreadableFileError(
                "It holds scans of several samples (%(count)s). Send each separately, or import the table.",
                count=len(sample_codes),
            )
    units = Units(table.units.axis, "fraction") if scans and scans.is_divided else table.units
    return RawScans(table.axis_values, values, units, parse_row_metadata(table.headings, rows[0].details))
