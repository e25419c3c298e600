"""Query areas in WGS 84 degrees. Each is a list of geometries, so that it can cross the antimeridian."""

import math
from collections.abc import Sequence
from itertools import pairwise

from django.contrib.gis.geos import GEOSGeometry, Point, Polygon

from backend.observations.metadata import METRES_PER_DEGREE


def build_boxes(west: float, south: float, east: float, north: float) -> list[GEOSGeometry]:
    """Return one box, or two if `west` > `east`. Unlike a multipolygon, separate boxes can each use the index."""
    if not (-90 <= south <= north <= 90 and abs(west) <= 180 and abs(east) <= 180):
        raise ValueError(f"Expected west,south,east,north in degrees, got {west:g},{south:g},{east:g},{north:g}.")
    spans = [(west, east)] if west <= east else [(west, 180), (-180, east)]
    rings = [[(start, south), (end, south), (end, north), (start, north), (start, south)] for start, end in spans]
    return [Polygon(ring, srid=4326).make_valid() for ring in rings]  # a box may degenerate to a line or a point


def build_circle_bounds(centre: Point, radius_m: float) -> list[GEOSGeometry]:
    """Return boxes that contain the circle."""
    half_height = radius_m / METRES_PER_DEGREE * 1.001
    south = max(-90, centre.y - half_height)
    north = min(90, centre.y + half_height)
    half_width = half_height / math.cos(math.radians(max(abs(south), abs(north))))
    if half_width >= 180:
        return build_boxes(-180, south, 180, north)
    return build_boxes(_wrap_longitude(centre.x - half_width), south, _wrap_longitude(centre.x + half_width), north)


def build_polygons(vertices: Sequence[tuple[float, float]]) -> list[GEOSGeometry]:
    """Return the polygon with these (longitude, latitude) vertices. Each edge spans at most 180° of longitude.

    If the polygon crosses the antimeridian, a copy shifted by 360° covers the part beyond it.
    """
    if len(vertices) < 3:
        raise ValueError(f"Expected at least 3 vertices, got {len(vertices)}.")
    for x, y in vertices:
        if abs(x) > 360 or abs(y) > 90:
            raise ValueError(f"Expected each vertex as longitude,latitude in degrees, got {x:g},{y:g}.")
    ring = [vertices[0]]
    for (previous_x, _), (x, y) in pairwise(vertices):
        ring.append((ring[-1][0] + _wrap_longitude(x - previous_x), y))
    ring.append(ring[0])
    west = min(x for x, _ in ring)
    east = max(x for x, _ in ring)
    offsets = [offset for offset in (-360, 0, 360) if west + offset <= 180 and east + offset >= -180]
    return [Polygon([(x + offset, y) for x, y in ring], srid=4326).make_valid() for offset in offsets]


def _wrap_longitude(longitude: float) -> float:
    return (longitude + 180) % 360 - 180
