"""Rasters and points as they are really saved: undeclared nodata, units, offsets and codes."""

import numpy as np
import pytest
import rasterio
from rasterio.transform import from_origin
from rasterio.windows import Window

from ml.io.errors import InputError
from ml.io.grid import Grid, parse_crs
from ml.io.raster_nodata import open_aligned_raster
from ml.soilmaps.covariates import bare_soil
from ml.soilmaps.covariates.stack import create_stack
from ml.soilmaps.covariates.terrain import add_terrain_covariates
from ml.soilmaps.data.labelled_points import read_labelled_points
from ml.soilmaps.data.point_tables import TableOptions
from ml.soilmaps.settings import Settings

CRS = parse_crs("EPSG:32651")
RAMP = 100 + np.arange(64).reshape(8, 8)
BARE_CELL = {"B02": 600, "B03": 900, "B04": 1200, "B08": 1500, "B11": 2500, "B12": 2400, "SCL": 5}


def build_grid(size, cell_m):
    return Grid(CRS, from_origin(300_000, 1_700_000, cell_m, cell_m), size, size)


def write_bands(path, bands, tags=None, **attributes):
    profile = build_grid(bands.shape[1], 30).profile
    with rasterio.open(path, "w", "GTiff", count=len(bands), dtype=bands.dtype, **profile) as raster:
        raster.write(bands)
        raster.update_tags(**tags or {})
        for name, value in attributes.items():
            setattr(raster, name, value)
    return path


def read_aligned(path, grid):
    notes = []
    with open_aligned_raster(path, grid, notes) as raster:
        return raster.read_band(1, Window(0, 0, *grid.shape)), notes


@pytest.mark.parametrize(("dtype", "code"), [("f4", -9999), ("i2", 32767), ("u2", 65535), ("u1", 255)])
@pytest.mark.parametrize(
    "grid", [build_grid(8, 30), build_grid(5, 45), build_grid(12, 20)], ids=["same", "coarse", "fine"]
)
def test_undeclared_nodata_is_masked_before_resampling(tmp_path, dtype, code, grid):
    path = write_bands(tmp_path / "rain.tif", np.where(RAMP < 124, code, RAMP).astype(dtype)[None])

    values, notes = read_aligned(path, grid)

    assert np.isnan(values[0]).all()
    assert 124 <= np.nanmin(values) < np.nanmax(values) <= 163
    assert notes == [f"In rain.tif, 24 cells of {code} are taken as nodata, which is undeclared."]


@pytest.mark.parametrize("values", [RAMP + 92, np.where(RAMP < 124, 255, 0)], ids=["range", "mask"])
def test_code_among_the_values_is_kept(tmp_path, values):
    path = write_bands(tmp_path / "layer.tif", values.astype("u1")[None])

    np.testing.assert_array_equal(read_aligned(path, build_grid(8, 30))[0], values)


def test_sidecar_declares_nodata_and_scale(tmp_path):
    path = write_bands(tmp_path / "rain.tif", RAMP.astype("i2")[None])
    band = '<PAMRasterBand band="1"><NoDataValue>1.0E+02</NoDataValue><Scale>2</Scale></PAMRasterBand>'
    (tmp_path / "rain.tif.aux.xml").write_text(f"<PAMDataset>{band}</PAMDataset>")

    np.testing.assert_array_equal(read_aligned(path, build_grid(8, 30))[0][0, :2], [np.nan, 202])


@pytest.mark.parametrize(
    ("unit", "metres"),
    [("Feet", 0.3048), ("cm", 0.01), ("metre", 1), *((unit, 1200 / 3937) for unit in ("ftUS", "us-ft", "Foot_US"))],
)
def test_elevation_is_converted_to_metres(tmp_path, unit, metres):
    dem = write_bands(tmp_path / "dem.tif", (RAMP / metres)[None], units=[unit])

    with create_stack(dem) as stack:
        add_terrain_covariates(stack, dem, stream_ha=None)
        np.testing.assert_allclose(stack.read_covariate("elevation", Window(0, 0, 8, 8)), RAMP, rtol=1e-6)


@pytest.mark.parametrize(
    ("dtype", "shift", "divisor", "attributes"),
    [
        ("u2", 1000, 1, {}),
        ("f4", 1000, 1, {}),
        ("f4", 1000, 10_000, {}),
        ("f4", 0, 10_000, {}),
        ("u2", 1000, 1, {"scales": [1e-4] * 7}),
        ("u2", 1000, 1, {"scales": [1e-4] * 7, "offsets": [-0.1] * 7}),
        ("u2", 1000, 1, {"offsets": [-1000] * 7}),
    ],
)
def test_sentinel_offset_is_applied_once(tmp_path, dtype, shift, divisor, attributes):
    values = [value if band == "SCL" else (value + shift) / divisor for band, value in BARE_CELL.items()]
    bands = np.array(values, dtype).reshape(-1, 1, 1)
    tags = {"BOA_ADD_OFFSET": -1000}
    scene = write_bands(tmp_path / "20230301.tif", bands, tags, descriptions=list(BARE_CELL), **attributes)

    bare_soil.write_composite([scene], tmp_path / "composite.tif")

    with rasterio.open(tmp_path / "composite.tif") as composite:
        assert composite.read(1).item() == pytest.approx(0.06)
    assert bare_soil.describe_missing_offsets([scene]) == []


def test_recent_scene_without_an_offset_is_named(tmp_path):
    bands = np.array(list(BARE_CELL.values()), "u2").reshape(-1, 1, 1)
    names = ["2021-03-01.tif", "T51PUT_20230301T022711.tif"]
    scenes = [write_bands(tmp_path / name, bands, descriptions=list(BARE_CELL)) for name in names]

    (warning,) = bare_soil.describe_missing_offsets(scenes)

    assert warning.startswith(f"1 of the scenes, such as {names[1]}")


@pytest.mark.parametrize(
    ("cells", "expected", "unit"),
    [
        (["15%", "17 %", "200 g/kg"], [15, 17, 20], "%"),
        (["15,5", "-9999", "1.250,5"], [15.5, np.nan, 1250.5], ""),
        (["15.5", "-99", "20"], [15.5, np.nan, 20], ""),
    ],
)
def test_target_cells_are_values(tmp_path, cells, expected, unit):
    path = tmp_path / "points.csv"
    path.write_text("\n".join(["E;N;Clay (topsoil)", *(f"300100;1699900;{cell}" for cell in cells)]))

    points = read_labelled_points(path, "EPSG:32651", Settings("clay"), TableOptions({"E": "x", "N": "y"}))

    np.testing.assert_array_equal(points.targets, expected)
    assert points.unit == unit
    assert len(points.notes) == np.isnan(expected).sum()


def test_two_candidates_for_the_target_are_a_question(tmp_path):
    path = tmp_path / "points.csv"
    path.write_text("lat,lon,clay (sub),clay (top)\n15,120,20.5,30.5")

    with pytest.raises(InputError, match="more than one column"):
        read_labelled_points(path, "", Settings("clay"))
