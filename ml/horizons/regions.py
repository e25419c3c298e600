"""Conversion between annotated regions and layouts, and the consensus of several layouts."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np
import shapely
from PIL import Image, ImageDraw
from scipy import ndimage

from ml.horizons.decoding import find_boundary
from ml.horizons.layout import (
    BACKGROUND,
    BACKGROUND_NAME,
    GRID_SIZE,
    IGNORED,
    IGNORED_NAME,
    MAX_HORIZONS,
    UNNAMED,
    HorizonLayout,
    is_soil_pixel,
)

MAX_COARSE_BOUNDARY_POINTS = 5
SUPERSAMPLING = 4

_MASK_VALUES_BY_NAME = {BACKGROUND_NAME: BACKGROUND, IGNORED_NAME: IGNORED}

Points = list[list[float]]  # x and y, as fractions of the image's width and height


@dataclass(frozen=True)
class Region:
    name: str  # a class, BACKGROUND_NAME, IGNORED_NAME or UNNAMED
    mask: np.ndarray  # (GRID_SIZE, GRID_SIZE)
    is_unedited: bool = False  # part of the pre-annotation, which the expert did not change
    is_stroke: bool = False  # a brush stroke, which extends a horizon of its class that it touches


def rasterise_polygon(points: np.ndarray | Points) -> np.ndarray:
    """Return the polygon's mask on the grid."""
    canvas = Image.new("L", (SUPERSAMPLING * GRID_SIZE, SUPERSAMPLING * GRID_SIZE))
    ImageDraw.Draw(canvas).polygon((np.clip(points, -1, 2) * SUPERSAMPLING * GRID_SIZE).ravel().tolist(), 255)
    return np.asarray(canvas.reduce(SUPERSAMPLING)) > 127


def resize_mask(mask: np.ndarray) -> np.ndarray:
    """Resample a boolean mask to the grid."""
    return np.asarray(Image.fromarray(np.uint8(255) * mask).resize((GRID_SIZE, GRID_SIZE), Image.Resampling.BOX)) > 127


