"""Synthetic scan files for tests, and access to the real scan tables."""

import csv
import gzip
import io
from functools import cache

import numpy as np
import openpyxl

from ml.spectra.synthetic import HANDHELD_NM, SyntheticSoil
from tests.support.photos import get_real_data_path


def make_scan_csv(reflectance=None, wavelengths_nm=HANDHELD_NM, header="wavelength_nm,reflectance"):
    """Return a two-column CSV file, by default of the dried synthetic soil with seed 0."""
    if reflectance is None:
        reflectance = SyntheticSoil.from_seed(0).scan_dried(wavelengths_nm)
    lines = (f"{wavelength:.10g},{value:.6g}" for wavelength, value in zip(wavelengths_nm, reflectance, strict=True))
    return "\n".join([header, *lines]).encode()


def encode_csv(rows, **dialect):
    file = io.StringIO()
    csv.writer(file, **dialect).writerows(rows)
    return file.getvalue().encode()


def encode_xlsx(rows):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(list(row))
    file = io.BytesIO()
    workbook.save(file)
    return file.getvalue()


@cache
def load_real_table(name):
    """Return a dictionary of each row's other columns, the wavelengths, and the reflectance `(rows, wavelengths)`."""
    with gzip.open(get_real_data_path(f"spectra/{name}.csv.gz"), "rt") as file:
        header, *rows = csv.reader(file)
    first_band = next(column for column, heading in enumerate(header) if heading[0].isdigit())
    details = [dict(zip(header[:first_band], row, strict=False)) for row in rows]
    reflectance = np.array([[float(cell or "nan") for cell in row[first_band:]] for row in rows])
    return details, np.array(header[first_band:], float), reflectance


def make_profile_layers(profile_count, layer_count=4):
    """Return synthetic layers in profile order, as `(profile index, clay, reflectance)`.

    The layers of a profile resemble each other, and share an error in clay that their spectra do not explain.
    """
    rng = np.random.default_rng(0)
    layers = []
    for profile in range(profile_count):
        soil = SyntheticSoil.from_seed(profile)
        shared_clay = soil.properties["clay"] + 10 + rng.normal(0, 4)
        for layer in range(layer_count):
            offset = rng.normal(0, 1)
            properties = soil.properties | {"clay": soil.properties["clay"] + offset}
            reflectance = SyntheticSoil(profile, properties).scan_dried(replicate=layer)
            layers.append((profile, round(shared_clay + offset, 2), reflectance + _make_profile_deviation(profile)))
    return layers


def _make_profile_deviation(profile):
    """Return a smooth deviation in reflectance that is specific to one profile."""
    amplitudes = np.random.default_rng([profile, 7]).normal(0, 0.001, 12)
    return amplitudes @ np.sin(np.outer(np.arange(3, 15), HANDHELD_NM / 200))
