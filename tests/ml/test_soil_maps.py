"""The mapping and sampling pipelines, from input files to output files."""

import csv
import json
import zipfile
from dataclasses import fields, replace

import numpy as np
import pyogrio.raw
import pytest
import rasterio
import shapely
from hypothesis import given
from hypothesis import strategies as st

from ml.io.errors import InputError
from ml.io.grid import WGS84, Grid
from ml.soilmaps.covariates import bare_soil
from ml.soilmaps.covariates.definitions import Layer
from ml.soilmaps.data.point_tables import read_points
from ml.soilmaps.estimators import forest
from ml.soilmaps.estimators.preprocessing import balance_classes, rank_covariates
from ml.soilmaps.mapping import Sources, make_map, revise_map
from ml.soilmaps.outputs.summary import build_headline, build_summary_lines
from ml.soilmaps.outputs.window_prediction import WindowPredictor
from ml.soilmaps.sampling.hypercube import Hypercube
from ml.soilmaps.sampling.planning import plan_samples
from ml.soilmaps.settings import METHODS, Settings
from tests.support import areas
from tests.support.areas import read_raster, write_boxes, write_raster
from tests.support.soil_maps import make_dataset

CELL_KM2 = areas.CELL_M**2 / 1e6


@pytest.fixture(scope="module", autouse=True)
def small_forests():
    """Reduce the number of trees, since validation fits about 25 forests for one map."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(forest, "SMALL_SAMPLE_TREE_COUNT", 20)
        yield


@pytest.fixture(scope="module")
def sources(area):
    geology = Layer(area / "geology.tif", is_categorical=True, legend=area / "geology.csv")
    return Sources(area / "dem.tif", [geology], points=area / "points.csv", crs=areas.CRS)


def predict_after_round_trip(predictor, windows):
    """Predict with a serialized and deserialized copy of `predictor`, and assert that its results are identical."""
    restored_predictor = WindowPredictor.from_bytes(predictor.to_bytes())
    for window, features in windows:
        bands = restored_predictor.predict_bands(features)
        np.testing.assert_array_equal(bands, predictor.predict_bands(features))
        yield window, bands


def get_class_names(metrics):
    return [entry["name"] for entry in metrics["legend"]["classes"]]


def get_accuracy(validation):
    return validation["overall"]["accuracy"]["value"]


@pytest.fixture(scope="module", params=METHODS)
def class_map(request, sources, tmp_path_factory):
    """The directory and the metrics of a map of soils by each method."""
    directory = tmp_path_factory.mktemp("class_map")
    settings = Settings("Soil", request.param)
    return directory, make_map(sources, settings, directory, "<b>Soils</b>", spread=predict_after_round_trip)


def test_class_map_beats_the_baseline(class_map):
    _, metrics = class_map

    accuracy = metrics["spatial"]["overall"]["accuracy"]
    assert accuracy["low"] > 0.7 > accuracy["baseline"]
    assert np.sum(metrics["spatial"]["confusion"]) == 500


def test_class_map_rasters_hold_the_soils_and_their_probabilities(class_map):
    directory, metrics = class_map

    codes = read_raster(directory / "map.tif")[[30, 40, 80], [48, 85, 85]]
    assert [get_class_names(metrics)[code - 1] for code in codes] == ["Gleysol", "Luvisol", "Arenosol"]
    assert 0.7 < read_raster(directory / "probability.tif").mean() <= 1
    with rasterio.open(directory / "map.tif") as raster:
        assert raster.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"


def test_class_map_polygons_cover_the_grid(class_map):
    directory, _ = class_map

    _, _, wkb, _ = pyogrio.raw.read(directory / "map.gpkg")
    assert shapely.area(shapely.from_wkb(wkb)).sum() == pytest.approx((areas.GRID_SIZE * areas.CELL_M) ** 2)


def test_report_is_escaped_and_self_contained(class_map):
    directory, _ = class_map

    report = (directory / "report.html").read_text()
    assert "&lt;b&gt;Soils" in report
    assert "http" not in report.replace("data:image", "").partition("base64")[0]


def test_returned_metrics_equal_the_stored_file(class_map):
    directory, metrics = class_map

    assert json.loads((directory / "figures.json").read_text()) == metrics


@pytest.fixture(scope="module")
def clay_map(sources, tmp_path_factory):
    directory = tmp_path_factory.mktemp("clay_map")
    return directory, make_map(sources, Settings("clay", "compare"), directory, spread=predict_after_round_trip)


def test_value_map_compares_the_regression_methods(clay_map):
    directory, metrics = clay_map

    expected_clay = 80 - areas.make_elevation() / 3
    assert list(metrics["methods"]) == ["forest", "cart", "mlp"]
    assert np.abs(read_raster(directory / "map.tif") - expected_clay).mean() < 1.5


def test_value_map_intervals_have_the_nominal_coverage(clay_map):
    directory, metrics = clay_map

    expected_clay = 80 - areas.make_elevation() / 3
    lower = read_raster(directory / "interval.tif", 1)
    upper = read_raster(directory / "interval.tif", 2)
    assert 0.85 < metrics["spatial"]["overall"]["coverage"]["value"] < 0.95
    assert ((lower < expected_clay) & (expected_clay < upper)).mean() > 0.95


def test_highest_cell_is_flagged_as_extrapolated(clay_map):
    directory, _ = clay_map

    assert read_raster(directory / "extrapolation.tif").ravel()[areas.make_elevation().argmax()] > 0


@pytest.fixture(scope="module")
def optimal_tree_map(sources, tmp_path_factory):
    directory = tmp_path_factory.mktemp("optimal_tree_map")
    return directory, make_map(sources, Settings("soil", "optimal-tree", alpha=4), directory)


def test_revision_with_unchanged_rules_gives_the_same_map(sources, optimal_tree_map, tmp_path):
    directory, original = optimal_tree_map

    revised = revise_map(sources, directory, original["rules"], tmp_path)

    assert revised["changes"] == []
    for file_name in ("map.tif", "probability.tif"):
        np.testing.assert_array_equal(read_raster(directory / file_name), read_raster(tmp_path / file_name))


def test_rule_on_a_new_layer_improves_the_test_accuracy(area, sources, optimal_tree_map, tmp_path):
    directory, original = optimal_tree_map
    outcrops = Layer(area / "outcrops.geojson", is_categorical=True)
    rules = f"Leptosol if outcrops in (chalk)\n{original['rules']}"

    revised = revise_map(replace(sources, layers=[*sources.layers, outcrops]), directory, rules, tmp_path)

    assert get_accuracy(revised["independent"]) > get_accuracy(revised["before"]) + 0.03
    assert revised["edit"]["broken"] == 0
    assert revised["independent"]["points"] + revised["trained_on"] == 500
    assert {change["to"] for change in revised["changes"]} == {"Leptosol"}
    changed_km2 = np.count_nonzero(read_raster(tmp_path / "changes.tif")) * CELL_KM2
    assert sum(change["km2"] for change in revised["changes"]) == pytest.approx(changed_km2)


def test_harmful_edit_is_significant_and_compared_on_the_same_points(sources, tmp_path):
    original = make_map(sources, Settings("soil", "cart"), tmp_path / "original")
    rules = f"new soil Histosol\nHistosol if elevation > 0\n{original['rules']}"

    revised = revise_map(sources, tmp_path / "original", rules, tmp_path / "revised")

    accuracy = f"{get_accuracy(original['independent']):.1%}"
    assert f"Independent points: accuracy {accuracy}" in build_headline(original)
    assert build_headline(revised).endswith(f"Before the edit: {accuracy}")
    assert revised["edit"]["fixed"] == 0
    assert revised["edit"]["p_value"] < 0.001
    assert "so accuracy fell (two-sided p = " in " ".join(build_summary_lines(revised))


def test_revision_rejects_a_misspelt_soil(sources, optimal_tree_map, tmp_path):
    directory, _ = optimal_tree_map

    with pytest.raises(InputError, match=r'Line 1: there is no soil "Glaysol"\. Did you mean "Gleysol"'):
        revise_map(sources, directory, "otherwise Glaysol", tmp_path)


def test_polygon_map_is_filtered_by_purity_and_renamed_by_legend(area, tmp_path):
    polygons = write_boxes(
        tmp_path / "legacy.geojson",
        ((0, 0, 40, 96), {"unit": "A1", "purity": 0.9}),
        ((40, 0, 56, 96), {"unit": "B1", "purity": 0.7}),
        ((56, 0, 80, 96), {"unit": "A2", "purity": 1}),
        ((80, 0, 96, 96), {"unit": "C", "purity": 0.4}),
    )
    (tmp_path / "units.csv").write_text("Map units\nunit;group;order\na1;x;Dry\nA2;y;Dry\nB1;z;=Wet\nC;z;Mixed")
    sources = Sources(area / "dem.tif", polygons=polygons, legend=tmp_path / "units.csv")
    settings = Settings(
        "unit", "cart", cells=900, min_purity=70, level="Order", eliminate="chi-square", without="relief"
    )

    metrics = make_map(sources, settings, tmp_path)

    legend_rows = csv.DictReader((tmp_path / "legend.csv").read_text().splitlines())
    assert [row["name"] for row in legend_rows] == ["'=Wet", "Dry"]
    assert metrics["left_out"] == {"composite polygons": 1}
    assert metrics["spatial"]["points"] == 900
    assert get_accuracy(metrics["spatial"]) > 0.9
    assert "relief" not in metrics["ranking"]


def test_invalid_points_are_counted_and_rare_classes_merged(sources, tmp_path):
    extra_rows = [
        "0,0,Gleysol,1",
        ",,Gleysol,1",
        "300100,1709000,NA,1",
        "300100,1709000,Podzol,1",
        "300200,1709000,GLEYSOL ,1",
    ]
    points = tmp_path / "points.csv"
    points.write_text(sources.points.read_text() + "\n".join(extra_rows))

    metrics = make_map(replace(sources, points=points), Settings("soil", "bayes-net", merge_below=2), tmp_path)

    assert metrics["left_out"] == {
        "points without a position": 1,
        "points off the grid": 1,
        "points without a class": 1,
    }
    assert get_class_names(metrics) == ["Arenosol", "Gleysol", "Leptosol", "Luvisol", "other"]


@pytest.mark.parametrize(
    ("table", "crs", "message"),
    [
        ("x,y,soil\n300100,1709000,A", "", "no coordinate system"),
        ("x,y,soil\n300100,1709000,A", "/etc/hostname", "is not a coordinate system"),
        ("x,y,soil\n300100,1709000,A", "EPSG:4326", "Line 2: the x .* is not a longitude in degrees"),
        ("x,y,soil\n1709000,300100,A", areas.CRS, "1 points off the grid.*order of x and y"),
        ("x,y,kind\n300100,1709000,A", areas.CRS, 'no column "soil", only: kind'),
        ("x,y,soil\n300100,1709000,3", areas.CRS, "classes or values"),
        ("x,y,soil\n1,1,3.5\n1,1,2.5\n1,1,<2", areas.CRS, 'Line 4: the soil "<2"'),
    ],
)
def test_invalid_point_table_raises_a_specific_error(sources, tmp_path, table, crs, message):
    (tmp_path / "points.csv").write_text(table)

    with pytest.raises(InputError, match=message):
        make_map(replace(sources, points=tmp_path / "points.csv", crs=crs), Settings("soil"), tmp_path)


@given(
    st.lists(st.tuples(st.floats(-180, 180), st.floats(-90, 90)), min_size=1, max_size=5),
    st.sampled_from(";\t"),
    st.sampled_from(["utf-8-sig", "utf-16"]),
    st.sampled_from(",."),
)
def test_points_are_read_from_spreadsheet_dialects(tmp_path_factory, positions, separator, encoding, decimal_mark):
    data_rows = [["Gley", repr(latitude), repr(longitude)] for longitude, latitude in positions]
    rows = [["Survey of 2026"], [], ["Soil", "LAT", "Lon"], *data_rows, ["", ""]]
    text = "\r\n".join(map(separator.join, rows)).replace(".", decimal_mark)
    path = tmp_path_factory.getbasetemp() / "dialect.csv"
    path.write_bytes(text.encode(encoding))

    table = read_points(path)

    assert list(zip(table.x, table.y, strict=True)) == positions


def test_serialized_settings_include_every_option():
    assert list(Settings().serialize()) == [option.name for option in fields(Settings)]


@pytest.mark.parametrize("strength", [0.5, 1])
def test_balancing_moves_class_sizes_towards_equality(strength):
    dataset = make_dataset(0)

    balanced_dataset = balance_classes(dataset, strength)

    expected_sizes = (1 - strength) * np.bincount(dataset.targets) + strength * 100
    assert np.bincount(balanced_dataset.targets) == pytest.approx(expected_sizes, abs=0.5)


def test_covariate_that_determines_the_target_ranks_first():
    dataset = make_dataset(0)
    geology = dataset.features[:, 3].astype(int)

    ranking = rank_covariates(replace(dataset, targets=geology))

    assert next(iter(ranking)) == "geology"
    assert ranking["geology"] == pytest.approx({"information-gain": np.log2(3), "chi-square": 600}, rel=0.01)


def test_composite_is_the_median_of_bare_dates(tmp_path):
    bare = {"B01": 500, "B02": 600, "B03": 900, "B04": 1200, "B08": 1500, "B11": 2500, "B12": 2400, "SCL": 5}
    bare_dates = [bare | {"B02": blue} for blue in (600, 610, 800)]
    # B1 above B2, B3 below B2, vegetation, crop residue, cloud
    disturbances = [{"B01": 700}, {"B03": 550}, {"B08": 4000}, {"B12": 1500}, {"SCL": 9}]
    covered_dates = [bare | {"B02": 650} | disturbance for disturbance in disturbances]
    cloud = covered_dates[-1]
    with zipfile.ZipFile(tmp_path / "scenes.zip", "w") as archive:
        for day, cell in enumerate(bare_dates + covered_dates):
            scene = np.array([[[cell[band], cloud[band]]] for band in bare], "u2")
            archive.write(write_raster(tmp_path / "scene", scene, descriptions=list(bare)), f"../{day}.tif")

    scenes = bare_soil.find_scenes(tmp_path / "scenes.zip", tmp_path)
    bare_fraction = bare_soil.write_composite(scenes, tmp_path / "composite")

    assert bare_fraction == 0.5
    assert read_raster(tmp_path / "composite")[0] == pytest.approx([0.061, np.nan], nan_ok=True)


def test_hypercube_complements_existing_points():
    features = np.random.default_rng(0).random((4000, 2))
    existing_features = features[features[:, 0] < 0.5][:20]
    hypercube = Hypercube(features, np.array([False, False]), existing_features, plan_size=20)

    plan = hypercube.search_plan()

    random_plans = (hypercube.sample_random_plan(np.random.default_rng(seed)) for seed in range(200))
    assert (features[plan, 0] > 0.5).mean() > 0.7
    assert hypercube.compute_objective(plan) < 0.6 * min(map(hypercube.compute_objective, random_plans))


@pytest.fixture
def plan_constraints(tmp_path):
    """An allowed area of 3 x 3 cells, whose centre is already sampled."""
    return {
        "allowed_area": write_boxes(tmp_path / "allowed.geojson", ((10, 10, 13, 13), {})),
        "existing_positions": np.array([list(areas.get_cell_position(11, 11).values())]),
    }


def test_plan_uses_only_allowed_unsampled_cells(sources, plan_constraints, tmp_path):
    plan = plan_samples(8, tmp_path, dem=sources.dem, layers=sources.layers, **plan_constraints)

    with rasterio.open(sources.dem) as raster:
        rows, columns = Grid.from_raster(raster).locate_points(plan.longitudes, plan.latitudes, WGS84)
    allowed_cells = {(row, column) for row in (10, 11, 12) for column in (10, 11, 12)}
    assert set(zip(rows, columns, strict=True)) == allowed_cells - {(11, 11)}


def test_plan_with_too_few_candidate_cells_is_rejected(sources, plan_constraints, tmp_path):
    with pytest.raises(InputError, match="Only 8 cells"):
        plan_samples(9, tmp_path, dem=sources.dem, **plan_constraints)
