"""The three real areas, the peers' tables, and the sizes that the papers reach."""

import os
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pyflwdir
import pytest
import rasterio
from scipy import ndimage
from scipy.stats import spearmanr
from sklearn.ensemble import RandomForestClassifier

from ml.soilmaps import OptimalTreeClassifier
from ml.soilmaps.covariates import drainage
from ml.soilmaps.covariates.definitions import Covariate
from ml.soilmaps.data.dataset import PointDataset
from ml.soilmaps.estimators import models
from ml.soilmaps.estimators.forest import Forest
from ml.soilmaps.sampling.hypercube import Hypercube
from ml.soilmaps.settings import METHODS, Settings
from tests.benchmarks.timing import measure_cpu_time
from tests.support import areas
from tests.support.photos import get_real_data_path
from tests.support.soil_maps import compute_covariates

pytestmark = pytest.mark.benchmark

# The table, its target, evtree's objective to beat and its accuracy, ranger's accuracy, and one standard error.
TABLES = {
    "ebergoetzen": ("features_points.csv", "soil_class", 1905, 0.419, 0.447, 0.017),
    "dalrymple": ("features_map5000.csv", "mapunit", 1340, 0.782, 0.881, 0.011),
}
MAX_MAPPING_SECONDS = {"forest": 90, "optimal-tree": 100, "mlp": 60, "bayes-net": 18, "cart": 26, "entropy-tree": 30}


def load_table(name):
    table = pd.read_csv(get_real_data_path(f"soilmaps/{name}") / TABLES[name][0])
    return table.loc[:, "block_fold":].iloc[:, 1:], table[TABLES[name][1]], (table.split == "train").to_numpy()


def build_dataset(frame, soils):
    columns = [pd.factorize(column) if column.dtype.kind not in "if" else (column, ()) for _, column in frame.items()]
    covariates = [
        Covariate(str(name), "", list(categories)) for name, (_, categories) in zip(frame, columns, strict=True)
    ]
    (targets, classes) = pd.factorize(soils)
    zeros = np.zeros(len(frame), int)
    cells = np.column_stack([values for values, _ in columns]).astype("f4")
    return PointDataset(covariates, list(classes), cells, targets, zeros + 1.0, zeros, cells[:, :2], zeros)


@pytest.mark.parametrize("name", TABLES)
def test_against_evtree_and_ranger(report, name):
    (frame, soils, is_train) = load_table(name)
    (*_, objective, evtree, ranger, error) = TABLES[name]
    OptimalTreeClassifier(effort=0.01).fit(frame, soils)

    tree, seconds = measure_cpu_time(lambda: OptimalTreeClassifier().fit(frame[is_train], soils[is_train]))
    samples = build_dataset(frame, soils)
    accuracy = tree.score(frame[~is_train], soils[~is_train])
    accuracies = {
        method: 1
        - models.compute_losses(
            models.fit_model(samples[is_train], Settings(method=method)).predict_dataset(samples[~is_train]),
            samples[~is_train],
        ).mean()
        for method in METHODS
        if method != "optimal-tree"
    }

    report(
        f"{name}: objective {tree.objective_:.0f}, {tree.get_n_leaves()} leaves, {seconds:.2f} s, test {accuracy:.3f}"
    )
    report(", ".join(f"{method} {value:.3f}" for method, value in accuracies.items()))
    assert tree.objective_ <= objective
    assert seconds < 2
    assert accuracy >= evtree - error
    assert accuracies["forest"] >= ranger - error


def test_flow_and_wetness_against_pyflwdir(report):
    dem = get_real_data_path("soilmaps/dalrymple") / "dem_30m.tif"
    covariates = compute_covariates(dem)
    with rasterio.open(dem) as raster:
        peer_accumulation = pyflwdir.from_dem(raster.read(1), transform=raster.transform).upstream_area("ha")
    wetness = np.log(peer_accumulation * 1e4 / 30 / np.maximum(covariates["slope"] / 100, 0.001))

    streams = ndimage.binary_dilation(peer_accumulation >= 25, np.ones((3, 3)))[
        covariates["flow_accumulation"] >= 25
    ].mean()
    largest = covariates["flow_accumulation"].max() / peer_accumulation.max()
    agreement = spearmanr(covariates["wetness"], wetness, axis=None)[0]

    report(
        f"Streams within a cell of pyflwdir's: {streams:.3f}; largest catchment {largest:.3f}; wetness {agreement:.3f}"
    )
    assert streams > 0.85
    assert largest == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("dem", ["dalrymple/dem_30m.tif", "ebergoetzen/dem_25m.tif", "edgeroi/dem_90m_utm55s.tif"])
