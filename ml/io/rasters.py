"""Reading untrusted GeoTIFFs, resampling them to a grid, and writing GeoTIFFs."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil
from rasterio.crs import CRS
from rasterio.enums import Resampling
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader, DatasetWriter
from rasterio.vrt import WarpedVRT
from rasterio.warp import transform_bounds
from rasterio.windows import Window

from ml.io.errors import InputError
from ml.io.grid import WINDOW_SIZE, Grid

GEOTIFF_SUFFIXES = (".tif", ".tiff")
MAX_SOURCE_CELLS = 2_000_000_000
MAX_BLOCK_BYTES = 2**29
MAX_BANDS = 64
MAX_ABSOLUTE_VALUE = 1e30  # the extremes of float32 are often an undeclared nodata value


def configure_gdal() -> rasterio.Env:
    """Return a GDAL environment with a small block cache, in which sidecar files are not read."""
    return rasterio.Env(GDAL_CACHEMAX=96 * 2**20, GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR", GDAL_PAM_ENABLED=False)


@contextmanager
def open_raster(path: Path) -> Iterator[DatasetReader]:
    """Open and validate a GeoTIFF. A rasterio error, on opening or inside the `with` block, becomes an InputError."""
    if not path.is_file():
        raise InputError(f"There is no file {path.name}.")
    try:
        with configure_gdal():
            with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
                raster = rasterio.open(path.absolute(), driver="GTiff")
            with raster:
                _validate_raster(raster, path.name)
                yield raster
    except RasterioError as error:
        raise InputError(f"{path.name} is not a GeoTIFF, or is corrupt or truncated.") from error


def assign_missing_crs(path: Path, crs: CRS) -> None:
    """Write `crs` into a GeoTIFF that has none. Any other file is left for its reader to accept or reject."""
    with (
        suppress(RasterioError),
        configure_gdal(),
        warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
    ):
        with rasterio.open(path.absolute(), driver="GTiff") as raster:
            if raster.crs:
                return
        with rasterio.open(path.absolute(), "r+", driver="GTiff", IGNORE_COG_LAYOUT_BREAK="YES") as raster:
            raster.crs = crs


def _validate_raster(raster: DatasetReader, file_name: str) -> None:
    if {"OVERVIEWS", "GEOLOCATION"} & set(raster.tag_namespaces()):
        raise InputError(f"{file_name} refers to other files. Save it as a plain GeoTIFF.")
    if not raster.crs or not (raster.crs.is_projected or raster.crs.is_geographic) or raster.transform.is_identity:
        raise InputError(f"{file_name} has no coordinate system. Name it on the layer's page, or use gdal_edit -a_srs.")
    cell_count = raster.width * raster.height
    if cell_count > MAX_SOURCE_CELLS or raster.count > MAX_BANDS:
        raise InputError(
            f"{file_name} has {cell_count:,} cells and {raster.count} bands, "
            f"and the limits are {MAX_SOURCE_CELLS:,} cells and {MAX_BANDS} bands. Crop it."
        )
    dtype = raster.dtypes[0]
    if "complex" in dtype:
        raise InputError(f"{file_name} has the data type {dtype}. Expected integers or real numbers.")
    block_bytes = np.prod(raster.block_shapes[0]) * raster.count * np.dtype(dtype).itemsize
    if block_bytes > MAX_BLOCK_BYTES:
        raise InputError(
            f"{file_name} has blocks of {block_bytes // 2**20:,} MB, "
            f"and the limit is {MAX_BLOCK_BYTES // 2**20} MB. Save it tiled."
        )


class AlignedRaster:
    """A raster resampled to a grid: aggregated if it is finer than the grid, and otherwise interpolated."""

    def __init__(self, raster: DatasetReader, grid: Grid, *, is_categorical: bool = False) -> None:
        self.raster = raster
        self._resampled = raster
        if (raster.crs, raster.transform, raster.shape) == (grid.crs, grid.transform, grid.shape):
            return
        west, south, east, north = transform_bounds(grid.crs, raster.crs, *grid.bounds)
        grid_cell_area = abs((east - west) * (north - south)) / (grid.width * grid.height)
        if 2 * np.prod(raster.res) < grid_cell_area:
            resampling = Resampling.mode if is_categorical else Resampling.average
        else:
            resampling = Resampling.nearest if is_categorical else Resampling.bilinear
        source_nodata = raster.nodata
        if source_nodata is None and "float" in raster.dtypes[0]:
            source_nodata = np.nan
        self._resampled = WarpedVRT(
            raster, resampling=resampling, dtype="float64", nodata=np.nan, src_nodata=source_nodata, **grid.profile
        )

    def read_band(self, band: int, window: Window) -> np.ndarray:
        """Return a window of `band` with its scale and offset applied, and with NaN for no data."""
        return self.read_stored_values(band, window) * self.raster.scales[band - 1] + self.raster.offsets[band - 1]

    def read_stored_values(self, band: int, window: Window) -> np.ndarray:
        values = self._resampled.read(band, window=window, masked=True, out_dtype="float64").filled(np.nan)
        return np.where(np.abs(values) < MAX_ABSOLUTE_VALUE, values, np.nan)


def create_raster(
    path: Path, grid: Grid, dtype: str = "float32", nodata: float = np.nan, band_count: int = 1
) -> DatasetWriter:
    """Create an uncompressed temporary GeoTIFF whose blocks are the windows of `grid`."""
    block_size = min(WINDOW_SIZE, 16 * math.ceil(max(grid.shape) / 16))  # TIFF requires a multiple of 16
    layout = {"tiled": True, "blockxsize": block_size, "blockysize": block_size, "BIGTIFF": "IF_SAFER"}
    return rasterio.open(path, "w+", "GTiff", count=band_count, dtype=dtype, nodata=nodata, **layout, **grid.profile)


def convert_to_cog(source: Path, destination: Path, *, is_categorical: bool) -> None:
    """Write `source` to `destination` as a cloud-optimised GeoTIFF, and delete `source`."""
    resampling = "nearest" if is_categorical else "average"
    rasterio.shutil.copy(
        source, destination, driver="COG", compress="deflate", level=3, resampling=resampling, bigtiff="if_safer"
    )
    source.unlink()
