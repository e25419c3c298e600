"""The training loop of the segmentation networks."""

import time
from collections.abc import Iterator
from copy import deepcopy
from functools import partial
from itertools import count

import numpy as np
import torch
from torch.nn import functional

from ml.contract import TrainingConfig
from ml.evaluation.folds import assign_folds, get_validation_masks, shuffle_groups
from ml.horizons.augmentation import augment_batch
from ml.horizons.layout import GRID_SIZE, IGNORED
from ml.horizons.metrics import compute_mean_iou, count_pixel_confusion
from ml.horizons.networks import HeadEnsemble
from ml.horizons.recipes import PAPER_AUGMENTATIONS_PER_PHOTO, RECIPES
from ml.horizons.scene import CELL_COUNT
from ml.networks.devices import MicroBatcher, select_device, use_mixed_precision

FOLD_COUNT = 3
HOLDOUT_FRACTION = 0.3  # as in the paper
WARMUP_STEP_COUNT = 10


def train_network(
    pixels: np.ndarray, targets: np.ndarray, groups: np.ndarray, class_count: int, config: TrainingConfig
) -> tuple[HeadEnsemble, dict[int, np.ndarray]]:
    """Train the network of `config.recipe`.

    Args:
        pixels: `(examples, GRID_SIZE, GRID_SIZE, 3)`.
        targets: `(examples, GRID_SIZE, GRID_SIZE)`, from `HorizonLayout.to_class_map`.

    Returns:
        The network, and by validation example's index the logits `(1 + classes, CELL_COUNT, CELL_COUNT)` of the head
        that was not trained on its group.
    """
    trainer = _Trainer(pixels, targets, groups, class_count, config)
    trainer.run_steps()
    return trainer.network, {index: logits[0].numpy() for index, logits in trainer.predict_out_of_fold().items()}


