"""Terrain attributes, and layers resampled to the grid of a DEM."""

import numpy as np
import pytest
from scipy.ndimage import distance_transform_edt
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from ml.io.errors import InputError
from ml.soilmaps.covariates import drainage
from ml.soilmaps.covariates.definitions import Layer
from tests.support import areas
from tests.support.areas import read_raster, write_raster
from tests.support.photos import get_real_data_path
from tests.support.soil_maps import compute_covariates


@pytest.mark.parametrize(
    ("crs", "corner", "cell_size", "cell_width_m"),
    [
        (areas.CRS, (areas.WEST, areas.NORTH), 30, 30),
        ("EPSG:4326", (10, 60.001), 1 / 3600, 15.5),
        ("EPSG:3857", (0, 8_399_738), 30, 15.04),
        ("EPSG:2227", (6_500_000, 2_000_000), 100, 30.48),
    ],
)
def test_slope_uses_ground_distances_in_any_crs(tmp_path, crs, corner, cell_size, cell_width_m):
    eastward_ramp = np.tile(0.1 * cell_width_m * np.arange(20, dtype="f4"), (12, 1))

    covariates = compute_covariates(write_raster(tmp_path / "dem.tif", eastward_ramp, crs, corner, cell_size))

    assert covariates["slope"] == pytest.approx(10, rel=0.005)
    assert set(covariates["relief"].ravel()) == {"undulating"}
    assert set(covariates["flow_direction"][1:-1, 1:].ravel()) == {"W"}


@pytest.mark.parametrize(("degrees_south_of_east", "expected"), [(0, "E"), (5, "E"), (20, "E"), (25, "SE"), (70, "S")])
def test_flow_follows_the_steepest_gradient_not_the_lowest_neighbour(tmp_path, degrees_south_of_east, expected):
    rows, columns = np.mgrid[:9, :9]
    angle = np.radians(degrees_south_of_east)
    plane = (100 - np.cos(angle) * columns - np.sin(angle) * rows).astype("f4")

    covariates = compute_covariates(write_raster(tmp_path / "dem.tif", plane))

    assert set(covariates["flow_direction"][1:-1, 1:-1].ravel()) == {expected}


@pytest.fixture(scope="module")
def valley(tmp_path_factory):
    """The covariates of a V-shaped valley along column 20, with a depression in its floor and a nodata cell."""
    rows, columns = np.mgrid[:41, :41]
    elevation = (100 + 3.0 * np.abs(columns - 20) + 0.1 * rows).astype("f4")
    elevation[20, 20] = 90
    elevation[0, 0] = -32768
    return compute_covariates(write_raster(tmp_path_factory.mktemp("valley") / "dem.tif", elevation), stream_ha=3)


def test_flow_accumulates_through_a_depression(valley):
    assert valley["flow_accumulation"][0, 20] == pytest.approx((41 * 41 - 1) * 0.09, rel=1e-4)


def test_drainage_distances_start_at_the_valley_floor(valley):
    assert valley["drainage_distance"][10, [20, 25, 10]] == pytest.approx([0, 150, 300])
    assert valley["drainage_slope_distance"][10, 30] == pytest.approx(300 * 10, rel=0.1)


def test_valley_floor_is_wet_and_concave(valley):
    assert valley["wetness"][10, 20] > valley["wetness"][10, 30] + 5
    assert valley["plan_curvature"][10, 20] < 0


@pytest.mark.parametrize("name", ["elevation", "slope", "wetness", "drainage_distance"])
def test_undeclared_nodata_becomes_nan(valley, name):
    assert np.isnan(valley[name][0, 0])


def test_attributes_are_continuous_across_window_boundaries(tmp_path):
    elevation = areas.make_elevation(540)

    full = compute_covariates(write_raster(tmp_path / "full.tif", elevation))
    cropped = compute_covariates(write_raster(tmp_path / "cropped.tif", elevation[490:, 490:]))

    for name in ("slope", "profile_curvature", "plan_curvature", "smoothed_elevation"):
        assert full[name][500:, 500:] == pytest.approx(cropped[name][10:, 10:], rel=1e-5)


