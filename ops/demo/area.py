"""The demo's area, in the rice plain south of Lingayen Gulf. Its terrain, soils and districts are synthetic."""

import numpy as np
import shapely

OUTLINE = shapely.Polygon(
    [
        *((120.205, 15.895), (120.235, 15.85), (120.3, 15.835), (120.365, 15.845), (120.425, 15.875)),
        *((120.44, 15.935), (120.41, 15.99), (120.345, 16.0), (120.29, 15.985), (120.225, 15.965)),
    ]
)
DISTRICT_CENTRES = {
    "Synthetic Northwest": (120.255, 15.945),
    "Synthetic North": (120.325, 15.965),
    "Synthetic Northeast": (120.395, 15.955),
    "Synthetic Southwest": (120.265, 15.875),
    "Synthetic South": (120.33, 15.885),
    "Synthetic Southeast": (120.395, 15.89),
}
MIN_SPACING_DEGREES = 0.012
# Its photos await the experts. The districts west of it have only confirmed ones, so their shares have intervals.
UNREVIEWED_AREA = OUTLINE.intersection(shapely.box(120.365, 15, 121, 17))


def build_districts() -> dict[str, shapely.Polygon]:
    centres = shapely.MultiPoint(list(DISTRICT_CENTRES.values()))
    cells = shapely.voronoi_polygons(centres, extend_to=OUTLINE, ordered=True)
    return {name: cell.intersection(OUTLINE) for name, cell in zip(DISTRICT_CENTRES, cells.geoms, strict=True)}


def sample_positions(
    rng: np.random.Generator, count: int, polygon: shapely.Geometry = OUTLINE
) -> list[tuple[float, float]]:
    """Return `count` random pairs of longitude and latitude in `polygon`, spaced so that markers do not overlap."""
    interior = polygon.buffer(-MIN_SPACING_DEGREES / 2)
    west, south, east, north = interior.bounds
    points: list[shapely.Point] = []
    while len(points) < count:
        candidate = shapely.Point(rng.uniform((west, south), (east, north)).round(5))
        if interior.contains(candidate) and not shapely.dwithin(points, candidate, MIN_SPACING_DEGREES).any():
            points.append(candidate)
    return [(point.x, point.y) for point in points]


def compute_elevation(longitude: np.ndarray | float, latitude: np.ndarray | float) -> np.ndarray:
    """Return metres above sea level: a slope to the north, with a winding valley and low hills."""
    east = 100 * (np.asarray(longitude) - 120.3)  # about kilometres
    south = 100 * (16 - np.asarray(latitude))
    valley_distance = east - 3 * np.sin(south / 2.5)
    hills = np.sin(east / 1.7 + np.cos(south / 2)) * np.cos(south / 1.9)
    return 28 + 1.5 * south - 20 * np.exp(-((valley_distance / 3.5) ** 2)) + 7 * hills