class _Trainer:
    def __init__(
        self, pixels: np.ndarray, targets: np.ndarray, groups: np.ndarray, class_count: int, config: TrainingConfig
    ) -> None:
        torch.manual_seed(0)
        self.config = config
        self.recipe = RECIPES[config.recipe]
        self.device = select_device()
        self.pixels = torch.from_numpy(pixels)
        self.targets = torch.from_numpy(targets)
        masks = _make_validation_masks(groups, use_holdout=self.recipe.fine_tunes_encoder)
        self.is_validation = torch.tensor(np.array(masks))  # (heads, examples)
        network = self.recipe.create_network(class_count, len(masks), config.weights_directory)
        self.network = network.to(self.device).to(memory_format=torch.channels_last)
        self.network.encoder.requires_grad_(self.recipe.fine_tunes_encoder)
        self.best_score = -np.inf
        self.best_weights: dict[str, torch.Tensor] | None = None

    def run_steps(self) -> None:
        recipe = self.recipe
        learning_rates = [recipe.learning_rate, recipe.learning_rate / recipe.encoder_learning_rate_divisor]
        parameter_groups = [
            {"params": module.parameters(), "lr": learning_rate}
            for module, learning_rate in zip((self.network.heads, self.network.encoder), learning_rates, strict=True)
        ]
        optimiser = torch.optim.AdamW(parameter_groups, weight_decay=recipe.weight_decay)
        plateau_scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(optimiser, factor=0.5, patience=5)
        micro_batcher = MicroBatcher()

        train_indices = (~self.is_validation).any(dim=0).nonzero().ravel()
        steps_per_epoch = max(1, PAPER_AUGMENTATIONS_PER_PHOTO * len(train_indices) // recipe.batch_size)
        step_count = recipe.count_training_samples(len(train_indices)) // recipe.batch_size
        if recipe.follows_paper:
            batches = _sample_shuffled_batches(train_indices, recipe.batch_size)
        else:
            batches = _sample_balanced_batches(train_indices, self.targets, recipe.batch_size)

        for step, batch, progress in zip(count(1), batches, _track_progress(step_count, self.config), strict=False):
            self.network.train()
            self.network.encoder.train(recipe.follows_paper)  # small batches would degrade the pretrained statistics
            if not recipe.follows_paper:
                for parameter_group, learning_rate in zip(optimiser.param_groups, learning_rates, strict=True):
                    parameter_group["lr"] = learning_rate * min(1, step / WARMUP_STEP_COUNT) * (1 - progress)
            pixels, targets = augment_batch(
                self.pixels[batch].to(self.device), self.targets[batch].to(self.device), strong=not recipe.follows_paper
            )
            optimiser.zero_grad()
            accumulate_gradients = partial(self._accumulate_gradients, pixels, targets, ~self.is_validation[:, batch])
            micro_batcher.map(accumulate_gradients, len(batch), optimiser.zero_grad)
            optimiser.step()
            if recipe.follows_paper and step % steps_per_epoch == 0:
                logits_by_index = self.predict_out_of_fold()
                plateau_scheduler.step(self._compute_validation_loss(logits_by_index))
                self._keep_weights_if_best(logits_by_index)

        if self.best_weights:
            self._keep_weights_if_best(self.predict_out_of_fold())  # `config.seconds` may have ended an epoch early
            self.network.load_state_dict(self.best_weights)

    @torch.no_grad()
    def predict_out_of_fold(self) -> dict[int, torch.Tensor]:
        """Return by example index the logits `(1, 1 + classes, CELL_COUNT, CELL_COUNT)`, on the CPU."""
        self.network.eval()
        logits_by_index = {}
        for head_index, index in self.is_validation.nonzero().tolist():
            feature_maps = self.network.encode_pixels(self.pixels[[index]].to(self.device))
            logits = self.network.heads[head_index](feature_maps)
            logits_by_index[index] = functional.adaptive_avg_pool2d(logits, CELL_COUNT).cpu()
        return logits_by_index

    def _accumulate_gradients(
        self, pixels: torch.Tensor, targets: torch.Tensor, is_train: torch.Tensor, micro_batch: slice
    ) -> None:
        """Backpropagate each head's loss on its examples in `micro_batch`. `is_train` is `(heads, batch)`."""
        with use_mixed_precision(self.device):
            feature_maps = self.network.encode_pixels(pixels[micro_batch])
        for head, batch_mask in zip(self.network.heads, is_train, strict=True):
            mask = batch_mask[micro_batch]
            if not mask.any():
                continue
            with use_mixed_precision(self.device):
                logits = head([feature_map[mask] for feature_map in feature_maps])
            loss = self._compute_loss(logits.float(), targets[micro_batch][mask])
            (loss * float(mask.sum() / batch_mask.sum())).backward()

    def _keep_weights_if_best(self, logits_by_index: dict[int, torch.Tensor]) -> None:
        score = self._compute_validation_score(logits_by_index)
        if score > self.best_score:
            self.best_score = score
            self.best_weights = deepcopy(self.network.state_dict())

    def _compute_validation_score(self, logits_by_index: dict[int, torch.Tensor]) -> float:
        """Return mean IoU plus pixel accuracy, by which the paper chooses its epoch."""
        logits = torch.cat(list(logits_by_index.values()))
        targets = _subsample_targets(self.targets[list(logits_by_index)], logits)
        confusion = count_pixel_confusion(logits.argmax(dim=1).numpy(), targets.numpy(), logits.shape[1] - 1)
        return compute_mean_iou(confusion) + confusion.trace() / max(confusion.sum(), 1)

    def _compute_validation_loss(self, logits_by_index: dict[int, torch.Tensor]) -> float:
        losses = [self._compute_loss(logits, self.targets[[index]]).item() for index, logits in logits_by_index.items()]
        return float(np.mean(losses))

    def _compute_loss(self, logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        return self.recipe.compute_loss(logits, _subsample_targets(targets, logits))


def _subsample_targets(targets: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
    """Return `targets` `(batch, rows, columns)` at the resolution of `logits`."""
    stride = GRID_SIZE // logits.shape[2]
    centres = slice(stride // 2, None, stride)
    return targets[:, centres, centres].long()


def _make_validation_masks(groups: np.ndarray, *, use_holdout: bool) -> list[np.ndarray]:
    """Return the validation examples of each head: one holdout set, or FOLD_COUNT folds."""
    if not use_holdout:
        return get_validation_masks(assign_folds(groups, FOLD_COUNT, order="contiguous"))
    group_ids = shuffle_groups(groups)
    holdout_count = max(2, round(HOLDOUT_FRACTION * len(group_ids)))
    return [np.isin(groups, group_ids[:holdout_count])]


def _sample_shuffled_batches(indices: torch.Tensor, batch_size: int) -> Iterator[torch.Tensor]:
    while True:
        yield from indices[torch.randperm(len(indices))].split(batch_size)


def _sample_balanced_batches(indices: torch.Tensor, targets: torch.Tensor, batch_size: int) -> Iterator[torch.Tensor]:
    """Sample each example in inverse proportion to the square root of the frequency of its rarest class."""
    has_class = torch.stack([targets[index].ravel().bincount(minlength=256)[:IGNORED] > 0 for index in indices])
    weights = (has_class / has_class.sum(dim=0).clamp(min=1)).amax(dim=1).sqrt() + 1e-6
    while True:
        yield from indices[weights.multinomial(len(indices), replacement=True)].split(batch_size)


def _track_progress(step_count: int, config: TrainingConfig) -> Iterator[float]:
    """Yield the completed fraction before each step, and report each 1%. `config.seconds` replaces `step_count`."""
    start_time = time.monotonic()
    reported_progress = -1.0
    for step in count():
        progress = (time.monotonic() - start_time) / config.seconds if config.seconds else step / step_count
        if progress >= 1:
            return
        if progress > reported_progress + 0.01:
            config.progress(progress)
            reported_progress = progress
        yield progress
