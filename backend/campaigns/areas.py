"""Parsing a campaign's area."""

from django.contrib.gis.geos import MultiPolygon, Polygon


def parse_bounding_box(text: str) -> MultiPolygon:
    """Parse "west,south,east,north" in degrees, or raise ValueError. A box across the antimeridian is two polygons."""
    try:
        west, south, east, north = map(float, text.split(","))
    except ValueError:
        raise ValueError(f'expected four numbers, west,south,east,north, got "{text}"') from None
    if not (-90 <= south < north <= 90 and abs(west) <= 180 and abs(east) <= 180):
        raise ValueError(f'expected degrees in the order west,south,east,north, got "{text}"')
    longitude_ranges = [(west, east)] if west < east else [(west, 180), (-180, east)]
    polygons = [Polygon.from_bbox((start, south, end, north)) for start, end in longitude_ranges]
    return MultiPolygon(polygons, srid=4326)
