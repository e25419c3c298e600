"""Reading of scan files in each format."""

import contextlib
import gzip
import io
import json
import struct

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ml.contract import UnreadableFileError
from ml.spectra import grid
from ml.spectra.readers.scans import read_scans, serialize_scans
from ml.spectra.readers.units import Units
from ml.spectra.synthetic import HANDHELD_NM, SyntheticSoil
from tests.support.photos import get_real_data_path
from tests.support.spectra import encode_csv, encode_xlsx, make_scan_csv

REFLECTANCE = SyntheticSoil.from_seed(0).scan_dried()
ABSORBANCE = -np.log10(REFLECTANCE)
WAVENUMBERS = 1e7 / HANDHELD_NM
AXES_BY_HEADING = {
    "Wavelength (nm)": HANDHELD_NM,
    "Wavenumber [cm⁻¹]": WAVENUMBERS,
    "wavelength_um": HANDHELD_NM / 1000,
}
VALUES_BY_HEADING = {
    "Reflectance": REFLECTANCE,
    "Reflectance (%)": 100 * REFLECTANCE,
    "reflectance": 100 * REFLECTANCE,
    "Abs": ABSORBANCE,
}
XLSX_CONTENT = encode_xlsx([["nm", "reflectance"], *zip(HANDHELD_NM, REFLECTANCE, strict=True)])


def assert_reads_expected_scan(content, default_units=Units()):
    scans = read_scans(content, default_units)
    np.testing.assert_allclose(scans.wavelengths_nm, HANDHELD_NM, rtol=1e-6)
    np.testing.assert_allclose(scans.reflectance, [REFLECTANCE], rtol=1e-4)


def get_error_message(content):
    with pytest.raises(UnreadableFileError) as error:
        read_scans(content)
    return str(error.value)


def make_asd_file(has_reference=True):
    header = bytearray(b"as7".ljust(484, b"\0"))
    struct.pack_into("<B4xffB4xH", header, 186, 0, HANDHELD_NM[0], 5, 2, len(HANDHELD_NM))
    reference_header = struct.pack("<hddH2s", -1 if has_reference else 0, 0, 0, 2, b"hi")
    reference = np.linspace(1000, 9000, len(HANDHELD_NM))
    return bytes(header) + (REFLECTANCE * reference).tobytes() + reference_header + reference.tobytes()


