"""A synthetic valley. Its soils depend on elevation and geology, except on an outcrop that only its own layer shows."""

import json

import numpy as np
import rasterio
from rasterio.transform import from_origin
from rasterio.warp import transform, transform_geom

CRS = "EPSG:32651"
WEST = 300_000
NORTH = 1_710_000
CELL_M = 30
GRID_SIZE = 96
OUTCROP = (10, 10, 40, 30)  # left, top, right and bottom, in cells


def write_raster(path, values, crs=CRS, corner=(WEST, NORTH), cell_size=CELL_M, descriptions=None, **options):
    """Write `values`, of shape (height, width) or (bands, height, width), as a GeoTIFF. Return `path`."""
    bands = values.reshape(-1, *values.shape[-2:])
    band_count, height, width = bands.shape
    profile = {"count": band_count, "height": height, "width": width, "dtype": bands.dtype, "crs": crs}
    geotransform = from_origin(*corner, cell_size, cell_size)
    with rasterio.open(path, "w", "GTiff", transform=geotransform, **profile, **options) as raster:
        raster.write(bands)
        if descriptions:
            raster.descriptions = descriptions
    return path


def read_raster(path, band=1):
    with rasterio.open(path) as raster:
        return raster.read(band)


def write_boxes(path, *boxes):
    """Write GeoJSON in WGS 84. Each box is ((left, top, right, bottom) in cells, properties). Return `path`."""
    features = []
    for (left, top, right, bottom), properties in boxes:
        corners = [(left, top), (right, top), (right, bottom), (left, bottom), (left, top)]
        ring = [(WEST + CELL_M * column, NORTH - CELL_M * row) for column, row in corners]
        geometry = transform_geom(CRS, "EPSG:4326", {"type": "Polygon", "coordinates": [ring]})
        features.append({"type": "Feature", "properties": properties, "geometry": geometry})
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def get_cell_centre(row, column):
    """Return x and y in CRS."""
    return WEST + CELL_M * (column + 0.5), NORTH - CELL_M * (row + 0.5)


def get_cell_position(row, column):
    x, y = get_cell_centre(row, column)
    (longitude,), (latitude,) = transform(CRS, "EPSG:4326", [x], [y])
    return {"longitude": longitude, "latitude": latitude}


def make_elevation(size=GRID_SIZE):
    rows, columns = np.mgrid[:size, :size]
    valley = 100 + 1.5 * np.abs(columns - size / 2) + 0.2 * rows
    hills = 3 * np.sin(rows / 7) * np.cos(columns / 9)
    return (valley + hills).astype("f4")


def write_area(directory, point_count=500):
    """Write dem.tif, geology.tif with geology.csv, outcrops.geojson and points.csv. Return `directory`."""
    elevation = make_elevation()
    write_raster(directory / "dem.tif", elevation)
    geology = np.repeat([1, 2], 16 * 32).reshape(32, 32).astype("u1")
    write_raster(directory / "geology.tif", geology, cell_size=3 * CELL_M)
    (directory / "geology.csv").write_text("code,name\n1,loess\n2,river sand\n")
    write_boxes(directory / "outcrops.geojson", (OUTCROP, {"rock": "chalk"}))

    rng = np.random.default_rng(0)
    rows, columns = rng.integers(GRID_SIZE, size=(2, point_count))
    soils = np.where(rows < GRID_SIZE / 2, "Luvisol", "Arenosol")
    soils[elevation[rows, columns] < 130] = "Gleysol"
    left, top, right, bottom = OUTCROP
    soils[(columns >= left) & (columns < right) & (rows >= top) & (rows < bottom)] = "Leptosol"
    clay_percentages = 80 - elevation[rows, columns] / 3 + rng.normal(0, 2, point_count)
    lines = ["x,y,soil,clay\n"]
    for x, y, soil, clay in zip(*get_cell_centre(rows, columns), soils, clay_percentages, strict=True):
        lines.append(f"{x},{y},{soil},{clay:.1f}\n")
    (directory / "points.csv").write_text("".join(lines))
    return directory
