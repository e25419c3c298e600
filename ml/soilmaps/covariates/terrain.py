"""Terrain attributes derived from a DEM."""

from pathlib import Path

import numpy as np
from rasterio.windows import Window
from scipy import ndimage

from ml.io.cells.units import convert_value, extract_length_unit
from ml.io.errors import InputError
from ml.io.raster_nodata import open_aligned_raster
from ml.soilmaps.covariates import drainage
from ml.soilmaps.covariates.definitions import RELIEF_EDGES_PERCENT, TERRAIN_COVARIATES
from ml.soilmaps.covariates.stack import CovariateStack

MIN_ELEVATION_M = -1000  # a lower value is an undeclared nodata value
MAX_ELEVATION_M = 9000
MIN_SLOPE = 0.001  # keeps the wetness index finite on flats
SMOOTHING_SIZE = 15  # in cells
MARGIN = SMOOTHING_SIZE // 2
LOCAL_ATTRIBUTES = ("elevation", "smoothed_elevation", "slope", "relief", "profile_curvature", "plan_curvature")


def add_terrain_covariates(stack: CovariateStack, dem: Path, stream_ha: float | None) -> None:
    """Add TERRAIN_COVARIATES to `stack`. If `stream_ha` is None, omit the two distances to drainage.

    Arrays of the size of the grid are released or reused as early as possible, to limit the peak memory.
    """
    cell_sizes_m = stack.grid.compute_cell_sizes_m()
    directions = _add_elevation_covariates(stack, dem, cell_sizes_m)
    accumulation_ha = drainage.compute_flow_accumulation_ha(directions, cell_sizes_m)
    stack.add_covariate(TERRAIN_COVARIATES["flow_accumulation"], lambda window: accumulation_ha[window.toslices()])

    def compute_wetness(window: Window) -> np.ndarray:
        rows, columns = window.toslices()
        contour_width_m = np.sqrt(cell_sizes_m[rows].prod(axis=1, keepdims=True))
        specific_catchment_m = 1e4 * accumulation_ha[rows, columns] / contour_width_m
        return np.log(specific_catchment_m / np.maximum(stack.read_covariate("slope", window) / 100, MIN_SLOPE))

    stack.add_covariate(TERRAIN_COVARIATES["wetness"], compute_wetness)
    if stream_ha is None:
        return
    max_accumulation_ha = np.nanmax(accumulation_ha)
    if max_accumulation_ha < stream_ha:
        stack.notes.append(f"No stream drains {stream_ha:g} ha, so streams start at {max_accumulation_ha / 4:.3g} ha.")
        stream_ha = max_accumulation_ha / 4
    is_stream = np.greater_equal(accumulation_ha, stream_ha, out=directions.view(bool))
    _add_drainage_distances(stack, is_stream, cell_sizes_m, buffer=accumulation_ha)


def _add_elevation_covariates(stack: CovariateStack, dem: Path, cell_sizes_m: np.ndarray) -> np.ndarray:
    """Add LOCAL_ATTRIBUTES and the flow direction, and return the flow directions."""
    elevation = _read_elevation_m(dem, stack)
    stack.add_covariates(
        [TERRAIN_COVARIATES[name] for name in LOCAL_ATTRIBUTES],
        lambda window: _compute_local_attributes(elevation, cell_sizes_m, window),
    )
    directions = drainage.compute_flow_directions(elevation, cell_sizes_m)

    def read_directions(window: Window) -> np.ndarray:
        values = directions[window.toslices()]
        return np.where(values == drainage.NO_DIRECTION, np.nan, values)

    stack.add_covariate(TERRAIN_COVARIATES["flow_direction"], read_directions)
    return directions


def _read_elevation_m(dem: Path, stack: CovariateStack) -> np.ndarray:
    grid = stack.grid
    elevation = np.empty(grid.shape, np.float32)
    with open_aligned_raster(dem, grid, stack.notes) as source:
        unit = _select_vertical_unit(source.raster.units[0] or "", dem, stack)
        metres_per_unit = convert_value(1, unit, "m")
        for window in grid.iter_windows():
            values = source.read_band(1, window) * metres_per_unit
            elevation[window.toslices()] = np.where(values > MIN_ELEVATION_M, values, np.nan)
    if np.isnan(elevation).all():
        raise InputError(f"{dem.name} holds no elevations above {MIN_ELEVATION_M:,} m.")
    if np.nanmax(elevation) > MAX_ELEVATION_M:
        raise InputError(
            f"{dem.name} has an elevation of {np.nanmax(elevation):,.0f} m. Declare its nodata value or its unit."
        )
    return elevation


def _select_vertical_unit(declared_unit: str, dem: Path, stack: CovariateStack) -> str:
    """Return the length unit that a band declares, or else metres, with a note if there is reason for doubt."""
    if unit := extract_length_unit(declared_unit)[0]:
        return unit
    crs = stack.grid.crs
    if declared_unit:
        stack.notes.append(
            f'{dem.name} has the unknown unit "{declared_unit[:40]}". Its elevations are taken as metres.'
        )
    elif crs.is_projected and crs.linear_units_factor[1] != 1:
        stack.notes.append(
            f"{dem.name} has coordinates in {crs.linear_units}, and no vertical unit. Its elevations are taken as "
            "metres. If they are in feet, set its band's unit."
        )
    return "m"


