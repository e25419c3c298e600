"""Vectorising a map of classes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyogrio.raw
import rasterio
import shapely
from rasterio import features, windows

from ml.io.grid import Grid

MAX_POLYGONS = 300_000
WINDOW_SIZE = 2048


def write_polygons(raster_path: Path, output_path: Path, grid: Grid, classes: Sequence[str]) -> int:
    """Write a raster of class codes as a GeoPackage, sieving small patches until about MAX_POLYGONS are left.

    Returns the minimum patch size in cells, which is 1 if nothing was sieved.
    """
    min_patch_size = 1
    with rasterio.open(raster_path) as raster:
        for window in grid.iter_windows(WINDOW_SIZE):
            codes = raster.read(1, window=window)
            max_patches = MAX_POLYGONS * codes.size / (grid.width * grid.height) + 100
            while _bound_patch_count(_sieve_patches(codes, min_patch_size)) > max_patches:
                if min_patch_size >= codes.size // 16:
                    break
                min_patch_size *= 4
        for index, window in enumerate(grid.iter_windows(WINDOW_SIZE)):
            codes = _sieve_patches(raster.read(1, window=window), min_patch_size)
            patches = list(features.shapes(codes, codes > 0, transform=windows.transform(window, grid.transform)))
            shapes = np.array([shapely.geometry.shape(geometry) for geometry, _ in patches], object)
            patch_codes = np.array([code for _, code in patches], np.int32)
            pyogrio.raw.write(
                output_path,
                shapely.to_wkb(shapes),
                [patch_codes, np.array(classes, object)[patch_codes - 1]],
                ["code", "soil"],
                layer="soils",
                geometry_type="Polygon",
                crs=grid.crs.to_wkt(),
                append=index > 0,
            )
    return min_patch_size


def _sieve_patches(codes: np.ndarray, min_size: int) -> np.ndarray:
    """Merge each patch of fewer than `min_size` cells into its largest neighbour."""
    return features.sieve(codes, min_size, mask=codes > 0) if 1 < min_size < codes.size else codes


def _bound_patch_count(codes: np.ndarray) -> int:
    """Return an upper bound: every interior patch has a cell that differs from its upper and left neighbours."""
    return int(((codes[1:, 1:] != codes[:-1, 1:]) & (codes[1:, 1:] != codes[1:, :-1])).sum())
