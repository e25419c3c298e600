"""Locating the leaf in a photo: the plant that is large, central and in focus."""

import numpy as np
import torch
from scipy.ndimage import uniform_filter1d
from torch import Tensor
from torch.nn import functional

from ml.leaf.cropping import FULL_BOX, THUMBNAIL_SIDE_PX
from ml.leaf.graph.images import (
    BOX,
    compute_histogram_quantile,
    compute_laplacian,
    convert_to_grey,
    detect_plant_colour,
    reduce_planes,
    resize,
)

GRID_SIZE = THUMBNAIL_SIDE_PX // 2  # the side of the masks
MAX_CROP_AREA = 0.4  # as a fraction of the photo; a larger box is not cropped
MIN_PLANT_FRACTION = 0.004
MIN_BORDER_COLOUR_DISTANCE = 30  # in RGB, for a pixel to be foreground
BOX_MARGIN = 0.08
LABELLING_ROUND_COUNT = 7  # 6 were enough for 500 random masks


class LeafLocator(torch.nn.Module):
    """Returns each thumbnail's box `(batch, 4)`, which is FULL_BOX if cropping would gain little."""

    smoothing: Tensor
    centrality: Tensor

    def __init__(self) -> None:
        super().__init__()
        smoothing = uniform_filter1d(np.eye(THUMBNAIL_SIDE_PX, dtype=np.float32), 5, axis=0)[::2]
        self.register_buffer("smoothing", torch.tensor(smoothing))
        window = torch.hann_window(GRID_SIZE, periodic=False) + 0.3
        self.register_buffer("centrality", torch.outer(window, window))

    def forward(self, thumbnails: Tensor) -> Tensor:
        mask = self._segment_leaf(thumbnails.permute(0, 3, 1, 2).float())[:, 0].float()
        left, right = _compute_extent(mask.sum(dim=1).double())  # float32 would round some boxes differently
        top, bottom = _compute_extent(mask.sum(dim=2).double())
        margin = BOX_MARGIN * torch.maximum(right - left, bottom - top).clamp(min=0.3)
        box = torch.stack([left - margin, top - margin, right + margin, bottom + margin], dim=1)
        box = (1000 * box.clamp(0, 1)).round() / 1000
        area = (box[:, 2] - box[:, 0]) * (box[:, 3] - box[:, 1])
        is_cropped = (area < MAX_CROP_AREA) & (mask.sum(dim=(1, 2)) > 0)
        return torch.where(is_cropped[:, None], box.float(), mask.new_tensor(FULL_BOX))

    def _segment_leaf(self, fine_planes: Tensor) -> Tensor:
        """Return a mask `(batch, 1, GRID_SIZE, GRID_SIZE)` of the main leaf, which may be empty.

        It includes brown or purple tissue, which is not plant-coloured but differs from the image's border.
        """
        planes = reduce_planes(fine_planes, 2)
        is_plant = _open_mask(detect_plant_colour(planes))
        is_foreground = is_plant | _open_mask(_differs_from_border(planes))
        labels = label_components(is_foreground)

        focus = self.smoothing @ compute_laplacian(convert_to_grey(fine_planes)).abs() @ self.smoothing.T
        pixel_scores = (is_plant.float() * focus.sqrt() * self.centrality).flatten(1)
        scores = torch.zeros_like(pixel_scores).scatter_add(1, labels, pixel_scores).gather(1, labels)
        is_selected = scores >= scores.amax(dim=1, keepdim=True) / 2  # a midrib or a finger may split a leaf in two
        mask = is_selected.reshape(-1, 1, GRID_SIZE, GRID_SIZE) & is_foreground

        is_in_focus = focus > _compute_upper_quantile(focus.flatten(1), 0.99).reshape(-1, 1, 1, 1) / 4
        has_background = _compute_fraction(mask) <= 0.9  # otherwise the leaf is in front of blurred foliage
        return mask & (has_background | is_in_focus) & (_compute_fraction(is_plant) >= MIN_PLANT_FRACTION)


def create_thumbnails(images: Tensor) -> Tensor:
    """Return the locator's input for whole photos at the backbone's input size."""
    return resize(images, torch.full((2,), float(THUMBNAIL_SIDE_PX)), kernel=BOX).byte()


def label_components(mask: Tensor) -> Tensor:
    """Return `(batch, GRID_SIZE ** 2)`: the largest flat index in each pixel's 4-connected component of `mask`.

    This is parallel union-find: each round links every tree to a neighbouring tree with a larger root, and then
    shortens the paths by pointer jumping.
    """
    weights = mask.float()
    spare_index = GRID_SIZE**2  # receives the writes of the pixels that have no link to make
    parents = torch.arange(spare_index + 1, device=mask.device).repeat(mask.shape[0], 1)
    for _ in range(LABELLING_ROUND_COUNT):
        roots = parents[:, :spare_index]
        labels = roots.reshape(-1, 1, GRID_SIZE, GRID_SIZE).float() * weights
        vertical = functional.max_pool2d(labels, (3, 1), stride=1, padding=(1, 0))
        horizontal = functional.max_pool2d(labels, (1, 3), stride=1, padding=(0, 1))
        neighbours = (torch.maximum(vertical, horizontal) * weights).flatten(1).long()
        parents = parents.maximum(parents.scatter(1, torch.where(neighbours > roots, roots, spare_index), neighbours))
        for _ in range(3):
            parents = parents.gather(1, parents)
    return parents[:, :spare_index]


def _differs_from_border(planes: Tensor) -> Tensor:
    borders = [planes[:, :, 0, ::7], planes[:, :, -1, ::7], planes[:, :, ::7, 0], planes[:, :, ::7, -1]]
    border_colours = torch.cat(borders, dim=2).transpose(1, 2)
    colours = planes.flatten(2)
    partial_distances = (border_colours * border_colours).sum(dim=2, keepdim=True) - 2 * border_colours @ colours
    squared_distances = partial_distances.amin(dim=1) + (colours * colours).sum(dim=1)
    return squared_distances.reshape(-1, 1, GRID_SIZE, GRID_SIZE) > MIN_BORDER_COLOUR_DISTANCE**2


def _open_mask(mask: Tensor) -> Tensor:
    """Return the morphological opening of `mask` by a 3 x 3 cross."""
    cross = torch.tensor([[[[0.0, 1, 0], [1, 1, 1], [0, 1, 0]]]], device=mask.device)
    eroded = functional.conv2d(mask.float(), cross, padding=1) > 4.5
    return functional.conv2d(eroded.float(), cross, padding=1) > 0.5


def _compute_fraction(mask: Tensor) -> Tensor:
    return mask.float().mean(dim=(2, 3), keepdim=True)


def _compute_upper_quantile(values: Tensor, quantile: float) -> Tensor:
    """Return the linearly interpolated quantile `(batch,)` of `values` `(batch, GRID_SIZE ** 2)`."""
    rank, fraction = divmod((1 - quantile) * (GRID_SIZE**2 - 1), 1)
    largest = values.topk(int(rank) + 2, dim=1).values
    return (1 - fraction) * largest[:, -2] + fraction * largest[:, -1]


def _compute_extent(counts: Tensor) -> tuple[Tensor, Tensor]:
    """Return the interval that holds 99% of `counts` `(batch, GRID_SIZE)`, as fractions of GRID_SIZE."""
    start, stop = ((compute_histogram_quantile(counts, quantile) + 0.5) / GRID_SIZE for quantile in (0.005, 0.995))
    return start, stop