def _add_drainage_distances(
    stack: CovariateStack, is_stream: np.ndarray, cell_sizes_m: np.ndarray, buffer: np.ndarray
) -> None:
    """Add the Euclidean and the slope-weighted distance to a stream. `buffer` is a float32 grid that is overwritten."""
    drainage.compute_euclidean_distances(is_stream, cell_sizes_m, buffer)
    stack.add_covariate(
        TERRAIN_COVARIATES["drainage_distance"],
        lambda window: _copy_nodata(buffer[window.toslices()], stack.read_covariate("slope", window)),
    )
    slopes = buffer
    for window in stack.grid.iter_windows():
        slopes[window.toslices()] = stack.read_covariate("slope", window)
    cost_distances = drainage.compute_cost_distances(is_stream, slopes, cell_sizes_m)

    def compute_slope_distance(window: Window) -> np.ndarray:
        """Fall back to Euclidean distance times slope, so that an island without a stream is still mapped."""
        distances = cost_distances[window.toslices()]
        fallback = stack.read_covariate("drainage_distance", window) * slopes[window.toslices()]
        return np.where(np.isfinite(distances), distances, fallback)

    stack.add_covariate(TERRAIN_COVARIATES["drainage_slope_distance"], compute_slope_distance)


def _copy_nodata(values: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Return `values` with NaN wherever `reference` is NaN."""
    return values + 0 * reference


def _pad_window(elevation: np.ndarray, window: Window) -> np.ndarray:
    """Return `window` of `elevation` as float64 with MARGIN more cells on each edge, which are NaN outside the grid."""
    rows, columns = window.toslices()
    top = max(0, rows.start - MARGIN)
    left = max(0, columns.start - MARGIN)
    values = elevation[top : rows.stop + MARGIN, left : columns.stop + MARGIN]
    row_offset = MARGIN - (rows.start - top)
    column_offset = MARGIN - (columns.start - left)
    padded = np.full((window.height + 2 * MARGIN, window.width + 2 * MARGIN), np.nan)
    padded[row_offset : row_offset + values.shape[0], column_offset : column_offset + values.shape[1]] = values
    return padded


def _compute_local_attributes(elevation: np.ndarray, cell_sizes_m: np.ndarray, window: Window) -> list[np.ndarray]:
    """Return LOCAL_ATTRIBUTES for `window`. The curvatures are those of Zevenbergen and Thorne."""
    padded = _pad_window(elevation, window)

    def get_neighbours(row_offset: int, column_offset: int) -> np.ndarray:
        return padded[MARGIN + row_offset :, MARGIN + column_offset :][: window.height, : window.width]

    centre = get_neighbours(0, 0)

    def compute_rise(row_offset: int, column_offset: int) -> np.ndarray:
        """Return the rise to a neighbour. If it has no data, extrapolate from the opposite neighbour."""
        forward = get_neighbours(row_offset, column_offset) - centre
        backward = centre - get_neighbours(-row_offset, -column_offset)
        return _copy_nodata(np.where(np.isnan(forward), np.nan_to_num(backward), forward), centre)

    def smooth_values(values: np.ndarray) -> np.ndarray:
        return ndimage.uniform_filter(values, SMOOTHING_SIZE)[MARGIN:-MARGIN, MARGIN:-MARGIN]

    rows, _ = window.toslices()
    width_m, height_m = cell_sizes_m[rows].T[:, :, None]
    east = compute_rise(0, 1)
    west = compute_rise(0, -1)
    north = compute_rise(-1, 0)
    south = compute_rise(1, 0)
    diagonals = get_neighbours(-1, 1) + get_neighbours(1, -1) - get_neighbours(-1, -1) - get_neighbours(1, 1)
    dx = (east - west) / (2 * width_m)
    dy = (north - south) / (2 * height_m)
    dxx = (east + west) / width_m**2
    dyy = (north + south) / height_m**2
    dxy = np.nan_to_num(diagonals) / (4 * width_m * height_m)

    squared_gradient = dx**2 + dy**2
    denominator = np.maximum(squared_gradient, 1e-30)
    profile_curvature = -100 * (dx**2 * dxx + 2 * dx * dy * dxy + dy**2 * dyy) / denominator
    plan_curvature = -100 * (dy**2 * dxx - 2 * dx * dy * dxy + dx**2 * dyy) / denominator
    slope = 100 * np.sqrt(squared_gradient)
    relief = _copy_nodata(np.digitize(slope, RELIEF_EDGES_PERCENT), centre)
    valid_fraction = smooth_values(1.0 - np.isnan(padded))
    smoothed = _copy_nodata(smooth_values(np.nan_to_num(padded)) / np.maximum(valid_fraction, 1e-9), centre)
    return [centre, smoothed, slope, relief, profile_curvature, plan_curvature]
