"""Signals, detector steps, times and positions in the files of instruments."""

import io
import struct

import numpy as np
import pytest

from ml.spectra import grid
from ml.spectra.encoder import SpectrumEncoder, UncorrectedSpectrumEncoder, get_encoder_name
from ml.spectra.readers.scans import read_scans
from ml.spectra.readers.signals import extract_scans
from ml.spectra.readers.units import Units

WAVELENGTHS_NM = np.arange(350, 2501)
REFLECTANCE = 0.45 - 0.3 * np.exp((350 - WAVELENGTHS_NM) / 500)
STEPPED = REFLECTANCE + 0.03 * (WAVELENGTHS_NM <= 1000) - 0.02 * (WAVELENGTHS_NM > 1830)


def build_asd_file(reflectance, gps=(0, 0)):
    header = bytearray(b"ASD".ljust(484, b"\0"))
    struct.pack_into("<B4xffB4xH", header, 186, 1, 350, 1, 0, len(reflectance))
    struct.pack_into("<2d", header, 350, *gps)
    struct.pack_into("<2f", header, 444, 1000, 1830)
    return bytes(header) + reflectance.astype("<f4").tobytes()


def build_text_file(header, cells, separator):
    return "\n".join([header, *(f"{nm}{separator}{cells}" for nm in range(400, 420))]).encode()


def build_sig_file(fields):
    return build_text_file(f"/*** Spectra Vista SIG Data ***/\n{fields}\ndata=", "1000 400 40", " ")


def build_sed_file(headings, cells, fields=""):
    return build_text_file(f"Comment:\nChannels: 20\n{fields}\nData:\nWvl\t{headings}", cells, "\t")


@pytest.mark.parametrize(
    ("signals", "expected"),
    [
        ({"Ref": 0.8, "Target": 0.2}, [0.25]),
        ({"Dark": 100, "White reference": 900, "scan 1": 300, "scan 2": 500}, [0.25, 0.5]),
        ({"Ref. radiance (W/m2)": 8, "Tgt. radiance (W/m2)": 2}, [0.25]),
        ({"Reference": 800, "Sample": 200, "Reflectance": 0.26}, [0.26]),
        ({"mean": 0.4, "sd": 0.03, "min": 0.3, "n": 5}, [0.4]),
        ({"Ref": 0.4, "Std. Dev.": 0.03}, [0.4]),
        ({"reflectance_mean": 0.4, "reflectance_sd": 0.03}, [0.4]),
        ({"rep1": 0.3, "rep2": 0.5, "Average": 0.4, "StDev": 0.1}, [0.3, 0.5]),
        ({"Ref 1": 0.3, "Ref 2": 0.5}, [0.3, 0.5]),
        ({"SD-01": 0.3, "plot SE": 0.4, "white sand": 0.5}, [0.3, 0.4, 0.5]),
    ],
)
def test_only_scans_are_replicates(signals, expected):
    scans = extract_scans(list(signals), np.array(list(signals.values()), float)[:, None])

    assert scans.values.ravel().tolist() == pytest.approx(expected)


@pytest.mark.parametrize(
    "content",
    [
        build_text_file("Wvl,Ref,Target", "800,320", ","),
        "\n".join(
            ["Target;White;nm;Note", *(f"{x * 2 // 5};{x:,};{x:,};checked" for x in range(950, 1050, 5))]
        ).encode(),
        build_text_file("nm;Reflectance (%);SD (%)", "40;3", ";"),
        "\n".join(
            ",".join([name, *map(str, values)])
            for name, values in [("sample", range(400, 420)), ("White", [800] * 20), ("Target", [320] * 20)]
        ).encode(),
        build_sed_file("Tgt./Ref. %", "40"),
        build_sed_file("Rad. (Ref.)\tRad. (Target)", "800\t320"),
        build_sed_file("Reflect. [1.0]\tNorm. DN (Ref.)\tNorm. DN (Target)", "0.4\t800\t300"),
    ],
    ids=["columns", "thousands", "deviation", "rows", "sed ratio", "sed radiance", "sed ratio first"],
)
def test_file_with_other_signals_has_one_scan(content):
    np.testing.assert_allclose(read_scans(content).reflectance, np.full((1, 20), 0.4))