def test_layers_are_resampled_from_other_cell_sizes_and_crs(area, tmp_path):
    longitude, latitude = (round(degrees, 1) for degrees in areas.get_cell_position(0, 0).values())
    rain_mm = np.full((40, 40), 900, "i2")
    rain = Layer(write_raster(tmp_path / "Rain mm.tif", rain_mm, "EPSG:4326", (longitude - 0.2, latitude + 0.2), 0.01))
    geology = Layer(area / "geology.tif", is_categorical=True, legend=area / "geology.csv")
    outcrops = Layer(area / "outcrops.geojson", is_categorical=True)

    covariates = compute_covariates(area / "dem.tif", geology, outcrops, rain)

    assert covariates["geology"][:, 0].tolist() == ["loess"] * 48 + ["river sand"] * 48
    categories, cell_counts = np.unique(covariates["outcrops"], return_counts=True)
    assert categories.tolist() == ["chalk", "none"]
    assert cell_counts.tolist() == [600, 96**2 - 600]
    assert covariates["rain_mm"] == pytest.approx(900)


@pytest.mark.parametrize(
    ("file_name", "options", "message"),
    [
        ("no_crs.tif", {"crs": None}, "has no coordinate system"),
        ("distant.tif", {"corner": (600_000, 0)}, "no data in the mapped area"),
        ("slope.tif", {}, "Two covariates are named"),
    ],
)
def test_invalid_layer_raises_an_error_with_its_file_name(area, tmp_path, file_name, options, message):
    path = write_raster(tmp_path / file_name, np.ones((9, 9), "f4"), **options)

    with pytest.raises(InputError, match=f"{file_name}.*{message}"):
        compute_covariates(area / "dem.tif", Layer(path))


def test_virtual_raster_is_rejected(area, tmp_path):
    (tmp_path / "linked.tif").write_text(
        '<VRTDataset rasterXSize="9" rasterYSize="9"><VRTRasterBand><SimpleSource>'
        f"<SourceFilename>{area}/dem.tif</SourceFilename></SimpleSource></VRTRasterBand></VRTDataset>"
    )

    with pytest.raises(InputError, match=r"linked\.tif is not a GeoTIFF"):
        compute_covariates(area / "dem.tif", Layer(tmp_path / "linked.tif"))


def test_truncated_raster_is_rejected(area, tmp_path):
    (tmp_path / "partial.tif").write_bytes((area / "dem.tif").read_bytes()[:9000])

    with pytest.raises(InputError, match=r"partial\.tif.*truncated"):
        compute_covariates(area / "dem.tif", Layer(tmp_path / "partial.tif"))


def test_slope_and_curvatures_match_the_dalrymple_references():
    directory = get_real_data_path("soilmaps/dalrymple")

    covariates = compute_covariates(directory / "dem_30m.tif")

    values_by_reference = {
        "ref_slope_rad.tif": np.arctan(covariates["slope"] / 100),
        "ref_profcurv.tif": covariates["profile_curvature"] / 100,
        "ref_plancurv.tif": covariates["plan_curvature"] / 100,
    }
    for file_name, values in values_by_reference.items():
        assert np.abs(values - read_raster(directory / file_name))[1:-1, 1:-1].max() < 1e-7


@pytest.fixture
def random_streams():
    """A stream mask and costs that span two tiles in each direction, with cells of 20 m by 30 m."""
    rng = np.random.default_rng(0)
    is_stream = rng.random((140, 135)) < 0.001
    costs = rng.exponential(size=is_stream.shape).astype("f4")
    return is_stream, costs, np.tile([20.0, 30.0], (140, 1))


def test_euclidean_distances_match_scipy(random_streams):
    is_stream, _, cell_sizes_m = random_streams
    distances = np.empty(is_stream.shape, "f4")

    drainage.compute_euclidean_distances(is_stream, cell_sizes_m, distances)

    assert distances == pytest.approx(distance_transform_edt(~is_stream, (30, 20)), rel=1e-5)


def test_cost_distances_match_dijkstra(random_streams):
    is_stream, costs, cell_sizes_m = random_streams
    height, width = costs.shape
    cells = np.arange(costs.size).reshape(costs.shape)
    edges = []
    for row_offset, column_offset in ((0, 1), (1, 0), (1, 1), (1, -1)):
        starts = cells[: height - row_offset, max(0, -column_offset) : width - max(0, column_offset)].ravel()
        ends = starts + width * row_offset + column_offset
        weights = np.hypot(30 * row_offset, 20 * column_offset) * (costs.flat[starts] + costs.flat[ends]) / 2
        edges.append((weights, starts, ends))
    weights, starts, ends = map(np.concatenate, zip(*edges, strict=True))
    graph = csr_array((weights, (starts, ends)), shape=(costs.size, costs.size))

    distances = drainage.compute_cost_distances(is_stream, costs, cell_sizes_m)

    expected = dijkstra(graph, directed=False, indices=cells[is_stream], min_only=True)
    assert distances.ravel() == pytest.approx(expected, rel=1e-4)
