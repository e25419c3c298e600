"""Random augmentation of profile photos together with their class maps."""

import math

import torch
from torch.nn import functional

from ml.horizons.layout import GRID_SIZE

STRIP_WIDTH_PX = 96


def augment_batch(pixels: torch.Tensor, targets: torch.Tensor, *, strong: bool) -> tuple[torch.Tensor, torch.Tensor]:
    """Apply the paper's augmentations: shifts up to 5%, rotations up to 5°, horizontal flips and brightness changes.

    Args:
        pixels: `(batch, GRID_SIZE, GRID_SIZE, 3)`, from 0 to 255.
        targets: `(batch, GRID_SIZE, GRID_SIZE)`.
        strong: Double the shifts, add zoom and colour casts, and crop to a vertical strip. A horizon varies little
            from side to side, so a strip is nearly as informative at a third of the cost.
    """
    batch_size = len(pixels)

    def sample_uniform(limit: float, *shape: int) -> torch.Tensor:
        return (2 * torch.rand(batch_size, *shape, device=pixels.device) - 1) * limit

    angles = sample_uniform(math.radians(5))
    flips = sample_uniform(1).sign()
    zooms = sample_uniform(0.25 if strong else 0, 2).exp()
    shifts = sample_uniform(0.2 if strong else 0.1, 2, 1)  # the image spans 2 units
    rotations = torch.stack([angles.cos() * flips, -angles.sin(), angles.sin() * flips, angles.cos()], dim=1)
    matrices = torch.cat([rotations.view(-1, 2, 2) * zooms[:, None], shifts], dim=2)
    grid = functional.affine_grid(matrices, [batch_size, 1, GRID_SIZE, GRID_SIZE], align_corners=False)
    if strong:
        left = int(torch.randint(GRID_SIZE - STRIP_WIDTH_PX, ()))
        grid = grid[:, :, left : left + STRIP_WIDTH_PX]

    def warp_channels(values: torch.Tensor, mode: str) -> torch.Tensor:
        return functional.grid_sample(values.float(), grid, mode, padding_mode="reflection", align_corners=False)

    gains = 1 + sample_uniform(0.2, 1, 1, 1) + sample_uniform(0.05 if strong else 0, 1, 1, 3)
    augmented_pixels = warp_channels(pixels.permute(0, 3, 1, 2), "bilinear").permute(0, 2, 3, 1) * gains
    augmented_targets = warp_channels(targets[:, None], "nearest")[:, 0].to(torch.uint8)
    return augmented_pixels.clamp(0, 255).contiguous(), augmented_targets
