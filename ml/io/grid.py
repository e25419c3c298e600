"""Coordinate systems, and north-up raster grids with their cell sizes on the ground."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import rasterio
from rasterio import warp
from rasterio.crs import CRS
from rasterio.errors import CRSError
from rasterio.io import DatasetReader
from rasterio.transform import Affine, array_bounds
from rasterio.windows import Window

from ml.io.errors import InputError

WGS84 = CRS.from_epsg(4326)
GEOCENTRIC = CRS.from_epsg(4978)
MAX_CELLS = 120_000_000
WINDOW_SIZE = 512
MAX_SCALE_ERROR = 0.03  # in a projection with a larger error, such as Web Mercator, cells are measured on the ground


def parse_crs(text: str) -> CRS:
    """Parse an EPSG code, WKT or a PROJ string. GDAL's general parser is avoided, as it follows paths and URLs."""
    text = text.strip()
    epsg_code = text.upper().removeprefix("EPSG:")
    try:
        with rasterio.Env():
            if epsg_code.isdecimal():
                return CRS.from_epsg(int(epsg_code))
            if text.startswith("+proj") and "/" not in text:
                return CRS.from_proj4(text)
            return CRS.from_wkt(text)
    except (CRSError, OverflowError) as error:
        raise InputError(
            f'"{text[:80]}" is not a coordinate system. Expected an EPSG code, such as EPSG:32633.'
        ) from error


def reproject_points(x: np.ndarray, y: np.ndarray, source: CRS, target: CRS) -> tuple[np.ndarray, np.ndarray]:
    """Transform coordinates from `source` to `target`. Points that cannot be transformed become non-finite.

    `x` is the easting or longitude, regardless of the axis order that the authority defines.
    """
    if source == target or not len(x):
        return x, y
    try:
        target_x, target_y = warp.transform(source, target, x, y)
    except rasterio._err.CPLE_BaseError:  # a single invalid point fails the whole call, so bisect
        if len(x) == 1:
            return np.array([np.nan]), np.array([np.nan])
        halves = np.array_split(np.arange(len(x)), 2)
        results = [reproject_points(x[half], y[half], source, target) for half in halves]
        target_x, target_y = map(np.concatenate, zip(*results, strict=True))
    return np.array(target_x), np.array(target_y)


@dataclass(frozen=True)
class Grid:
    """A north-up raster grid."""

    crs: CRS
    transform: Affine
    width: int
    height: int

    @classmethod
    def from_raster(cls, raster: DatasetReader) -> Self:
        """Return the grid of `raster`, or the north-up grid that covers it if it is rotated or flipped."""
        transform = raster.transform
        height, width = raster.shape
        if transform.b or transform.d or transform.a < 0 or transform.e > 0:
            corner_x, corner_y = transform * (np.array([0, width, 0, width]), np.array([0, 0, height, height]))
            cell_width, cell_height = raster.res
            transform = Affine(cell_width, 0, corner_x.min(), 0, -cell_height, corner_y.max())
            width = round(np.ptp(corner_x) / cell_width)
            height = round(np.ptp(corner_y) / cell_height)
        if width * height > MAX_CELLS:
            raise InputError(
                f"The grid has {width * height:,} cells, and the limit is {MAX_CELLS:,}. Crop or coarsen it."
            )
        return cls(raster.crs, transform, width, height)

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        return array_bounds(self.height, self.width, self.transform)

    @property
    def profile(self) -> dict[str, object]:
        """The keyword arguments that define this grid in rasterio."""
        return {"crs": self.crs, "transform": self.transform, "width": self.width, "height": self.height}

    def iter_windows(self, size: int = WINDOW_SIZE) -> Iterator[Window]:
        for row in range(0, self.height, size):
            for column in range(0, self.width, size):
                yield Window(column, row, min(size, self.width - column), min(size, self.height - row))

    def locate_points(self, x: np.ndarray, y: np.ndarray, crs: CRS) -> tuple[np.ndarray, np.ndarray]:
        """Return the row and the column of each point. Both are -1 for a point outside the grid."""
        with np.errstate(invalid="ignore"):
            columns, rows = np.floor(~self.transform * reproject_points(x, y, crs, self.crs))
        is_inside = (rows >= 0) & (rows < self.height) & (columns >= 0) & (columns < self.width)
        return np.where(is_inside, rows, -1).astype(int), np.where(is_inside, columns, -1).astype(int)

    def get_cell_centres(self, rows: np.ndarray, columns: np.ndarray, crs: CRS) -> tuple[np.ndarray, np.ndarray]:
        """Return x and y of the cells' centres in `crs`."""
        x, y = self.transform * (columns + 0.5, rows + 0.5)
        return reproject_points(x, y, self.crs, crs)

    def compute_cell_sizes_m(self) -> np.ndarray:
        """Return the width and height on the ground of the cells in each row, with shape (rows, 2)."""
        rows = np.arange(self.height, dtype=float)
        columns = np.full(self.height, self.width / 2)
        widths = self._to_geocentric(rows, columns + 0.5) - self._to_geocentric(rows, columns - 0.5)
        heights = self._to_geocentric(rows + 0.5, columns) - self._to_geocentric(rows - 0.5, columns)
        ground_sizes_m = np.linalg.norm([widths, heights], axis=1).T
        if not (ground_sizes_m > 0).all():
            raise InputError(f"The DEM's bounds {self.bounds} are not on the globe. Is its coordinate system right?")
        if self.crs.is_projected:
            nominal_sizes_m = np.array([self.transform.a, -self.transform.e]) * self.crs.linear_units_factor[1]
            if np.abs(ground_sizes_m / nominal_sizes_m - 1).max() < MAX_SCALE_ERROR:
                return np.tile(nominal_sizes_m, (self.height, 1))
        return np.ascontiguousarray(ground_sizes_m)

    def compute_cell_areas_km2(self) -> np.ndarray:
        """Return the area of one cell in each row."""
        return self.compute_cell_sizes_m().prod(axis=1) / 1e6

    def _to_geocentric(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        longitudes, latitudes = self.get_cell_centres(rows, columns, WGS84)
        return np.array(warp.transform(WGS84, GEOCENTRIC, longitudes, latitudes, np.zeros(len(rows))))
