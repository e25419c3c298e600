"""Writing a map's cloud-optimised GeoTIFFs."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np
import rasterio
from rasterio.windows import Window

from ml.io.grid import Grid
from ml.io.rasters import convert_to_cog, create_raster
from ml.soilmaps.metrics import ClassChange, Legend, MappedAreas
from ml.soilmaps.outputs.colours import parse_colour


class RasterFile(NamedTuple):
    name: str
    dtype: str
    nodata: float
    band_descriptions: Sequence[str]


# In the order of the bands of `WindowPredictor.predict_bands`.
EXTRAPOLATION_FILE = RasterFile("extrapolation.tif", "uint8", 255, ["covariates outside their training range"])
CLASS_MAP_FILES = (
    RasterFile("map.tif", "uint8", 0, ["class"]),
    RasterFile("probability.tif", "float32", np.nan, ["probability"]),
    EXTRAPOLATION_FILE,
)
VALUE_MAP_FILES = (
    RasterFile("map.tif", "float32", np.nan, ["value"]),
    RasterFile("interval.tif", "float32", np.nan, ["5%", "95%"]),
    EXTRAPOLATION_FILE,
)


def write_rasters(
    output_directory: Path,
    scratch_directory: Path,
    grid: Grid,
    legend: Legend,
    predictions: Iterable[tuple[Window, np.ndarray]],
) -> MappedAreas:
    """Write `predictions`, an array (bands, cells) for each window in any order. Return the areas that they cover."""
    classes = legend.get("classes", [])
    files = CLASS_MAP_FILES if classes else VALUE_MAP_FILES
    cell_areas_km2 = grid.compute_cell_areas_km2()
    km2_by_code = np.zeros(len(classes) + 1)  # a map of values has only the code 0
    extrapolated_km2 = 0.0
    with ExitStack() as exit_stack:
        writers = []
        for file in files:
            band_count = len(file.band_descriptions)
            writer = create_raster(scratch_directory / file.name, grid, file.dtype, file.nodata, band_count)
            writers.append(exit_stack.enter_context(writer))
        destinations = [(writer, band_index) for writer in writers for band_index in writer.indexes]
        for window, bands in predictions:
            for (writer, band_index), band in zip(destinations, bands, strict=True):
                values = np.nan_to_num(band, nan=writer.nodata).astype(writer.dtypes[0])
                writer.write(values.reshape(window.height, window.width), band_index, window=window)
            rows, _ = window.toslices()
            areas_km2 = np.where(np.isnan(bands[0]), 0, np.repeat(cell_areas_km2[rows], window.width))
            codes = np.nan_to_num(bands[0]).astype(int) if classes else np.zeros(len(areas_km2), int)
            km2_by_code += np.bincount(codes, areas_km2, len(km2_by_code))
            extrapolated_km2 += areas_km2[bands[-1] > 0].sum()
        for writer, file in zip(writers, files, strict=True):
            writer.descriptions = file.band_descriptions
        if classes:
            writers[0].write_colormap(1, {code: parse_colour(entry["colour"]) for code, entry in enumerate(classes, 1)})
    for file in files:
        is_categorical = file.dtype == "uint8"
        convert_to_cog(scratch_directory / file.name, output_directory / file.name, is_categorical=is_categorical)
    return {
        "mapped_km2": float(km2_by_code.sum()),
        "outside_range_km2": float(extrapolated_km2),
        "class_km2": km2_by_code[1:].tolist(),
    }


def write_changes(
    output_directory: Path,
    scratch_directory: Path,
    grid: Grid,
    previous_map: Path,
    previous_classes: Sequence[str],
    classes: Sequence[str],
) -> list[ClassChange]:
    """Write changes.tif, with the class code of map.tif wherever its class differs from that of `previous_map`.

    Returns the area of each transition between classes, the largest first. No data is the class "".
    """
    previous_names = ["", *previous_classes]
    names = ["", *classes]
    is_transition = np.array(previous_names)[:, None] != np.array(names)
    transition_km2 = np.zeros(is_transition.size)
    cell_areas_km2 = grid.compute_cell_areas_km2()
    with (
        rasterio.open(previous_map) as previous_raster,
        rasterio.open(output_directory / "map.tif") as raster,
        create_raster(scratch_directory / "changes.tif", grid, "uint8", 0) as writer,
    ):
        writer.write_colormap(1, raster.colormap(1))
        for window in grid.iter_windows():
            previous_codes = previous_raster.read(1, window=window)
            codes = raster.read(1, window=window)
            is_changed = is_transition[previous_codes, codes]
            writer.write(np.where(is_changed, codes, 0), 1, window=window)
            rows, _ = window.toslices()
            transitions = previous_codes.astype(int) * len(names) + codes
            areas_km2 = np.where(is_changed, cell_areas_km2[rows, None], 0)
            transition_km2 += np.bincount(transitions.ravel(), areas_km2.ravel(), len(transition_km2))
    convert_to_cog(scratch_directory / "changes.tif", output_directory / "changes.tif", is_categorical=True)
    changes: list[ClassChange] = []
    for transition in np.argsort(-transition_km2)[: np.count_nonzero(transition_km2)]:
        previous_code, code = divmod(transition, len(names))
        changes.append(
            {"from": previous_names[previous_code], "to": names[code], "km2": float(transition_km2[transition])}
        )
    return changes
