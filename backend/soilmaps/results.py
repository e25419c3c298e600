"""Reading finished maps and plans, for the map page and the field app."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NotRequired, TypedDict

import numpy as np
import rasterio
from django.db.models import QuerySet
from PIL import Image
from rasterio.coords import disjoint_bounds
from rasterio.io import DatasetReader
from rasterio.transform import from_bounds
from rasterio.vrt import WarpedVRT
from rasterio.warp import transform_bounds
from rasterio.windows import Window

from backend.campaigns.models import Campaign
from backend.core import storage
from backend.soilmaps.models import VERSION_KEY_FIELDS, MapSummary, SamplingPlan, SoilMap
from ml.io.grid import WGS84, Grid
from ml.io.rasters import configure_gdal
from ml.soilmaps.outputs.colours import render_rgba

TILE_SIZE_PX = 256
WEB_MERCATOR = "EPSG:3857"
WEB_MERCATOR_EXTENT_M = 20_037_508.342789244  # from the origin to each edge


class MapPrediction(TypedDict):
    """A map's prediction for one cell, as the API returns it."""

    map: int
    name: str
    top_cm: float | None
    bottom_cm: float | None
    is_extrapolated: bool
    # For a map of classes:
    soil: NotRequired[str]
    probability: NotRequired[float]
    # For a map of values:
    value: NotRequired[float]
    low: NotRequired[float]
    high: NotRequired[float]
    unit: NotRequired[str]


def get_shown_versions(campaign: Campaign) -> QuerySet[SoilMap]:
    """Return every finished, shown version of each map, the newest first."""
    versions = SoilMap.objects.filter(campaign=campaign, is_shown=True, finished_at__isnull=False)
    return versions.defer("rules").order_by(*VERSION_KEY_FIELDS, "-version")


def get_shown_maps(campaign: Campaign) -> QuerySet[SoilMap]:
    """Return the newest finished, shown version of each map."""
    newest_versions = get_shown_versions(campaign).distinct(*VERSION_KEY_FIELDS)
    return SoilMap.objects.filter(pk__in=newest_versions.values("pk")).defer("rules").order_by(*VERSION_KEY_FIELDS)


def get_shown_plans(campaign: Campaign) -> QuerySet[SamplingPlan]:
    return SamplingPlan.objects.filter(campaign=campaign, is_shown=True, finished_at__isnull=False).order_by("id")


def render_tile(soil_map: SoilMap, z: int, x: int, y: int) -> bytes:
    """Return an XYZ tile in Web Mercator as a PNG, which is transparent outside the map."""
    summary: MapSummary = soil_map.metrics
    tile_size_m = 2 * WEB_MERCATOR_EXTENT_M / 2**z
    tile_west = x * tile_size_m - WEB_MERCATOR_EXTENT_M
    tile_north = WEB_MERCATOR_EXTENT_M - y * tile_size_m
    tile_bounds = (tile_west, tile_north - tile_size_m, tile_west + tile_size_m, tile_north)
    west, south, east, north = transform_bounds(WGS84, WEB_MERCATOR, *summary["bounds"])
    crosses_antimeridian = west > east
    if disjoint_bounds(tile_bounds, (west, south, east, north)) and not crosses_antimeridian:
        values = np.full((TILE_SIZE_PX, TILE_SIZE_PX), np.nan)
    else:
        with _open_raster(soil_map, "map.tif") as raster:
            cells_per_pixel = tile_size_m / TILE_SIZE_PX / (abs(north - south) / raster.height)
            overview_level = sum(factor <= cells_per_pixel for factor in raster.overviews(1)) - 1
        transform = from_bounds(*tile_bounds, TILE_SIZE_PX, TILE_SIZE_PX)
        with (
            _open_raster(soil_map, "map.tif", OVERVIEW_LEVEL=overview_level) as raster,
            WarpedVRT(raster, crs=WEB_MERCATOR, transform=transform, width=TILE_SIZE_PX, height=TILE_SIZE_PX) as tile,
        ):
            values = tile.read(1, masked=True).astype(float).filled(np.nan)
    png = io.BytesIO()
    Image.fromarray(render_rgba(values, summary["legend"])).save(png, "PNG", compress_level=1)
    return png.getvalue()


def read_point_prediction(soil_map: SoilMap, longitude: float, latitude: float) -> MapPrediction | None:
    """Return the prediction for a position, or None if it is outside the map or has no data."""
    summary: MapSummary = soil_map.metrics
    with _open_raster(soil_map, "map.tif") as raster:
        (row,), (column,) = Grid.from_raster(raster).locate_points(np.array([longitude]), np.array([latitude]), WGS84)
    if row < 0:
        return None

    def read_cell(file_name: str) -> list[float]:
        """Return the cell's value in each band that has data."""
        with _open_raster(soil_map, file_name) as raster:
            cell = raster.read(window=Window(column, row, 1, 1), masked=True)
        return [float(f"{value:.5g}") for value in cell.compressed()]

    values = read_cell("map.tif")
    if not values:
        return None
    prediction: MapPrediction = {
        "map": soil_map.pk,
        "name": soil_map.display_name,
        "top_cm": soil_map.top_cm,
        "bottom_cm": soil_map.bottom_cm,
        "is_extrapolated": read_cell("extrapolation.tif")[0] > 0,
    }
    if classes := summary["legend"].get("classes"):
        prediction["soil"] = classes[int(values[0]) - 1]["name"]
        prediction["probability"] = read_cell("probability.tif")[0]
    else:
        prediction["value"] = values[0]
        prediction["low"], prediction["high"] = read_cell("interval.tif")
        prediction["unit"] = summary["unit"]
    return prediction


@contextmanager
def _open_raster(soil_map: SoilMap, file_name: str, **open_options: int) -> Iterator[DatasetReader]:
    path = storage.get_local_path(soil_map.get_storage_path(file_name))
    with configure_gdal(), rasterio.open(path, driver="GTiff", **open_options) as raster:
        yield raster
