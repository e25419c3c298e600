"""The scans, photos and soil map inputs in the real data's `misread` directory give their documented results."""

import re
from dataclasses import replace

import numpy as np
import pytest

from backend.kinds.photos import inspect_photo
from backend.kinds.spectrum.files import ScanFormat
from ml.contract import StoredFile
from ml.soilmaps.covariates.definitions import Layer
from ml.soilmaps.mapping import Sources, make_map
from ml.soilmaps.settings import Settings
from ml.spectra.encoder import SpectrumEncoder
from ml.spectra.grid import BANDS_NM
from tests.support.photos import get_real_data_path


def get_path(name):
    return get_real_data_path(f"misread/{name}")


def inspect_file(name):
    with get_path(name).open("rb") as file:
        return inspect_photo(file) if name.startswith("leaf") else ScanFormat().inspect(file, {})


@pytest.fixture
def map_soils(tmp_path):
    def run(target="soil", **inputs):
        sources = Sources(get_path("map-dem.tif"), points=get_path("map-points.csv"), crs="EPSG:32651")
        return make_map(replace(sources, **inputs), Settings(target, "cart", cells=100), tmp_path)

    return run


@pytest.mark.parametrize("name", ["ref-and-target.csv", "mean-and-sd.csv", "ratio-column.sed", "splice-steps.asd"])
def test_model_receives_the_soil_reflectance(name):
    metadata = inspect_file(f"scan-{name}").metadata

    (features,) = SpectrumEncoder().encode([[StoredFile(get_path(f"scan-{name}").read_bytes(), metadata)]])

    assert features["reflectance"][BANDS_NM == 1500] == pytest.approx(0.417, abs=0.001)
    assert np.nanmax(np.abs(np.diff(features["reflectance"]))) < 0.002


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("scan-day-first.sig", {"observed_at": "2026-07-23T14:15:00"}),
        ("leaf-signed-gps.jpg", {"latitude": -15.5, "longitude": -47.75}),
        ("leaf-seconds-0-over-0.jpg", {"latitude": pytest.approx(15.67), "longitude": pytest.approx(120.89)}),
    ],
)
def test_file_has_its_metadata(name, expected):
    metadata = inspect_file(name).metadata

    assert {key: metadata[key] for key in expected} == expected


def test_photo_without_an_end_marker_is_accepted():
    assert inspect_file("leaf-no-end-marker.jpg").media_type == "image/jpeg"


def test_soils_part_near_160_m_on_a_dem_in_feet(map_soils):
    rules = map_soils(dem=get_path("map-dem-us-feet.tif"))["rules"]

    assert float(re.search(r"elevation \S+ ([\d.]+)", rules)[1]) == pytest.approx(160, abs=12)


def test_undeclared_nodata_is_named_and_left_out(map_soils):
    metrics = map_soils(dem=get_path("map-dem-voids.tif"), layers=[Layer(get_path("map-rain-undeclared.tif"))])

    assert re.search("25 cells of 32767.*320 cells of -9999", " ".join(metrics["notes"]))
    assert metrics["left_out"] == {"points where a covariate has no data": 20}


def test_missing_value_code_is_left_out_and_counted(map_soils):
    metrics = map_soils("clay", points=get_path("map-points-missing-code.csv"))

    code_count = get_path("map-points-missing-code.csv").read_text().count("-9999")
    assert metrics["left_out"] == {"points without a value": code_count}


def test_percent_signs_give_a_map_of_values(map_soils):
    metrics = map_soils("clay", points=get_path("map-points-percent-signs.csv"))

    assert "classes" not in metrics["legend"]
    assert metrics["unit"] == "%"


def test_shapefile_without_a_code_page_is_utf8(map_soils):
    metrics = map_soils(points=None, polygons=get_path("map-utf8-no-cpg.zip"))

    assert [entry["name"] for entry in metrics["legend"]["classes"]] == ["Cambissolo Húmico", "Gleissolo Háplico"]
