"""Choosing new sampling points from covariate files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ml.io.errors import InputError, prefix_errors
from ml.io.grid import WGS84
from ml.io.rasters import GEOTIFF_SUFFIXES, convert_to_cog
from ml.io.vectors import read_polygons
from ml.soilmaps.covariates import bare_soil
from ml.soilmaps.covariates.definitions import Layer
from ml.soilmaps.covariates.layers import PolygonRasteriser, add_layer
from ml.soilmaps.covariates.stack import CovariateStack, create_stack
from ml.soilmaps.covariates.terrain import add_terrain_covariates
from ml.soilmaps.data.reservoir import Reservoir
from ml.soilmaps.progress import ProgressCallback, ignore_progress
from ml.soilmaps.sampling.hypercube import Hypercube

MAX_CANDIDATES = 100_000
MAX_EXISTING_POINTS = 5000
RANDOM_PLAN_COUNT = 100
PLANNING_TERRAIN_COVARIATES = ("elevation", "slope", "wetness")


@dataclass(frozen=True)
class Plan:
    longitudes: np.ndarray
    latitudes: np.ndarray
    summary_lines: list[str]


def plan_samples(
    point_count: int,
    output_directory: Path,
    *,
    scenes: Path | None = None,
    dem: Path | None = None,
    layers: Sequence[Layer] = (),
    allowed_area: Path | None = None,
    allowed_area_crs: str = "",
    existing_positions: np.ndarray | None = None,
    report_progress: ProgressCallback = ignore_progress,
) -> Plan:
    """Choose `point_count` cells by conditioned Latin hypercube sampling, in the order of a route.

    Args:
        output_directory: Receives bare_soil.tif if `scenes` is given.
        scenes: A directory or zip file of Sentinel-2 GeoTIFFs, whose bare-soil composite becomes a layer.
        dem: Adds PLANNING_TERRAIN_COVARIATES, and defines the grid. Without it, the first raster layer does.
        allowed_area: Polygons that contain all new points.
        allowed_area_crs: Applies if `allowed_area` declares no coordinate system.
        existing_positions: (points, 2) longitudes and latitudes of the points that are already sampled.
    """
    layers = list(layers)
    summary_lines = []
    if scenes:
        report_progress(0, "Making the bare-soil composite")
        composite_path = output_directory / "bare_soil.tif"
        summary_lines += _write_bare_soil_layer(scenes, composite_path)
        layers.insert(0, Layer(composite_path))
    raster_paths = (layer.path for layer in layers if layer.path.suffix.lower() in GEOTIFF_SUFFIXES)
    reference = dem or next(raster_paths, None)
    if not reference:
        raise InputError("Give scenes, a DEM or a raster covariate to plan on.")
    if existing_positions is None:
        existing_positions = np.empty((0, 2))

    with create_stack(reference) as stack:
        grid = stack.grid
        report_progress(0.5, "Aligning the layers")
        names = _add_covariates(stack, dem, layers)
        summary_lines += stack.notes

        report_progress(0.7, "Choosing the points")
        existing_rows, existing_columns = grid.locate_points(existing_positions[:, 0], existing_positions[:, 1], WGS84)
        existing_features = stack.sample_features(names, existing_rows, existing_columns)
        existing_features = existing_features[~np.isnan(existing_features).any(axis=1)]
        existing_features = np.random.default_rng(0).permutation(existing_features)[:MAX_EXISTING_POINTS]
        existing_cells = (existing_rows * grid.width + existing_columns)[existing_rows >= 0]
        candidates = _sample_candidates(stack, names, allowed_area, allowed_area_crs, existing_cells)
        if len(candidates) < point_count:
            raise InputError(
                f"Only {len(candidates):,} cells are allowed, unvisited and have all covariates, "
                f"and the plan needs {point_count:,}."
            )
        rows, columns = np.divmod(candidates, grid.width)
        is_categorical = np.array([stack.covariates[name].is_categorical for name in names])
        features = stack.sample_features(names, rows, columns)

    hypercube = Hypercube(features, is_categorical, existing_features, point_count)
    plan = hypercube.search_plan()
    rng = np.random.default_rng(0)
    random_plans = (hypercube.sample_random_plan(rng) for _ in range(RANDOM_PLAN_COUNT))
    random_objective = min(map(hypercube.compute_objective, random_plans))
    summary_lines += [
        f"{point_count} new points join {len(existing_features)} existing ones, over: {', '.join(names)}.",
        f"Their mismatch with the area is {hypercube.compute_objective(plan):.0f}; "
        f"the best of {RANDOM_PLAN_COUNT} random plans has {random_objective:.0f}.",
    ]
    route = plan[_order_route(rows[plan], columns[plan])]
    longitudes, latitudes = grid.get_cell_centres(rows[route], columns[route], WGS84)
    return Plan(longitudes, latitudes, summary_lines)


def _write_bare_soil_layer(scenes: Path, output_path: Path) -> list[str]:
    """Write the composite of `scenes`, and return lines for the plan's summary."""
    with TemporaryDirectory() as directory:
        scene_paths = bare_soil.find_scenes(scenes, Path(directory))
        uncompressed_path = Path(directory, "composite")
        bare_fraction = bare_soil.write_composite(scene_paths, uncompressed_path)
        convert_to_cog(uncompressed_path, output_path, is_categorical=False)
        warnings = bare_soil.describe_missing_offsets(scene_paths)
    return [f"{bare_fraction:.0%} of the cells are bare in at least one of {len(scene_paths)} scenes.", *warnings]


def _add_covariates(stack: CovariateStack, dem: Path | None, layers: Sequence[Layer]) -> list[str]:
    """Fill `stack`, and return the names of the covariates to plan on."""
    if dem:
        add_terrain_covariates(stack, dem, stream_ha=None)
    unused_names = stack.covariates.keys() - PLANNING_TERRAIN_COVARIATES
    for layer in layers:
        add_layer(stack, layer)
    return [name for name in stack.covariates if name not in unused_names]


def _sample_candidates(
    stack: CovariateStack, names: Sequence[str], allowed_area: Path | None, crs: str, excluded_cells: np.ndarray
) -> np.ndarray:
    """Return a uniform sample of the allowed cells with all covariates. A cell is row x width + column."""
    rasteriser = None
    if allowed_area:
        with prefix_errors(allowed_area):
            rasteriser = PolygonRasteriser(read_polygons(allowed_area, crs), stack.grid)
    reservoir = Reservoir(MAX_CANDIDATES)
    for window in stack.grid.iter_windows():
        is_candidate = ~np.isnan(stack.read_features(names, window)).any(axis=1).reshape(window.height, window.width)
        if rasteriser:
            is_candidate &= rasteriser.rasterise_window(window) >= 0
        rows, columns = np.nonzero(is_candidate)
        cells = (rows + window.row_off) * stack.grid.width + columns + window.col_off
        reservoir.add_items(np.setdiff1d(cells, excluded_cells, assume_unique=True))
    return reservoir.get_sample()


def _order_route(rows: np.ndarray, columns: np.ndarray) -> list[int]:
    """Return the indices of the cells along a nearest-neighbour tour that starts at the northernmost."""
    route = [int(rows.argmin())]
    is_unvisited = np.ones(len(rows), bool)
    while len(route) < len(rows):
        current = route[-1]
        is_unvisited[current] = False
        distances = np.hypot(columns - columns[current], rows - rows[current])
        route.append(int(np.where(is_unvisited, distances, np.inf).argmin()))
    return route
