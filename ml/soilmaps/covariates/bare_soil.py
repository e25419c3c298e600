"""A bare-soil composite: each cell's median reflectance over the Sentinel-2 scenes in which it is bare."""

import shutil
import warnings
import zipfile
import zlib
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path, PurePath, PurePosixPath

import numpy as np
from rasterio.windows import Window

from ml.io import rasters
from ml.io.errors import InputError
from ml.io.grid import Grid
from ml.soilmaps.covariates.scenes import BANDS, OFFSET_START, OFFSET_TAG, Scene

MAX_NDVI = 0.25
MAX_NBR2 = 0.075
CLEAR_LAND_CLASSES = (4, 5)  # in the scene classification layer, SCL
MAX_SCENES = 400
MAX_UNPACKED_BYTES = 4 * 2**30
WINDOW_SIZE = 256


def find_scenes(path: Path, scratch_directory: Path) -> list[Path]:
    """Return the GeoTIFFs in the directory or zip file `path`. A zip file is extracted into `scratch_directory`."""
    scenes = []
    if path.is_dir():
        scenes = sorted(filter(_is_scene, path.rglob("*")))
    elif path.is_file():
        try:
            scenes = _extract_scenes(path, scratch_directory)
        except (EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(f"{path.name} is not a zip file, or is corrupt.") from error
    if not 0 < len(scenes) <= MAX_SCENES:
        raise InputError(
            f"{path.name}: expected a directory or zip file with 1 to {MAX_SCENES} GeoTIFFs, one for each date, "
            f"got {'more' if scenes else 'none'}."
        )
    return scenes


def _is_scene(path: PurePath) -> bool:
    return path.suffix.lower() in rasters.GEOTIFF_SUFFIXES and not path.name.startswith(".")


def _extract_scenes(path: Path, directory: Path) -> list[Path]:
    scenes = []
    with zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if _is_scene(PurePosixPath(member.filename))]
        members = members[: MAX_SCENES + 1]
        unpacked_bytes = sum(member.file_size for member in members)
        if unpacked_bytes > MAX_UNPACKED_BYTES:
            raise InputError(
                f"{path.name} has {unpacked_bytes / 2**30:,.1f} GB unpacked, "
                f"which is over the limit of {MAX_UNPACKED_BYTES // 2**30} GB."
            )
        for index, member in enumerate(members):
            scene = directory / str(index) / PurePosixPath(member.filename).name[-100:]
            scene.parent.mkdir()
            with archive.open(member) as source, scene.open("wb") as destination:
                shutil.copyfileobj(source, destination)
            scenes.append(scene)
    return scenes


def write_composite(scenes: Sequence[Path], path: Path) -> float:
    """Write the reflectance in BANDS on the first scene's grid. Return the fraction of cells that are ever bare."""
    bare_cell_count = 0
    with ExitStack() as exit_stack:
        scene_rasters = [exit_stack.enter_context(rasters.open_raster(scene)) for scene in scenes]
        grid = Grid.from_raster(scene_rasters[0])
        aligned_scenes = [Scene(raster, grid) for raster in scene_rasters]
        composite = exit_stack.enter_context(rasters.create_raster(path, grid, band_count=len(BANDS)))
        composite.descriptions = BANDS
        for window in grid.iter_windows(WINDOW_SIZE):
            time_series = np.empty((len(scenes), len(BANDS), window.height, window.width), np.float32)
            for index, scene in enumerate(aligned_scenes):
                time_series[index] = _read_bare_reflectance(scene, window)
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # cells that are never bare
                medians = np.array([np.nanmedian(band, axis=0) for band in time_series.swapaxes(0, 1)])
            composite.write(medians, window=window)
            bare_cell_count += int(np.isfinite(medians[0]).sum())
    if not bare_cell_count:
        sentences = [f"No cell is bare in any of the {len(scenes)} scenes.", *describe_missing_offsets(scenes)]
        raise InputError(" ".join(sentences))
    return bare_cell_count / (grid.width * grid.height)


def describe_missing_offsets(paths: Sequence[Path]) -> list[str]:
    """Return a warning if any scene may still include ESA's offset."""
    names = []
    for path in paths:
        with rasters.open_raster(path) as raster:
            if Scene(raster, Grid.from_raster(raster)).may_lack_offset():
                names.append(path.name)
    if not names:
        return []
    return [
        f"{len(names)} of the scenes, such as {names[0]}, declare no offset, and are read without one. Since "
        f"{OFFSET_START}, ESA adds 1,000 to every value: unless that was removed, set the tag {OFFSET_TAG} to -1000."
    ]


def _read_bare_reflectance(scene: Scene, window: Window) -> np.ndarray:
    """Return the reflectance with shape (BANDS, height, width). It is NaN where the soil is not bare."""
    reflectance = np.array([scene.read_reflectance(name, window) for name in BANDS])
    blue, green, red, nir, swir1, swir2 = reflectance
    is_bare = green > blue
    is_bare &= nir - red < MAX_NDVI * (nir + red)
    is_bare &= swir1 - swir2 < MAX_NBR2 * (swir1 + swir2)
    if "B1" in scene.band_indices:
        is_bare &= blue > scene.read_reflectance("B1", window)
    if "SCL" in scene.band_indices:
        is_bare &= np.isin(scene.read_classes(window), CLEAR_LAND_CLASSES)
    return np.where(is_bare, reflectance, np.nan)
