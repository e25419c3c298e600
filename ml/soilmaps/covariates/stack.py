"""A stack of covariate rasters on one grid, stored in a temporary directory and read window by window."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from rasterio.io import DatasetWriter
from rasterio.windows import Window

from ml.io import rasters
from ml.io.errors import InputError
from ml.io.grid import WINDOW_SIZE, Grid
from ml.soilmaps.covariates.definitions import Covariate

MAX_COVARIATES = 100


class CovariateStack:
    def __init__(self, grid: Grid, directory: Path, exit_stack: ExitStack) -> None:
        self.grid = grid
        self.directory = directory
        self.covariates: dict[str, Covariate] = {}
        self.notes: list[str] = []  # warnings for the report
        self._exit_stack = exit_stack
        self._rasters: dict[str, DatasetWriter] = {}

    def add_covariates(
        self, covariates: Sequence[Covariate], compute_values: Callable[[Window], Sequence[np.ndarray]]
    ) -> None:
        """Add `covariates`. For a window, `compute_values` returns one array (height, width) for each of them."""
        for covariate in covariates:
            if covariate.name in self.covariates:
                raise InputError(f'Two covariates are named "{covariate.name}". Rename one of them.')
            if len(self.covariates) == MAX_COVARIATES:
                raise InputError(f'"{covariate.name}" is over the limit of {MAX_COVARIATES} covariates.')
            path = self.directory / f"{len(self.covariates)}.tif"
            self._rasters[covariate.name] = self._exit_stack.enter_context(rasters.create_raster(path, self.grid))
            self.covariates[covariate.name] = covariate
        for window in self.grid.iter_windows():
            for covariate, values in zip(covariates, compute_values(window), strict=True):
                self._rasters[covariate.name].write(values.astype(np.float32), 1, window=window)

    def add_covariate(self, covariate: Covariate, compute_values: Callable[[Window], np.ndarray]) -> None:
        self.add_covariates([covariate], lambda window: [compute_values(window)])

    def read_covariate(self, name: str, window: Window) -> np.ndarray:
        """Return the values in `window`, with shape (height, width)."""
        return self._rasters[name].read(1, window=window)

    def read_features(self, names: Sequence[str], window: Window) -> np.ndarray:
        """Return the cells of `window` in row-major order, with shape (cells, covariates)."""
        return np.stack([self.read_covariate(name, window).ravel() for name in names], axis=1)

    def sample_features(self, names: Sequence[str], rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the values at the given cells, with shape (points, covariates). They are NaN for a row of -1."""
        features = np.full((len(rows), len(names)), np.nan, np.float32)
        window_keys = np.where(rows < 0, -1, rows // WINDOW_SIZE * self.grid.width + columns // WINDOW_SIZE)
        order = np.argsort(window_keys)
        for window in self.grid.iter_windows():
            key = window.row_off // WINDOW_SIZE * self.grid.width + window.col_off // WINDOW_SIZE
            start, stop = np.searchsorted(window_keys, [key, key + 1], sorter=order)
            points = order[start:stop]
            if len(points):
                cell_indices = (rows[points] - window.row_off) * window.width + columns[points] - window.col_off
                features[points] = self.read_features(names, window)[cell_indices]
        return features


@contextmanager
def create_stack(reference: Path) -> Iterator[CovariateStack]:
    """Yield an empty stack on the grid of the raster `reference`."""
    with rasters.open_raster(reference) as raster:
        grid = Grid.from_raster(raster)
    with TemporaryDirectory() as directory, rasters.configure_gdal(), ExitStack() as exit_stack:
        yield CovariateStack(grid, Path(directory), exit_stack)
