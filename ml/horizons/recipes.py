"""The network, the loss and the training budget of each recipe."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch

from ml.horizons.losses import compute_cross_entropy_dice_loss, compute_unified_focal_loss
from ml.horizons.networks import HeadEnsemble, PaperUnetPlusPlus, RowContextFpn

PAPER_EPOCH_COUNT = 150
PAPER_AUGMENTATIONS_PER_PHOTO = 10  # in each epoch


@dataclass(frozen=True)
class Recipe:
    create_network: Callable[[int, int, Path | None], HeadEnsemble]  # class count, head count, weights directory
    compute_loss: Callable[[torch.Tensor, torch.Tensor], torch.Tensor]
    learning_rate: float  # of the heads
    count_training_samples: Callable[[int], int]  # from the number of photos to that of augmented samples
    fine_tunes_encoder: bool  # implies a single head, since folds cannot share an encoder that is trained
    encoder_learning_rate_divisor: float = 10
    weight_decay: float = 0.05
    batch_size: int = 8
    # The paper's procedure: uniform sampling, weak augmentation, batch statistics, a plateau schedule, the best epoch.
    follows_paper: bool = False


RECIPES = {
    "quick": Recipe(
        RowContextFpn,
        compute_cross_entropy_dice_loss,
        learning_rate=4e-3,
        count_training_samples=lambda photo_count: min(1000 + 20 * photo_count, 12_000),
        fine_tunes_encoder=False,
    ),
    "full": Recipe(
        RowContextFpn,
        compute_cross_entropy_dice_loss,
        learning_rate=4e-3,
        count_training_samples=lambda photo_count: 3000 + 100 * photo_count,
        fine_tunes_encoder=True,
    ),
    "paper": Recipe(
        PaperUnetPlusPlus,
        compute_unified_focal_loss,
        learning_rate=1e-3,
        count_training_samples=lambda photo_count: PAPER_EPOCH_COUNT * PAPER_AUGMENTATIONS_PER_PHOTO * photo_count,
        fine_tunes_encoder=True,
        encoder_learning_rate_divisor=1,
        weight_decay=0,
        batch_size=4,
        follows_paper=True,
    ),
}
