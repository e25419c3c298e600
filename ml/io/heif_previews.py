"""Decodes only what a caller needs of a HEIC, since HEVC has no reduced-size decode."""

import math
from collections.abc import Sequence
from itertools import batched
from typing import IO, NamedTuple

import numpy as np
from PIL import Image, ImageFilter, ImageStat

from ml.io.heif_grids import Grid, Rectangle, Tile, read_grid
from ml.io.image_strips import LARGE_IMAGE_PIXELS

BAND_COUNT = 6
CELL_SIDE_PX = 6  # of the cells in which a thumbnail is compared with a tile
MAX_CELL_ERROR = 12  # the root mean square over a tile's cells, in levels from 0 to 255
MAX_COLOUR_SHIFT = 6  # of any channel's mean over a tile
SHARPENING_RADIUS_PX = 0.6
SHARPENING_PERCENTS = (0, 50, 100, 150)
REGION_MARGIN = 0.02  # as a fraction of each side; resampling reads a little beyond a region

Region = tuple[float, float, float, float]  # left, top, right and bottom, as fractions of the upright image
WHOLE_IMAGE = (0.0, 0.0, 1.0, 1.0)


class Sample(NamedTuple):
    """A part of the photo, reduced to the scale of its thumbnail."""

    rectangle: Rectangle
    image: Image.Image


def decode_preview(file: IO[bytes], size: tuple[int, int], region: Region) -> Image.Image | None:
    """Return an upright image of at least `size` that is right within `region`, or None if it takes a whole decode."""
    grid = read_grid(file)
    if not grid:
        return None
    if region == WHOLE_IMAGE:
        return _decode_thumbnail(grid, size)
    return _decode_region(grid, region)


def match_sharpness(image: Image.Image, samples: Sequence[Sample]) -> Image.Image:
    """Sharpen `image` until it has the detail of `samples`. An iPhone's thumbnail is softer than a reduced photo."""
    expected = sum(_compute_gradient_energy(sample.image) for sample in samples)

    def compute_mismatch(candidate: Image.Image) -> float:
        return abs(expected - sum(_compute_gradient_energy(candidate.crop(sample.rectangle)) for sample in samples))

    filters = [ImageFilter.UnsharpMask(SHARPENING_RADIUS_PX, percent, 0) for percent in SHARPENING_PERCENTS]
    return min(map(image.filter, filters), key=compute_mismatch)


def _decode_thumbnail(grid: Grid, min_size: tuple[int, int]) -> Image.Image | None:
    """Return the first large thumbnail, if it matches a sample of the tiles. An editor may have left an old one."""
    large_items = [item for item in grid.thumbnails if item.size[0] >= min_size[0] and item.size[1] >= min_size[1]]
    if not large_items or large_items[0].mode != "RGB":
        return None
    thumbnail = large_items[0].to_pillow()
    scale = thumbnail.width / grid.size[0]
    if abs(thumbnail.height - scale * grid.size[1]) > 1:
        return None
    samples = []
    for tile in _choose_sampled_tiles(thumbnail, grid):
        rectangle = _scale_rectangle(tile.rectangle, thumbnail, grid)
        size = (rectangle[2] - rectangle[0], rectangle[3] - rectangle[1])
        sample = Sample(rectangle, tile.decode().resize(size, Image.Resampling.LANCZOS, reducing_gap=3))
        if not _is_same_image(thumbnail.crop(rectangle), sample.image):
            return None
        samples.append(sample)
    return match_sharpness(thumbnail, samples) if samples else None


def _choose_sampled_tiles(thumbnail: Image.Image, grid: Grid) -> list[Tile]:
    """Return the tile nearest the centre, and of each band of tiles the one that varies most in `thumbnail`."""
    crops = {tile.rectangle: thumbnail.crop(_scale_rectangle(tile.rectangle, thumbnail, grid)) for tile in grid.tiles}
    tiles = [tile for tile in grid.tiles if min(crops[tile.rectangle].size) >= 2 * CELL_SIDE_PX]
    if not tiles:
        return []
    centre = (grid.size[0] / 2, grid.size[1] / 2) * 2
    central_tile = min(tiles, key=lambda tile: math.dist(tile.rectangle, centre))
    bands = batched(tiles, math.ceil(len(tiles) / BAND_COUNT), strict=False)
    varied_tiles = [max(band, key=lambda tile: sum(ImageStat.Stat(crops[tile.rectangle]).var)) for band in bands]
    return [central_tile, *varied_tiles]


def _scale_rectangle(rectangle: Rectangle, thumbnail: Image.Image, grid: Grid) -> Rectangle:
    scales = [thumbnail.width / grid.size[0], thumbnail.height / grid.size[1]] * 2
    left, top, right, bottom = (round(side * scale) for side, scale in zip(rectangle, scales, strict=True))
    return left, top, right, bottom


def _is_same_image(first: Image.Image, second: Image.Image) -> bool:
    """Compare coarse cells, since a phone's thumbnail may be a pixel out of register."""
    size = (first.width // CELL_SIDE_PX, first.height // CELL_SIDE_PX)
    first_cells, second_cells = (np.asarray(image.resize(size, Image.Resampling.BILINEAR)) for image in (first, second))
    differences = first_cells.astype(float) - second_cells
    colour_shift = np.abs(differences.mean(axis=(0, 1))).max()
    return bool(math.sqrt(np.mean(differences**2)) <= MAX_CELL_ERROR and colour_shift <= MAX_COLOUR_SHIFT)


def _compute_gradient_energy(image: Image.Image) -> float:
    pixels = np.asarray(image.convert("L"), float)
    return sum(np.sum(np.diff(pixels, axis=axis) ** 2) for axis in (0, 1))


def _decode_region(grid: Grid, region: Region) -> Image.Image | None:
    """Return the image at full size, with black in place of the tiles outside `region`."""
    if math.prod(grid.size) > LARGE_IMAGE_PIXELS:
        return None
    image = Image.new("RGB", grid.size)
    for tile in _select_tiles(grid, region):
        image.paste(tile.decode(), tile.rectangle)
    return image


def _select_tiles(grid: Grid, region: Region) -> list[Tile]:
    width, height = grid.size
    left, top, right, bottom = region
    return [
        tile
        for tile in grid.tiles
        if tile.rectangle[0] / width < right + REGION_MARGIN
        and tile.rectangle[1] / height < bottom + REGION_MARGIN
        and tile.rectangle[2] / width > left - REGION_MARGIN
        and tile.rectangle[3] / height > top - REGION_MARGIN
    ]