def build_layout(regions: Sequence[Region], max_gap_rows: int = GRID_SIZE // 50) -> HorizonLayout | None:
    """Convert arbitrary regions to contiguous, ordered horizons. Return None if they contain no horizon.

    Later regions cover earlier ones, and edited regions cover unedited ones. Moving one polygon's edge therefore moves
    the boundary: the polygon covers its neighbour, or leaves a gap that the neighbour fills, up to `max_gap_rows`.
    """
    regions = [region for region in regions if region.mask.any()]
    regions.sort(key=lambda region: (not region.is_unedited, region.is_stroke))
    soil_regions = [region for region in regions if region.name not in _MASK_VALUES_BY_NAME]
    if not soil_regions:
        return None
    region_numbers = np.zeros((GRID_SIZE, GRID_SIZE), int)  # the index of each horizon's first region, plus 1
    for first_index, region in zip(_group_regions(soil_regions), soil_regions, strict=True):
        region_numbers[region.mask] = first_index + 1
    is_unedited = np.array([False, *(region.is_unedited for region in soil_regions)])
    region_numbers = _fill_gaps(region_numbers, is_unedited, max_gap_rows)

    visible_numbers = np.unique(region_numbers[region_numbers > 0])
    names = [soil_regions[number - 1].name for number in visible_numbers]
    labels = [None if name == UNNAMED else name for name in names]
    layout = _order_masks(region_numbers == visible_numbers[:, None, None], labels)
    if layout is None:
        return None
    unoccluded_mask = layout.mask.copy()
    for region in regions:
        if region.name in _MASK_VALUES_BY_NAME:
            layout.mask[region.mask] = _MASK_VALUES_BY_NAME[region.name]
        elif region.is_stroke:  # a stroke restores soil that was wrongly marked as occluded
            layout.mask[region.mask] = unoccluded_mask[region.mask]
    return layout if is_soil_pixel(layout.mask).any() else None


def compute_consensus(layouts: Sequence[HorizonLayout]) -> tuple[HorizonLayout | None, float]:
    """Return the majority's horizons, with a boundary halfway where the vote is tied, and the layouts' agreement."""
    classes, class_maps = _build_class_maps(layouts)
    votes = np.array([(class_maps == number).sum(axis=0) for number in range(1, len(classes) + 2)], float)
    votes[-1] *= 0.01  # a horizon without a class is not a vote against any class
    is_leading = votes == votes.max(axis=0)
    is_sole_leader = is_leading & (is_leading.sum(axis=0) == 1)
    # A tie goes to the class whose undisputed area is nearer.
    distances = [
        ndimage.distance_transform_edt(~mask) if mask.any() else np.full(mask.shape, 2 * GRID_SIZE)
        for mask in is_sole_leader
    ]
    winners = np.where(is_leading, distances, np.inf).argmin(axis=0)
    is_soil = 2 * is_soil_pixel(class_maps).sum(axis=0) >= len(layouts)
    masks = (winners == np.arange(len(votes))[:, None, None]) & is_soil
    return _order_masks(masks, [*classes, None]), compute_agreement(layouts)


def compute_agreement(layouts: Sequence[HorizonLayout]) -> float:
    """Return the fraction of pixels with the same class, among those that are soil in either layout, over all pairs."""
    _, class_maps = _build_class_maps(layouts)
    agreements = [
        (first == second)[is_soil_pixel(first) | is_soil_pixel(second)].mean()
        for first, second in combinations(class_maps, 2)
    ]
    return float(np.mean(agreements))


def extract_polygons(layout: HorizonLayout, *, coarse: bool) -> Iterator[tuple[str, Points]]:
    """Yield a named polygon for each horizon, then for each occlusion. `coarse` ones have few points, for editing."""
    polylines = [_simplify_boundary(boundary, coarse=coarse) for boundary in layout.boundaries]
    for label, (upper, lower) in zip(layout.labels, pairwise(polylines), strict=True):
        yield label or UNNAMED, [*upper, *lower[::-1]]
    min_area = GRID_SIZE if coarse else 4
    tolerance = 4 if coarse else 0.5
    for name, mask_value in _MASK_VALUES_BY_NAME.items():
        for polygon in _vectorise_mask(layout.find_occlusions(mask_value)):
            if polygon.area >= min_area:
                outline = shapely.get_coordinates(polygon.simplify(tolerance).exterior)[:-1]
                yield name, (outline / GRID_SIZE).round(5).tolist()


def _build_class_maps(layouts: Sequence[HorizonLayout]) -> tuple[list[str], np.ndarray]:
    classes = sorted({name for layout in layouts for name in layout.labels if name})
    return classes, np.array([layout.to_class_map(classes) for layout in layouts])


def _vectorise_mask(mask: np.ndarray) -> Sequence[shapely.Polygon]:
    """Return the connected components of `mask`, as the union of its horizontal runs."""
    rows, columns = np.nonzero(np.diff(mask, axis=1, prepend=False, append=False))
    return shapely.get_parts(shapely.union_all(shapely.box(columns[::2], rows[::2], columns[1::2], rows[::2] + 1)))


def _simplify_boundary(boundary: np.ndarray, *, coarse: bool) -> Points:
    """Return a polyline that approximates `boundary` and has the same mean row."""
    columns = np.linspace(0, GRID_SIZE, GRID_SIZE)
    curve = shapely.LineString(np.column_stack([columns, boundary]))
    tolerance = 2.0 if coarse else 0.25
    points = shapely.get_coordinates(curve.simplify(tolerance))
    while coarse and len(points) > MAX_COARSE_BOUNDARY_POINTS:
        tolerance *= 1.3
        points = shapely.get_coordinates(curve.simplify(tolerance))
    points[:, 1] += boundary.mean() - np.interp(columns, *points.T).mean()
    return (points.clip(0, GRID_SIZE) / GRID_SIZE).round(5).tolist()


def _group_regions(regions: Sequence[Region]) -> list[int]:
    """Return for each region the index of the first region of the same horizon."""
    first_indices: list[int] = []
    for index, region in enumerate(regions):
        matches = (first_indices[earlier] for earlier in range(index) if _is_same_horizon(regions[earlier], region))
        first_indices.append(next(matches, index))
    return first_indices


def _is_same_horizon(earlier: Region, later: Region) -> bool:
    """Test for a stroke that touches the rows of `earlier`, or for two regions side by side, as across a tape."""
    if earlier.name != later.name:
        return False
    earlier_rows = earlier.mask.any(axis=1)
    later_rows = later.mask.any(axis=1)
    if later.is_stroke:
        return bool((ndimage.binary_dilation(later_rows, iterations=2) & earlier_rows).any())
    has_common_columns = (later.mask.any(axis=0) & earlier.mask.any(axis=0)).any()
    common_row_count = (later_rows & earlier_rows).sum()
    return bool(not has_common_columns and common_row_count > min(later_rows.sum(), earlier_rows.sum()) / 2)


def _fill_gaps(region_numbers: np.ndarray, is_unedited: np.ndarray, max_gap_rows: int) -> np.ndarray:
    """Assign a gap between two horizons to the upper one, unless only that one was edited."""
    rows = np.arange(GRID_SIZE)[:, None]
    is_covered = region_numbers > 0
    row_above = np.maximum.accumulate(np.where(is_covered, rows, 0), axis=0)
    row_below = np.minimum.accumulate(np.where(is_covered, rows, GRID_SIZE - 1)[::-1], axis=0)[::-1]
    above = np.take_along_axis(region_numbers, row_above, axis=0)
    below = np.take_along_axis(region_numbers, row_below, axis=0)
    is_gap = (above != below) & (above > 0) & (below > 0) & (row_below - row_above <= max_gap_rows + 1)
    fill_numbers = np.where(is_unedited[below] & ~is_unedited[above], below, above)
    return np.where(is_gap, fill_numbers, region_numbers)


def _order_masks(masks: np.ndarray, labels: Sequence[str | None]) -> HorizonLayout | None:
    """Build a layout from disjoint `masks` `(labels, GRID_SIZE, GRID_SIZE)`.

    Return None if they are empty or form more than MAX_HORIZONS horizons.
    """
    is_soil = masks.max(axis=0)
    soil_columns = np.flatnonzero(is_soil.any(axis=0))
    if not len(soil_columns):
        return None
    sequence, start_rows = _find_dominant_sequence(masks, soil_columns)
    if len(sequence) > MAX_HORIZONS:
        return None
    columns = np.arange(GRID_SIZE)
    surface = np.interp(columns, soil_columns, is_soil.argmax(axis=0)[soil_columns])
    floor = GRID_SIZE - np.interp(columns, soil_columns, is_soil[::-1].argmax(axis=0)[soil_columns])
    initial_boundaries = [surface, *start_rows[1:], floor]
    rows = np.arange(GRID_SIZE)[:, None]
    boundaries = [surface]
    for index, (upper, lower) in enumerate(pairwise(sequence)):
        top, initial_boundary, bottom = initial_boundaries[index : index + 3]
        upper_margin = (masks[upper].astype(float) - masks[lower]) * ((rows >= top) & (rows < bottom))
        boundaries.append(find_boundary(upper_margin, step_cost=0.05, prior_row=initial_boundary))
    boundaries.append(floor)
    return HorizonLayout.from_boundaries([labels[index] for index in sequence], np.array(boundaries), ~is_soil)


def _find_dominant_sequence(masks: np.ndarray, columns: np.ndarray) -> tuple[tuple[int, ...], list[np.ndarray]]:
    """Return the sequence of mask indices that most `columns` have, and each element's start row in every column.

    A vote by rows would lose a sloping horizon.
    """
    start_rows_by_sequence: dict[tuple[int, ...], dict[int, np.ndarray]] = defaultdict(dict)
    for column in columns:
        rows, mask_indices = np.nonzero(masks[..., column].T)
        changes = np.flatnonzero(np.diff(mask_indices, prepend=-1))
        start_rows_by_sequence[tuple(mask_indices[changes].tolist())][column] = rows[changes]

    def score_sequence(sequence: tuple[int, ...]) -> int:
        # An occlusion can only hide horizons, so a sequence with more of them has a higher weight.
        return len(start_rows_by_sequence[sequence]) * len(set(sequence)) ** 2

    sequence = max(start_rows_by_sequence, key=score_sequence)
    start_rows_by_column = start_rows_by_sequence[sequence]
    start_rows = np.array(list(start_rows_by_column.values())).T
    return sequence, [np.interp(np.arange(GRID_SIZE), list(start_rows_by_column), rows) for rows in start_rows]