def test_wetness_matches_pyflwdir_with_steepest_descent(report, dem):
    """pyflwdir routes to the lowest neighbour. With the steepest one outside flats, its wetness matches Spadework's."""
    path = get_real_data_path("soilmaps") / dem
    covariates = compute_covariates(path)
    filled, lowest_codes = pyflwdir.dem.fill_depressions(np.nan_to_num(covariates["elevation"], nan=-9999))
    gradients = np.stack(
        [
            (filled - np.roll(filled, (-down, -across), (0, 1))) / np.hypot(down, across)
            for down, across in zip(drainage.ROW_OFFSETS, drainage.COLUMN_OFFSETS, strict=True)
        ]
    )
    is_interior = ndimage.binary_erosion(np.isfinite(covariates["elevation"]), np.ones((3, 3)))
    is_sloping = is_interior & (gradients.max(axis=0) > 1e-4)
    steepest_codes = np.where(is_sloping, 2 ** gradients.argmax(axis=0), lowest_codes).astype(np.uint8)

    def correlate_wetness(codes):
        cell_counts = pyflwdir.from_array(codes, ftype="d8").upstream_area("cell")
        wetness = cell_counts / np.maximum(covariates["slope"] / 100, 0.001)
        return spearmanr(covariates["wetness"][is_interior], wetness[is_interior])[0]

    diagonal_fraction = np.isin(covariates["flow_direction"], ["SE", "SW", "NW", "NE"])[is_sloping].mean()
    pyflwdir_diagonals = np.isin(lowest_codes, [2, 8, 32, 128])[is_sloping].mean()
    correlation = correlate_wetness(steepest_codes)
    report(
        f"{dem}: diagonal flow {diagonal_fraction:.0%}, pyflwdir {pyflwdir_diagonals:.0%}; wetness correlation "
        f"{correlate_wetness(lowest_codes):.3f}, with steepest descent {correlation:.3f}"
    )
    assert correlation > 0.95


def test_hypercube(report):
    cells = load_table("dalrymple")[0].to_numpy()
    cube = Hypercube(cells, np.zeros(10, bool), cells[:0], 50)
    rng = np.random.default_rng(0)

    selected_indices, seconds = measure_cpu_time(cube.search_plan)

    best_random_objective = min(cube.compute_objective(cube.sample_random_plan(rng)) for _ in range(1000))
    objective = cube.compute_objective(selected_indices)
    report(f"Hypercube {objective:.0f} in {seconds:.1f} s; the best of 1,000 random plans {best_random_objective:.0f}")
    assert objective <= best_random_objective / 2


def test_forest_against_scikit_learn(report):
    frame, soils, is_train = load_table("dalrymple")
    samples = build_dataset(frame, soils)
    rng = np.random.default_rng(0)
    sklearn_forest = RandomForestClassifier(100, random_state=0).fit(
        samples.features[is_train], samples.targets[is_train]
    )
    forest = Forest.from_sklearn(sklearn_forest, [], len(samples.classes))
    directory = get_real_data_path("soilmaps/dalrymple")
    names = [
        "dem_30m",
        *(f"ref_{name}" for name in ("slope_rad", "plancurv", "profcurv", "saga_wetness", "mrvbf", "valley_depth")),
        *list(frame)[-3:],
    ]
    grid = np.column_stack([areas.read_raster(directory / f"{name}.tif").ravel() for name in names])
    forest.predict(grid[:10])

    for order, cells in {"in the grid's order": grid, "shuffled": rng.permutation(grid)}.items():
        runs = [
            (
                measure_cpu_time(lambda cells=cells: sklearn_forest.predict(cells)),
                measure_cpu_time(lambda cells=cells: forest.predict(cells).values),
            )
            for _ in range(5)
        ]
        (expected, sklearn_seconds), (actual, forest_seconds) = (
            min(timings, key=lambda run: run[1]) for timings in zip(*runs, strict=True)
        )
        report(
            f"{len(cells) / forest_seconds:,.0f} cells a second {order}, "
            f"{sklearn_seconds / forest_seconds:.1f} times scikit-learn's"
        )
        assert (actual == expected).all()
        assert sklearn_seconds / forest_seconds >= 3