@given(
    axis_heading=st.sampled_from(list(AXES_BY_HEADING)),
    value_heading=st.sampled_from(list(VALUES_BY_HEADING)),
    direction=st.sampled_from([1, -1]),
    separator=st.sampled_from(",;\t"),
    decimal_mark=st.sampled_from(".,"),
    title=st.sampled_from([[], [["Scan of plot 7"], []]]),
    is_wide=st.booleans(),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_table_is_read_in_any_dialect(
    axis_heading, value_heading, direction, separator, decimal_mark, title, is_wide, encoding
):
    def format_cells(numbers):
        return [f"{number:.9g}".replace(".", decimal_mark) for number in numbers[::direction]]

    axis_cells = format_cells(AXES_BY_HEADING[axis_heading])
    value_cells = format_cells(VALUES_BY_HEADING[value_heading])
    if is_wide:
        rows = [[f"{axis_heading} / {value_heading}", *axis_cells], ["S1", *value_cells]]
    else:
        rows = [[axis_heading, value_heading], *zip(axis_cells, value_cells, strict=True)]

    assert_reads_expected_scan(encode_csv([*title, *rows], delimiter=separator).decode().encode(encoding))


@pytest.mark.parametrize(
    "content",
    [
        XLSX_CONTENT,
        gzip.compress(make_scan_csv()),
        make_scan_csv(header=""),
        make_scan_csv(100 * REFLECTANCE, WAVENUMBERS, "").replace(b",", b"   "),
        encode_csv(
            [
                ["", "wavelength", "reference", "reflectance"],
                *zip(range(999), HANDHELD_NM, HANDHELD_NM, REFLECTANCE, strict=False),
            ]
        ),
        encode_csv([["id", "clay (%)", *(f"scan_nir.{nm:g}_ref" for nm in HANDHELD_NM)], ["S1", 30, *REFLECTANCE]]),
        json.dumps({"wavenumbers": WAVENUMBERS.tolist(), "absorbance": ABSORBANCE.tolist()}).encode(),
        b"##TITLE=x\n##XUNITS=NANOMETERS\n##YUNITS=REFLECTANCE\n##XYPOINTS=(XY..XY)%b\n##END="
        % make_scan_csv(header=""),
    ],
    ids=["xlsx", "gzip", "no header", "spaces", "more columns", "OSSL", "JSON", "JCAMP-DX"],
)
def test_other_formats_are_read(content):
    assert_reads_expected_scan(content)


def test_unlabelled_absorbance_needs_default_units():
    content = make_scan_csv(ABSORBANCE, header="x,y")

    assert "reflectance or absorbance" in get_error_message(content)
    assert_reads_expected_scan(content, Units(quantity="absorbance"))


def test_file_units_override_default_units():
    assert_reads_expected_scan(make_scan_csv(), Units("cm-1", "absorbance"))


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (make_scan_csv(REFLECTANCE[:60], HANDHELD_NM[:60], "x,y"), "reflectance or absorbance"),
        (make_scan_csv(REFLECTANCE, 2 * HANDHELD_NM, "x,reflectance"), "nm or cm-1"),
        (make_scan_csv(30_000 * REFLECTANCE), "cannot be percent"),
        (make_scan_csv(header="nm,Transmittance (%)"), "neither reflectance"),
        (make_scan_csv() + b"\n" + make_scan_csv(header=""), "repeat"),
        (make_scan_csv().replace(b"\n1400,", b"\n1400,oops"), "Line 12"),
        (encode_csv([["sample", *HANDHELD_NM], ["A", *REFLECTANCE], ["B", *REFLECTANCE]]), "several samples"),
        (b'{"wavelengths_nm": [1, 2], "reflectance": [1]}', "one number for each"),
        (b"{" + b'"a":[' * 100_000, "damaged"),
        (gzip.compress(b"0" * 2**26), "over the limit"),
        (b"##TITLE=x\n##NPOINTS=9e9", "more than 50,000"),
        (b"Dear colleague", "no scan"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_file_has_specific_error_message(content, expected_message):
    assert expected_message in get_error_message(content)


def test_sparse_workbook_counts_towards_size_limit():
    workbook = openpyxl.load_workbook(io.BytesIO(XLSX_CONTENT))
    for row in range(300, 600):
        workbook.active.cell(row, 16_384, " ")
    file = io.BytesIO()
    workbook.save(file)

    assert "over the limit" in get_error_message(file.getvalue())


def test_detector_overlap_is_divided_at_midpoint():
    wavelengths_nm = np.concatenate([np.arange(400, 1011, 10), np.arange(975, 1500, 10)])

    scans = read_scans(make_scan_csv(np.where(wavelengths_nm % 10, 0.4, 0.3), wavelengths_nm))

    assert (np.diff(scans.wavelengths_nm) > 0).all()
    assert (scans.reflectance[0] == np.where(scans.wavelengths_nm < 992.5, 0.3, 0.4)).all()


def test_resampling_interpolates_missing_band_but_not_wide_gap():
    is_missing = (HANDHELD_NM == 1500) | ((HANDHELD_NM > 1800) & (HANDHELD_NM < 1950))

    scans = read_scans(make_scan_csv(np.where(is_missing, -9999, REFLECTANCE)))
    spectrum = grid.resample_spectrum(scans.wavelengths_nm, scans.reflectance[0])

    reflectance_by_nm = dict(zip(grid.BANDS_NM, spectrum, strict=True))
    assert reflectance_by_nm[1500] == pytest.approx(REFLECTANCE[HANDHELD_NM == 1500][0], abs=0.002)
    assert np.isnan([reflectance_by_nm[nm] for nm in (1348, 1802, 1948, 2552)]).all()


def test_asd_counts_are_divided_by_white_reference():
    assert_reads_expected_scan(make_asd_file())


def test_asd_file_without_white_reference_is_rejected():
    assert "no white reference" in get_error_message(make_asd_file(has_reference=False))


def test_truncated_asd_file_is_rejected():
    assert "cut short" in get_error_message(make_asd_file()[:-9])


@given(
    content=st.sampled_from([make_asd_file(), make_scan_csv()]),
    start=st.integers(0, 3000),
    length=st.integers(0, 50),
    replacement=st.binary(max_size=8),
)
def test_corrupted_file_is_read_or_raises_unreadable_file_error(content, start, length, replacement):
    with contextlib.suppress(UnreadableFileError):
        scans = read_scans(content[:start] + replacement + content[start + length :])
        assert (np.diff(scans.wavelengths_nm) > 0).all()


@pytest.mark.parametrize(
    ("name", "expected_median"),
    [
        ("asd/101453MD01.asd", 0.4389),
        ("asd/235157MD01.asd", 0.5471),
        ("asd/v7_field_44231B009.asd", 0.4012),
        ("opus/235157XS01.0", 10**-0.1232),
        ("opus/icr056141.0", 10**-1.749),
        ("opus/test_refl.0", 0.05696),
        ("sed/1566060_09506_working.sed", 0.1407),
        ("sed/example.sed", 0.1563),
        ("sed/serbinsh_cvars_grape_leaf.sed", 0.2025),
        ("sig/ACPL_D2_P1_T_1_000.sig", 0.197),
        ("sig/BNL13001_000_moc.sig", 0.0899),
        ("sig/serbinsh_gr070214_003.sig", 0.3117),
        ("neospectra/Measurement_Perc_4.Spectrum", 0.1901),
    ],
)
def test_real_file_has_expected_reflectance(name, expected_median):
    scans = read_scans(get_real_data_path(f"spectra/instrument_files/{name}").read_bytes(), corrects_steps=False)

    assert np.median(scans.reflectance) == pytest.approx(expected_median, rel=0.002)


def test_real_sig_file_has_position():
    path = get_real_data_path("spectra/instrument_files/sig/ACPL_D2_P1_T_1_000.sig")

    metadata = read_scans(path.read_bytes()).metadata

    assert metadata["latitude"] == pytest.approx(46.6792, abs=1e-4)
    assert metadata["longitude"] == pytest.approx(-92.5194, abs=1e-4)


def test_real_transmittance_files_are_rejected():
    for path in get_real_data_path("spectra/instrument_files").glob("jcamp/*"):
        assert "transmittance" in get_error_message(path.read_bytes())


@given(st.lists(st.floats() | st.floats(0, 1), min_size=1, max_size=5))
def test_serialized_scan_has_the_bytes_from_which_released_ids_derive(values):
    axis = [350.0 + index for index in range(len(values))]
    nullable_values = [value if np.isfinite(value) else None for value in values]

    content = serialize_scans(np.array(axis), np.array([values]), Units("nm", "absorbance"))

    expected = {"wavelengths_nm": axis, "absorbance": [nullable_values]}
    assert content.decode() == json.dumps(expected, separators=(",", ":"))