@pytest.mark.parametrize(
    ("encoder", "expected"), [(SpectrumEncoder, REFLECTANCE), (UncorrectedSpectrumEncoder, STEPPED)]
)
def test_only_the_current_encoder_corrects_detector_steps(encoder, expected):
    (features,) = encoder().encode([[io.BytesIO(build_asd_file(STEPPED))]])

    np.testing.assert_allclose(features["reflectance"], grid.resample_spectrum(WAVELENGTHS_NM, expected), atol=1e-4)
    assert get_encoder_name(features) == encoder.name


def test_steps_in_an_asd_text_export_are_corrected():
    content = "\n".join(f"{nm},{value}" for nm, value in zip(WAVELENGTHS_NM, STEPPED, strict=True)).encode()

    np.testing.assert_allclose(read_scans(content, Units("nm", "fraction")).reflectance[0], REFLECTANCE, atol=1e-4)


def test_step_correction_keeps_dark_bands_positive():
    scan = (REFLECTANCE - 0.14) * np.where(WAVELENGTHS_NM <= 1000, 1.2, 1)

    np.testing.assert_allclose(read_scans(build_asd_file(scan)).reflectance[0], REFLECTANCE - 0.14, atol=1e-4)


@pytest.mark.parametrize(
    "content",
    [
        build_asd_file(REFLECTANCE, gps=(-1530, 4745)),
        build_sig_file("latitude= 1529,9000S , 1530,0000S\nlongitude= 04745,0000W , 04745,0000W"),
        build_sed_file("Reflect. %", "40", "Latitude: -15,5\nLongitude: 47.75 W"),
        f"Lat,Lon,{','.join(f'R{nm}' for nm in range(400, 420))}\n-15.5,-47.75{',40' * 20}".encode(),
    ],
    ids=["asd", "sig", "sed", "table"],
)
def test_position_is_read(content):
    metadata = read_scans(content).metadata

    assert metadata["latitude"] == pytest.approx(-15.5)
    assert metadata["longitude"] == pytest.approx(-47.75)


@pytest.mark.parametrize(
    ("time", "is_doubtful"),
    [
        ("03.07.2026 14:15:00", False),
        ("7/3/2026 2:15:00 PM", False),
        ("2026/7/3 14:15:00", False),
        ("03/07/2026 14:15", True),
    ],
)
def test_sig_time_follows_regional_settings(time, is_doubtful):
    metadata = read_scans(build_sig_file(f"time= 2026-07-01 09:00:00, {time}")).metadata

    assert metadata["observed_at"] == "2026-07-03T14:15:00"
    assert metadata.get("clock_is_doubtful", False) == is_doubtful


@pytest.mark.parametrize("day", ["07/23/2026", "23/07/2026", "23.07.2026"])
def test_sed_time_follows_regional_settings(day):
    content = build_sed_file("Reflect. %", "40", f"Date: {day},{day}\nTime: 14:10:00,52,14:15:00,25")

    assert read_scans(content).metadata["observed_at"] == "2026-07-23T14:15:00"


@pytest.mark.parametrize("fields", ["##LONG DATE=2026/07/23 14:15:00", "##DATE=26/07/23\n##TIME=14:15:00"])
def test_jcamp_time_is_read(fields):
    header = f"##TITLE=soil\n{fields}\n##XUNITS=NANOMETERS\n##YUNITS=REFLECTANCE\n##XYPOINTS=(XY..XY)"

    assert (
        read_scans(build_text_file(header, "0.4", ",") + b"\n##END=").metadata["observed_at"] == "2026-07-23T14:15:00"
    )
