"""Resampling raster layers and rasterising polygon layers onto the grid of a covariate stack."""

import numpy as np
import shapely
from rasterio import features, windows
from rasterio.windows import Window

from ml.io.cells.missing import find_missing_codes
from ml.io.errors import InputError, prefix_errors
from ml.io.grid import Grid
from ml.io.raster_nodata import open_aligned_raster
from ml.io.vectors import Polygons, read_polygons
from ml.soilmaps.class_names import normalise_class_name, read_legend
from ml.soilmaps.covariates.definitions import NO_CATEGORY, Covariate, Layer, normalise_covariate_name
from ml.soilmaps.covariates.stack import CovariateStack

MAX_CATEGORIES = 1000
VECTOR_SUFFIXES = (".gpkg", ".zip", ".geojson", ".json", ".shp")
NO_DATA_MESSAGE = "The layer has no data in the mapped area. Is its coordinate system right?"


class PolygonRasteriser:
    """Rasterises polygons onto a grid, one window at a time."""

    def __init__(self, polygons: Polygons, grid: Grid) -> None:
        self._transform = grid.transform
        self._shapes = polygons.reproject_shapes(grid.crs)
        self._shapes[~np.isfinite(shapely.area(self._shapes))] = None  # outside the domain of the projection
        self._spatial_index = shapely.STRtree(self._shapes)
        if not len(self._spatial_index.query(shapely.box(*grid.bounds))):
            raise InputError("The polygons lie outside the mapped area. Is their coordinate system right?")

    def rasterise_window(self, window: Window) -> np.ndarray:
        """Return the index of the polygon at each cell's centre, or -1, with shape (height, width)."""
        window_box = shapely.box(*windows.bounds(window, self._transform))
        candidates = np.sort(self._spatial_index.query(window_box))
        polygon_indices = np.full((window.height, window.width), -1, np.int32)
        if len(candidates):
            features.rasterize(
                zip(self._shapes[candidates], candidates, strict=True),
                out=polygon_indices,
                transform=windows.transform(window, self._transform),
            )
        return polygon_indices


def add_layer(stack: CovariateStack, layer: Layer) -> None:
    """Add the covariates of `layer` to `stack`: one for each band of a numeric raster, and otherwise one."""
    name = normalise_covariate_name(layer.name or layer.path.stem)
    with prefix_errors(layer.path):
        if layer.path.suffix.lower() in VECTOR_SUFFIXES:
            _add_polygons(stack, name, layer)
        elif layer.is_categorical:
            _add_categorical_raster(stack, name, layer)
        else:
            _add_numeric_raster(stack, name, layer)


def _add_polygons(stack: CovariateStack, name: str, layer: Layer) -> None:
    polygons = read_polygons(layer.path, layer.crs)
    rasteriser = PolygonRasteriser(polygons, stack.grid)
    # `values` has one more element than there are polygons. The index -1 selects it for uncovered cells.
    if layer.is_categorical:
        categories, values = _encode_categories(_read_category_names(polygons, layer.column))
        _check_category_count(len(categories))
        covariate = Covariate(name, categories=categories)
    else:
        if not layer.column or polygons.get_column(layer.column).dtype.kind not in "iuf":
            raise InputError(
                f'Expected a column of numbers, got "{layer.column}". Name one, or give the polygons as categories.'
            )
        values = np.append(polygons.get_column(layer.column), np.nan)
        for code in find_missing_codes(values.tolist()):
            stack.notes.append(f"In {layer.path.name}, {code:.10g} is taken as a missing-value code.")
            values[values == code] = np.nan
        covariate = Covariate(name, layer.unit)
    stack.add_covariate(covariate, lambda window: values[rasteriser.rasterise_window(window)])


def _read_category_names(polygons: Polygons, column: str) -> list[str]:
    """Return each polygon's category. By default, `column` is the only text column, or else the only column."""
    if not column:
        candidates = polygons.get_text_column_names() or list(polygons.columns)
        if len(candidates) > 1:
            raise InputError(f"Name the column that holds the categories: {', '.join(polygons.columns)}.")
        column = candidates[0] if candidates else ""
    if not column:
        return ["present"] * len(polygons.shapes)
    return [normalise_class_name(value) or NO_CATEGORY for value in polygons.get_column(column)]


def _encode_categories(names: list[str]) -> tuple[list[str], np.ndarray]:
    """Return the sorted categories, and the category index of each name followed by that of NO_CATEGORY."""
    categories, indices = np.unique([*names, NO_CATEGORY], return_inverse=True)
    return categories.tolist(), indices


def _add_categorical_raster(stack: CovariateStack, name: str, layer: Layer) -> None:
    with open_aligned_raster(layer.path, stack.grid, stack.notes, is_categorical=True) as source:
        codes = np.empty(0)
        for window in stack.grid.iter_windows():
            codes = np.union1d(codes, source.read_band(1, window))
            _check_category_count(len(codes))
        codes = codes[~np.isnan(codes)]
        if not len(codes):
            raise InputError(NO_DATA_MESSAGE)
        code_names = [normalise_class_name(code) for code in codes]
        legend = read_legend(layer.legend, notes=stack.notes) if layer.legend else {}
        if layer.legend and legend.keys().isdisjoint(code_names):
            raise InputError(
                f"The legend names none of the codes {', '.join(code_names[:10])}. They belong in its first column."
            )
        categories, indices = _encode_categories([legend.get(code.casefold(), code) for code in code_names])
        # NaN sorts after all codes, so it selects the index of NO_CATEGORY.
        stack.add_covariate(
            Covariate(name, categories=categories),
            lambda window: indices[np.searchsorted(codes, source.read_band(1, window))],
        )


def _add_numeric_raster(stack: CovariateStack, name: str, layer: Layer) -> None:
    with open_aligned_raster(layer.path, stack.grid, stack.notes) as source:
        raster = source.raster
        covariates = []
        for band, description, band_unit in zip(raster.indexes, raster.descriptions, raster.units, strict=True):
            band_name = name if raster.count == 1 else normalise_covariate_name(f"{name} {description or band}")
            unit = layer.unit or band_unit or ""
            covariates.append(Covariate(band_name, "".join(unit.split())))
        stack.add_covariates(covariates, lambda window: [source.read_band(band, window) for band in raster.indexes])
    if all(np.isnan(stack.read_covariate(covariates[0].name, window)).all() for window in stack.grid.iter_windows()):
        raise InputError(NO_DATA_MESSAGE)


def _check_category_count(category_count: int) -> None:
    if category_count > MAX_CATEGORIES:
        raise InputError(
            f"The layer has at least {category_count:,} categories, and the limit is {MAX_CATEGORIES:,}. "
            "Does it hold measurements?"
        )