def write_synthetic_area(directory, side_length):
    """Rough land with no two cells alike, and an old map of squares whose soils follow its height."""
    rng = np.random.default_rng(0)
    height = np.zeros((side_length, side_length), "f4")
    for cells, metres in ((8, 150), (60, 25), (500, 3)):
        height += ndimage.zoom(rng.normal(0, metres, (cells, cells)).astype("f4"), side_length / cells, order=1)
    areas.write_raster(
        directory / "dem.tif", 800 + height + 0.2 * rng.standard_normal((side_length, side_length), "f4"), tiled=True
    )
    step = side_length // 50
    corners = [(row, column) for row in range(0, side_length, step) for column in range(0, side_length, step)]
    areas.write_boxes(
        directory / "old.geojson",
        *(
            (
                (column, row, column + step, row + step),
                {"soil": f"S{int(height[row + step // 2, column + step // 2] // 40)}"},
            )
            for row, column in corners
        ),
    )


def measure_mapping(directory, **settings):
    """Make a map in a subprocess, and return its seconds and peak megabytes."""
    program = f"""
from pathlib import Path
from ml.soilmaps.mapping import Settings, Sources, make_map
make_map(Sources(Path("dem.tif"), polygons=Path("old.geojson")), Settings("soil", **{settings}), Path("out"))
print(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])
"""
    start = time.perf_counter()
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    output = subprocess.run(
        [sys.executable, "-c", program], cwd=directory, env=environment, check=True, stdout=subprocess.PIPE
    ).stdout
    return time.perf_counter() - start, int(output) / 1024


@pytest.mark.parametrize("method", METHODS)
def test_million_training_cells(report, check, tmp_path, method):
    write_synthetic_area(tmp_path, 1100)

    seconds, megabytes = measure_mapping(tmp_path, method=method, cells=1_000_000)

    report(f"{method}, a million cells, from the DEM to the report: {seconds:.0f} s, {megabytes:.0f} MB")
    check("Seconds", seconds, at_most=MAX_MAPPING_SECONDS[method])


def test_hundred_million_cells(check, tmp_path):
    write_synthetic_area(tmp_path, 10_000)

    seconds, megabytes = measure_mapping(tmp_path)

    check("Seconds for 10,000 x 10,000 cells, from the DEM to the report", seconds, at_most=720)
    check("Peak MB", megabytes, at_most=1600)


RUNS = {
    "ebergoetzen": "--dem dem_25m.tif --covariate ndvi=ndvi_25m.tif --covariate tir=aster_tir_100m.tif "
    "--categorical geology=geology_100m.tif:geology_legend.csv "
    "--categorical landcover=landcover_100m.tif:landcover_legend.csv "
    "--points points.csv --crs EPSG:31467 --target soil_class",
    "dalrymple": "--dem dem_30m.tif --covariate radiometrics_k.tif --covariate radiometrics_th.tif "
    "--covariate radiometrics_u.tif --polygons soil_map_shp.zip --target MAP_CODE",
    "edgeroi": "--dem dem_90m_utm55s.tif --covariate gamma_k_100m.tif --covariate gamma_th_100m.tif "
    "--covariate mrvbf_100m.tif "
    "--covariate modis_evi_pc1_250m.tif --covariate modis_evi_pc2_250m.tif --covariate landsat_b7_pc1_100m.tif "
    "--categorical geology_250m.tif --categorical landuse_100m.tif --points points.csv --target clay_pct",
}


@pytest.mark.parametrize(("name", "max_seconds"), [("ebergoetzen", 60), ("dalrymple", 90), ("edgeroi", 40)])
def test_from_raw_files_to_a_report(installation, report, check, tmp_path, name, max_seconds):
    installation.run("create_campaign", name)
    command = [installation.executable, "soil_map", name, *RUNS[name].split(), "--method", "compare", "--out", tmp_path]
    start = time.perf_counter()

    output = subprocess.check_output(
        command, cwd=get_real_data_path(f"soilmaps/{name}"), env=installation.environment, text=True
    )

    check(f"{name}, seconds", time.perf_counter() - start, at_most=max_seconds)
    report(output)
    assert (tmp_path / "report.html").stat().st_size > 50_000
