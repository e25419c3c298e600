"""Reads districts or fields from a GIS file."""

import tempfile
from pathlib import Path

import numpy as np
import shapely
from django.contrib.gis.geos import GEOSGeometry
from django.core.exceptions import ValidationError

from ml.io.errors import InputError
from ml.io.grid import WGS84
from ml.io.vectors import read_polygons

MAX_ZONE_FILE_BYTES = 50 * 2**20
MAX_ZONE_COUNT = 20_000
MAX_NAME_LENGTH = 200


def read_zones(content: bytes, name_column: str = "") -> list[tuple[str, GEOSGeometry]]:
    """Return each polygon's name and WGS 84 shape, from GeoJSON, a GeoPackage or a zipped shapefile.

    `name_column` defaults to a column called "name", and then to the first text column. An unnamed polygon is numbered.
    """
    try:
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "zones")
            path.write_bytes(content)
            polygons = read_polygons(path, max_bytes=MAX_ZONE_FILE_BYTES, max_shapes=MAX_ZONE_COUNT)
        if not name_column:
            candidates = [column for column in polygons.columns if column.lower() == "name"]
            name_column = next(iter(candidates or polygons.get_text_column_names()), "")
        names = polygons.get_column(name_column) if name_column else [None] * len(polygons.shapes)
    except InputError as error:
        raise ValidationError(str(error)) from error

    zones = []
    for number, (name, shape) in enumerate(zip(names, polygons.reproject_shapes(WGS84), strict=True), 1):
        if not (np.abs(shapely.get_coordinates(shape)) <= (180.001, 90)).all():
            raise ValidationError(f'"{name}" lies off the globe. Is the coordinate system right?')
        zone_name = str(number if name in (None, "") else name).replace("\0", "")[:MAX_NAME_LENGTH]
        zones.append((zone_name, GEOSGeometry(memoryview(shape.wkb), srid=4326).make_valid()))
    return zones
