"""Segmentation losses of logits `(batch, 1 + classes, rows, columns)` against `HorizonLayout.to_class_map` values."""

import torch
from torch.nn import functional

from ml.horizons.layout import IGNORED


def compute_cross_entropy_dice_loss(logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """Return cross-entropy plus Dice loss, which weights a thin horizon like a thick one.

    A horizon without a class counts in the cross-entropy as the union of all soil classes.
    """
    log_probabilities = logits.log_softmax(dim=1)
    soil_log_probability = log_probabilities[:, 1:].logsumexp(dim=1, keepdim=True)
    extended = torch.cat([log_probabilities, soil_log_probability], dim=1)
    cross_entropy = functional.nll_loss(extended, targets, ignore_index=IGNORED, reduction="sum") / targets.numel()

    one_hot = targets[:, None] == torch.arange(logits.shape[1], device=logits.device)[:, None, None]
    probabilities = log_probabilities.exp() * one_hot.any(dim=1, keepdim=True)
    areas = one_hot.sum(dim=(0, 2, 3))
    dice = 2 * (probabilities * one_hot).sum(dim=(0, 2, 3)) / (probabilities.sum(dim=(0, 2, 3)) + areas + 1)
    is_present = areas > 0
    return cross_entropy + 2 * ((1 - dice) * is_present).sum() / is_present.sum().clamp(min=1)


def compute_unified_focal_loss(
    logits: torch.Tensor, targets: torch.Tensor, delta: float = 0.6, gamma: float = 0.5
) -> torch.Tensor:
    """Return the asymmetric unified focal loss.

    It is the mean of a focal loss that suppresses the background, and a focal Tversky loss that enhances the horizons.
    """
    is_labelled = targets < logits.shape[1]
    one_hot = functional.one_hot(targets[is_labelled], logits.shape[1]).float()
    probabilities = logits.softmax(dim=1).movedim(1, -1)[is_labelled].clamp(1e-6, 1 - 1e-6)
    cross_entropy = -one_hot * probabilities.log()
    background_focal = (1 - delta) * (1 - probabilities[:, 0]) ** gamma * cross_entropy[:, 0]
    focal = background_focal + delta * cross_entropy[:, 1:].sum(dim=1)

    true_positives = (one_hot * probabilities).sum(dim=0)
    false_negatives = (one_hot * (1 - probabilities)).sum(dim=0)
    false_positives = ((1 - one_hot) * probabilities).sum(dim=0)
    denominators = true_positives + delta * false_negatives + (1 - delta) * false_positives + 1e-6
    class_losses = (1 - (true_positives + 1e-6) / denominators).clamp(min=1e-6)
    tversky = torch.cat([class_losses[:1], class_losses[1:] ** (1 - gamma)]).mean()
    return (focal.sum() / max(len(focal), 1) + tversky) / 2
