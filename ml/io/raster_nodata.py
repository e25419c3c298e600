"""Opening a raster whose nodata values, such as -9999 or 32767, may be undeclared."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rasterio
from rasterio.io import DatasetReader
from rasterio.warp import transform_bounds
from rasterio.windows import Window, intersect

from ml.io.cells.missing import NUMERIC_CODES, is_outlying_code
from ml.io.grid import Grid
from ml.io.raster_sidecars import apply_sidecar
from ml.io.rasters import MAX_ABSOLUTE_VALUE, AlignedRaster, open_raster

CHUNK_SIZE = 2048
MARGIN_CELLS = 4  # of the grid or of the raster, whichever is coarser; resampling reads beyond the grid


@contextmanager
def open_aligned_raster(
    path: Path, grid: Grid, notes: list[str], *, is_categorical: bool = False
) -> Iterator[AlignedRaster]:
    """Open `path` on `grid`. Undeclared nodata values are masked before resampling, and named in `notes`."""
    with ExitStack() as stack:
        raster = stack.enter_context(open_raster(stack.enter_context(apply_sidecar(path))))
        chunks = _list_chunks(raster, grid)
        counts_by_band = [_count_codes(raster, band, chunks, is_categorical) for band in raster.indexes]
        if counts := sum(counts_by_band, Counter()):
            for code, count in counts.items():
                notes.append(
                    f"In {path.name}, {count:,} cells of {code:.10g} are taken as nodata, which is undeclared."
                )
            masked_path = Path(stack.enter_context(TemporaryDirectory()), path.name)
            _write_masked_copy(raster, masked_path, chunks, [list(band_counts) for band_counts in counts_by_band])
            raster = stack.enter_context(open_raster(masked_path))
        yield AlignedRaster(raster, grid, is_categorical=is_categorical)


def _list_chunks(raster: DatasetReader, grid: Grid) -> list[Window]:
    """Return the windows of `raster` that cover `grid`."""
    whole = Window(0, 0, raster.width, raster.height)
    west, south, east, north = transform_bounds(grid.crs, raster.crs, *grid.bounds)
    columns, rows = ~raster.transform * (np.array([west, east, west, east]), np.array([south, south, north, north]))
    extent = whole
    if west < east and np.isfinite([columns, rows]).all():
        margin = MARGIN_CELLS * max(1, np.ptp(columns) / grid.width, np.ptp(rows) / grid.height)
        size = (np.ptp(columns) + 2 * margin, np.ptp(rows) + 2 * margin)
        extent = Window(columns.min() - margin, rows.min() - margin, *size)
    chunks = (
        Window(column, row, CHUNK_SIZE, CHUNK_SIZE).intersection(whole)
        for row in range(0, raster.height, CHUNK_SIZE)
        for column in range(0, raster.width, CHUNK_SIZE)
    )
    return [chunk for chunk in chunks if intersect(chunk, extent)]


def _count_codes(raster: DatasetReader, band: int, chunks: list[Window], is_categorical: bool) -> Counter[float]:
    """Count the cells of each code that lies far outside the range of the band's other values."""
    codes = [code for code in NUMERIC_CODES if code < 0 or code > 9999 or not is_categorical]
    counts = Counter[float]()
    extremes: list[float] = []
    for chunk in chunks:
        values = raster.read(band, window=chunk, masked=True).compressed()
        if values.dtype.kind == "f":
            values = values[np.abs(values) < MAX_ABSOLUTE_VALUE]
        if len(values) and not {float(values.min()), float(values.max())}.isdisjoint(codes):
            is_code = np.isin(values, codes)
            found_codes, code_counts = np.unique(values[is_code], return_counts=True)
            counts.update(dict(zip(found_codes.tolist(), code_counts.tolist(), strict=True)))
            values = values[~is_code]
        if len(values):
            extremes += [float(values.min()), float(values.max())]
    low = min(extremes, default=0)
    high = max(extremes, default=0)
    return Counter({code: count for code, count in counts.items() if is_outlying_code(code, low, high)})


def _write_masked_copy(
    raster: DatasetReader, path: Path, chunks: list[Window], codes_by_band: list[list[float]]
) -> None:
    """Copy `chunks` as floats, with NaN for nodata and for each band's codes."""
    dtype = np.result_type(raster.dtypes[0], np.float32)
    layout = {"tiled": True, "sparse_ok": True, "interleave": "band", "BIGTIFF": "IF_SAFER"}
    with rasterio.open(path, "w", **raster.meta | {"dtype": dtype, "nodata": np.nan}, **layout) as copy:
        copy.scales = raster.scales
        copy.offsets = raster.offsets
        copy.units = [unit or "" for unit in raster.units]
        copy.descriptions = [description or "" for description in raster.descriptions]
        for band, codes in zip(raster.indexes, codes_by_band, strict=True):
            for chunk in chunks:
                values = raster.read(band, window=chunk, masked=True, out_dtype=dtype).filled(np.nan)
                copy.write(np.where(np.isin(values, codes), np.nan, values), band, window=chunk)
