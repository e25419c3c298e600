"""The mapping pipeline: from input files to a map and its report, and from edited rules to the map's next version."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import numpy as np
from rasterio.warp import transform_bounds

from ml.io.errors import InputError
from ml.io.grid import WGS84, Grid
from ml.soilmaps.covariates.definitions import TERRAIN_COVARIATES, Layer, normalise_covariate_name
from ml.soilmaps.covariates.layers import add_layer
from ml.soilmaps.covariates.stack import CovariateStack, create_stack
from ml.soilmaps.covariates.terrain import add_terrain_covariates
from ml.soilmaps.data.dataset import MIN_TRAINING_POINTS, PointDataset, build_dataset
from ml.soilmaps.data.labelled_points import (
    PSEUDO_LABEL,
    TEST,
    TRAIN,
    LabelledPoints,
    read_labelled_points,
    sample_polygon_map,
)
from ml.soilmaps.data.point_tables import DEFAULT_OPTIONS, TableOptions
from ml.soilmaps.estimators.calibration import Calibration
from ml.soilmaps.estimators.decision_list import DecisionList
from ml.soilmaps.estimators.models import Model, fit_model
from ml.soilmaps.estimators.preprocessing import rank_covariates
from ml.soilmaps.estimators.scoring import compare_results, compute_metrics
from ml.soilmaps.estimators.validation import ValidationResult, cross_validate, validate_model
from ml.soilmaps.metrics import FORMAT_VERSION, METRICS_FILE_NAME, MapMetrics
from ml.soilmaps.outputs.colours import build_class_legend, build_value_legend
from ml.soilmaps.outputs.legend_files import write_legend_table, write_qgis_style
from ml.soilmaps.outputs.polygon_files import write_polygons
from ml.soilmaps.outputs.raster_files import write_changes, write_rasters
from ml.soilmaps.outputs.report import write_report
from ml.soilmaps.outputs.tree_layout import NodeLayout, lay_out_tree
from ml.soilmaps.outputs.window_prediction import WindowArrays, WindowPredictor
from ml.soilmaps.progress import ProgressCallback, ignore_progress
from ml.soilmaps.rules.chains import build_chains, format_rules
from ml.soilmaps.rules.compiler import compile_rules
from ml.soilmaps.rules.names import resolve_soil_names
from ml.soilmaps.rules.parser import parse_rules
from ml.soilmaps.settings import COMPARE, METHODS, REGRESSION_METHODS, TREE_METHODS, Settings

MAX_CROSS_VALIDATION_POINTS = 20_000
LEARNING_CURVE_FRACTIONS = (0.5, 0.25, 0.125)

# Receives each window's features, and yields each window's predicted bands in any order.
type WindowExecutor = Callable[[WindowPredictor, WindowArrays], WindowArrays]


@dataclass(frozen=True)
class Sources:
    """The inputs of a map. It is trained on one of `points`, `polygons` and `observed`."""

    dem: Path
    layers: Sequence[Layer] = ()
    points: Path | None = None
    polygons: Path | None = None
    observed: LabelledPoints | None = None
    test_points: Path | LabelledPoints | None = None
    legend: Path | None = None  # a table that maps the target's classes to higher taxonomic levels
    crs: str = ""  # of `points`, or of `polygons` that declare none
    test_crs: str = ""  # by default `crs`
    table_options: TableOptions = DEFAULT_OPTIONS  # of `points`; the encoding also of `polygons`
    test_table_options: TableOptions = DEFAULT_OPTIONS


def predict_locally(predictor: WindowPredictor, windows: WindowArrays) -> WindowArrays:
    return ((window, predictor.predict_bands(features)) for window, features in windows)


def make_map(
    sources: Sources,
    settings: Settings,
    out: Path,
    title: str = "",
    progress: ProgressCallback = ignore_progress,
    spread: WindowExecutor = predict_locally,
    style_sheet: str = "",
) -> MapMetrics:
    """Validate and fit a model, predict the DEM's grid, and return the content of figures.json.

    Args:
        out: The directory that receives the rasters, polygons, legend, rules, report and figures.json.
        title: The report's title, by default the target.
        progress: Receives the completed fraction and the current activity.
        spread: Predicts the windows, possibly on other machines.
        style_sheet: CSS that defines the report's colour variables. Without it, the report is black on white.
    """
    with create_stack(sources.dem) as stack:
        dataset, metrics = _prepare_dataset(stack, sources, settings, progress)
        names = _exclude_covariates(dataset.covariate_names, settings.without)
        cross_validation_set = dataset[dataset.roles != TEST].select_covariates(names)
        cross_validation_set = cross_validation_set.subsample_points(MAX_CROSS_VALIDATION_POINTS)
        method, spatial_result = _select_method(cross_validation_set, settings, metrics, progress)
        settings = replace(settings, method=method)
        calibration = Calibration.fit(spatial_result)

        progress(0.6, "Fitting")
        has_rules = bool(dataset.classes) and method in TREE_METHODS
        if has_rules and not (dataset.roles == TEST).any():  # evaluating an edit of the rules needs a test set
            split_dataset = dataset.hold_out_blocks()
            has_enough_points = (split_dataset.roles == TRAIN).sum() >= MIN_TRAINING_POINTS
            metrics["holds_out"] = bool(has_enough_points and (split_dataset.roles == TEST).any())
            if metrics["holds_out"]:
                dataset = split_dataset
        training_set, test_set = dataset.split_train_test()
        model = fit_model(training_set.select_covariates(names), settings)
        model_inputs = training_set.select_covariates(model.covariate_names)
        metrics["settings"] = settings.serialize()
        metrics["method"] = method
        metrics["ranking"] = rank_covariates(cross_validation_set)
        if len(test_set):
            metrics["independent"] = compute_metrics(validate_model(model, training_set, test_set), calibration)
        if isinstance(model.estimator, DecisionList):
            chains = build_chains(model.estimator, model_inputs, terrain=training_set)
            metrics["rules"] = format_rules(chains)
            metrics["chains"] = chains
        if dataset.classes:
            metrics["legend"] = build_class_legend(dataset.classes, previous_colours={})
        else:
            metrics["legend"] = build_value_legend(*np.quantile(spatial_result.predictions.values, [0.01, 0.99]))

        predictor = WindowPredictor.from_model(model, calibration, training_set)
        _write_map_files(out, stack, predictor, training_set, metrics, progress, spread)
        tree_nodes = lay_out_tree(model.tree, model_inputs) if model.tree else []
        _write_documents(out, title or settings.target, metrics, tree_nodes, style_sheet)
        return metrics


def revise_map(
    sources: Sources,
    previous_directory: Path,
    rules_text: str,
    output_directory: Path,
    title: str = "",
    report_progress: ProgressCallback = ignore_progress,
    executor: WindowExecutor = predict_locally,
    style_sheet: str = "",
) -> MapMetrics:
    """Map `rules_text`, an edit of the rules of the map in `previous_directory`, and compare the two maps.

    `sources` may have additional layers or other test points. The remaining arguments are those of `make_map`.
    """
    previous: MapMetrics = json.loads((previous_directory / METRICS_FILE_NAME).read_text())
    if "rules" not in previous:
        raise InputError(f"A map by {previous['method']} has no rules. Expected classes by {', '.join(TREE_METHODS)}.")
    statements = parse_rules(rules_text)
    settings = replace(Settings.deserialize(previous["settings"]), block_km=previous["block_km"])
    previous_colours = {entry["name"]: entry["colour"] for entry in previous["legend"]["classes"]}
    with create_stack(sources.dem) as stack:
        dataset, metrics = _prepare_dataset(stack, sources, settings, report_progress)
        previous_rules, dataset = compile_rules(parse_rules(previous["rules"]), dataset)
        statements = resolve_soil_names(statements, sorted({*dataset.classes, *previous_colours}))
        rules, dataset = compile_rules(statements, dataset)
        metrics["holds_out"] = previous.get("holds_out", False)
        if metrics["holds_out"]:
            dataset = dataset.hold_out_blocks()
        training_set, test_set = dataset.split_train_test()
        decision_list = DecisionList.fit(rules, training_set)
        model = Model(decision_list, dataset.covariate_names, bin_edges=[])
        metrics["settings"] = previous["settings"]
        metrics["method"] = "edited rules"
        metrics["rules"] = rules_text
        metrics["chains"] = build_chains(decision_list, training_set, terrain=training_set)
        if len(test_set):
            previous_model = replace(model, estimator=DecisionList.fit(previous_rules, training_set))
            previous_result = validate_model(previous_model, training_set, test_set)
            result = validate_model(model, training_set, test_set)
            metrics["independent"] = compute_metrics(result)
            metrics["before"] = compute_metrics(previous_result)
            metrics["edit"] = compare_results(previous_result, result)
        unvalidated_soils = [
            name
            for label, name in enumerate(dataset.classes)
            if name not in previous_colours and label not in dataset.targets
        ]
        if unvalidated_soils:
            metrics["notes"].append(f"No point has {', '.join(unvalidated_soils)}, so its rules are not validated.")
        metrics["legend"] = build_class_legend(dataset.classes, previous_colours)

        predictor = WindowPredictor.from_model(model, Calibration.deserialize(previous["calibration"]), training_set)
        _write_map_files(output_directory, stack, predictor, training_set, metrics, report_progress, executor)
        metrics["changes"] = write_changes(
            output_directory,
            stack.directory,
            stack.grid,
            previous_map=previous_directory / "map.tif",
            previous_classes=list(previous_colours),
            classes=dataset.classes,
        )
        metrics["earlier_rules"] = previous["rules"]
        _write_documents(output_directory, title or settings.target, metrics, tree_nodes=[], style_sheet=style_sheet)
        return metrics


def _prepare_dataset(
    stack: CovariateStack, sources: Sources, settings: Settings, report_progress: ProgressCallback
) -> tuple[PointDataset, MapMetrics]:
    """Fill `stack`, and sample it at the labelled points. Return those, and the metrics that describe the inputs."""
    grid = stack.grid
    report_progress(0, "Reading the points")  # first, since they are the most likely to be invalid
    point_sets = _load_point_sets(sources, settings, grid)
    report_progress(0.05, "Deriving the terrain")
    add_terrain_covariates(stack, sources.dem, settings.stream_ha)
    for layer in sources.layers:
        report_progress(0.15, "Aligning the layers")
        add_layer(stack, layer)
    names = [*TERRAIN_COVARIATES, *(name for name in stack.covariates if name not in TERRAIN_COVARIATES)]
    dataset, excluded_counts = build_dataset(stack, names, point_sets, settings.merge_below)
    block_km = settings.block_km or dataset.compute_default_block_km()
    metrics: MapMetrics = {
        "format": FORMAT_VERSION,
        "unit": point_sets[0].unit,
        "left_out": excluded_counts,
        "block_km": block_km,
        "covariates": [covariate.serialize() for covariate in dataset.covariates],
        "grid": {
            "crs": grid.crs.to_string()[:60],
            "shape": list(grid.shape),
            "cell_m": float(grid.compute_cell_sizes_m().mean()),
        },
        "bounds": list(transform_bounds(grid.crs, WGS84, *grid.bounds)),
        "notes": list(dict.fromkeys([*(note for points in point_sets for note in points.notes), *stack.notes])),
    }
    return dataset.assign_blocks(block_km), metrics


def _load_point_sets(sources: Sources, settings: Settings, grid: Grid) -> list[LabelledPoints]:
    """Return the main set of points, followed by the test points if there are any."""
    if sources.points:
        points = read_labelled_points(sources.points, sources.crs, settings, sources.table_options)
    elif sources.polygons:
        points = sample_polygon_map(sources.polygons, sources.crs, grid, settings, sources.table_options.encoding)
    elif sources.observed is not None:
        points = sources.observed
    else:
        raise InputError("Give points, polygons or observations to learn from.")
    point_sets = [points]
    test_points = sources.test_points
    if isinstance(test_points, Path):
        test_settings = replace(settings, target_is="classes" if points.has_classes else "values")
        test_crs = sources.test_crs or sources.crs
        test_points = read_labelled_points(test_points, test_crs, test_settings, sources.test_table_options)
    if test_points is not None:
        point_sets.append(replace(test_points, roles=np.full(len(test_points), TEST)))
    if sources.legend:
        return [point_set.apply_legend(sources.legend, settings.level) for point_set in point_sets]
    return point_sets


def _exclude_covariates(names: Sequence[str], without: str) -> list[str]:
    """Return `names` except those in the comma-separated list `without`."""
    excluded_names = {normalise_covariate_name(name) for name in without.split(",") if name.strip()}
    if not excluded_names < set(names):
        raise InputError(f'without: expected some, but not all, of {", ".join(names)}, got "{without}".')
    return [name for name in names if name not in excluded_names]


def _select_method(
    dataset: PointDataset, settings: Settings, metrics: MapMetrics, report_progress: ProgressCallback
) -> tuple[str, ValidationResult]:
    """Cross-validate the method in `settings`, or all methods, and add the results to `metrics`.

    Returns the method with the lowest loss in spatial cross-validation, and that result.
    """
    supported_methods: Sequence[str] = METHODS if dataset.classes else REGRESSION_METHODS
    if settings.method not in (*supported_methods, COMPARE):
        raise InputError(
            f"{settings.method} maps classes. For values, use {', '.join(supported_methods)} or {COMPARE}."
        )
    methods = supported_methods if settings.method == COMPARE else [settings.method]
    run_count = 2 * len(methods) + len(LEARNING_CURVE_FRACTIONS)
    run_indices = count()

    def validate_method(method: str, *, is_spatial: bool = True, train_fraction: float = 1) -> ValidationResult:
        report_progress(0.2 + 0.4 * next(run_indices) / run_count, f"Validating {method}")
        method_settings = replace(settings, method=method)
        return cross_validate(dataset, method_settings, is_spatial=is_spatial, train_fraction=train_fraction)

    spatial_results = {method: validate_method(method) for method in methods}
    best_method = min(methods, key=lambda method: spatial_results[method].compute_losses().mean())
    metrics["methods"] = {
        method: {
            "spatial": compute_metrics(spatial_results[method]),
            "random": compute_metrics(validate_method(method, is_spatial=False)),
        }
        for method in methods
    }
    metrics["spatial"] = metrics["methods"][best_method]["spatial"]
    metrics["random"] = metrics["methods"][best_method]["random"]
    metrics["thinning"] = [{"share": 1, "overall": metrics["spatial"]["overall"]}]
    for fraction in LEARNING_CURVE_FRACTIONS:
        result = validate_method(best_method, train_fraction=fraction)
        metrics["thinning"].append({"share": fraction, "overall": compute_metrics(result)["overall"]})
    return best_method, spatial_results[best_method]


def _write_map_files(
    output_directory: Path,
    stack: CovariateStack,
    predictor: WindowPredictor,
    training_set: PointDataset,
    metrics: MapMetrics,
    report_progress: ProgressCallback,
    executor: WindowExecutor,
) -> None:
    """Predict the grid, write the rasters, legend and polygons, and add their description to `metrics`."""
    windows = list(stack.grid.iter_windows())
    names = predictor.model.covariate_names
    legend = metrics["legend"]

    def read_windows() -> WindowArrays:
        for index, window in enumerate(windows):
            report_progress(0.7 + 0.2 * index / len(windows), "Predicting")
            yield window, stack.read_features(names, window)

    output_directory.mkdir(parents=True, exist_ok=True)
    areas = write_rasters(output_directory, stack.directory, stack.grid, legend, executor(predictor, read_windows()))
    report_progress(0.9, "Writing polygons and the report")
    write_legend_table(output_directory / "legend.csv", legend, areas["class_km2"])
    write_qgis_style(output_directory / "map.qml", legend)
    if training_set.classes:
        min_patch_size = write_polygons(
            output_directory / "map.tif", output_directory / "map.gpkg", stack.grid, training_set.classes
        )
        if min_patch_size > 1:
            metrics["notes"].append(
                f"In map.gpkg, patches of under {min_patch_size} cells have joined their largest neighbour."
            )
    metrics["mapped_km2"] = areas["mapped_km2"]
    metrics["outside_range_km2"] = areas["outside_range_km2"]
    metrics["class_km2"] = areas["class_km2"]
    metrics["in_use"] = [names[feature] for feature in predictor.model.get_used_features()]
    metrics["calibration"] = predictor.calibration.serialize()
    metrics["trained_on"] = int((training_set.roles == TRAIN).sum())
    metrics["hints"] = int((training_set.roles == PSEUDO_LABEL).sum())


def _write_documents(
    output_directory: Path, title: str, metrics: MapMetrics, tree_nodes: Sequence[NodeLayout], style_sheet: str
) -> None:
    if "rules" in metrics:
        (output_directory / "rules.txt").write_text(metrics["rules"], encoding="utf-8")
    (output_directory / METRICS_FILE_NAME).write_text(json.dumps(metrics, indent=1))
    write_report(output_directory, title, metrics, tree_nodes, style_sheet)
