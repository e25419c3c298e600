"""Fine-tuning a timm network on leaf photos."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import torch
from PIL import Image
from timm.models import checkpoint_seq
from torch.nn import functional

from ml.contract import TrainingConfig
from ml.io.images import Size
from ml.leaf.cropping import pad_to_canvas
from ml.networks.backbones import PixelNetwork, create_backbone
from ml.networks.devices import MicroBatcher, select_device, use_mixed_precision
from ml.networks.runtime import MOBILENET

WARMUP_STEP_COUNT = 20
MIN_CANVAS_HEIGHT_PX = 96
MAX_MEASURED_PHOTO_COUNT = 2000  # for the median aspect ratio
CHECKPOINTED_STAGE_COUNT = 3  # MobileNetV3's stages up to stride 8, which have most of its activations


@dataclass(frozen=True, kw_only=True)
class Recipe:
    backbone: str
    learning_rate: float
    batch_size: int
    epoch_count: int
    hidden_units: int = 0  # 0 for dropout in place of a hidden layer
    weight_decay: float = 0
    label_smoothing: float = 0
    balances_classes: bool = False
    schedules_learning_rate: bool = False  # a linear warmup and a linear decay
    augments: bool = False


RECIPES = {
    "full": Recipe(
        backbone=MOBILENET,
        learning_rate=5e-4,
        batch_size=16,
        epoch_count=12,
        weight_decay=0.05,
        label_smoothing=0.1,
        schedules_learning_rate=True,
        augments=True,
    ),
    "paper": Recipe(
        backbone="densenet121.tv_in1k",
        learning_rate=1e-5,
        batch_size=10,
        epoch_count=14,
        hidden_units=1024,
        balances_classes=True,
    ),
}


class CheckpointedStage(torch.nn.Sequential):
    """Recomputes the activations of `stage` in the backward pass instead of storing them. The result is the same."""

    def __init__(self, stage: torch.nn.Sequential) -> None:
        super().__init__(*stage)
        for module in self.modules():
            if isinstance(module, torch.nn.BatchNorm2d) and module.momentum:
                module.momentum = 1 - math.sqrt(1 - module.momentum)  # each batch now updates its statistics twice

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return checkpoint_seq(list(self), features) if self.training else super().forward(features)


class LeafNetwork(PixelNetwork):
    """Returns logits `(batch, classes)`. In evaluation mode, a CNN also returns `(batch, rows, columns, classes)`."""

    def __init__(self, backbone_name: str, class_count: int, hidden_units: int, weights_directory: Path | None) -> None:
        backbone = create_backbone(backbone_name, weights_directory, num_classes=0)
        super().__init__(backbone.pretrained_cfg["mean"], backbone.pretrained_cfg["std"])
        self.backbone = backbone
        width = getattr(backbone, "head_hidden_size", backbone.num_features)
        layers = [torch.nn.Linear(width, hidden_units), torch.nn.ReLU()] if hidden_units else [torch.nn.Dropout(0.2)]
        self.head = torch.nn.Sequential(*layers, torch.nn.Linear(hidden_units or width, class_count))

    def compute_canvas_size(self, photo_sizes: Sequence[Size]) -> Size:
        """Return a size with the pretraining's pixel count, in the photos' median aspect ratio unless it is fixed."""
        _, height, width = self.backbone.pretrained_cfg["input_size"]
        if self.backbone.pretrained_cfg.get("fixed_input_size"):
            return width, height
        stretch = math.sqrt(median(max(size) / min(size) for size in photo_sizes))
        return round(width * stretch), max(MIN_CANVAS_HEIGHT_PX, round(height / stretch))

    def forward(self, pixels: torch.Tensor) -> list[torch.Tensor]:
        feature_map = self.backbone.forward_features(self.normalise_pixels(pixels))
        logits = self.head(self.backbone.forward_head(feature_map))
        if self.training or feature_map.ndim != 4 or feature_map.shape[1] != self.backbone.num_features:
            return [logits]
        positions = feature_map.permute(0, 2, 3, 1)
        spatial_logits = self.head(self.backbone.forward_head(positions.reshape(-1, feature_map.shape[1], 1, 1)))
        return [logits, spatial_logits.reshape(*positions.shape[:3], -1)]


def fine_tune_network(
    load_photo: Callable[[int], Image.Image], targets: np.ndarray, class_count: int, config: TrainingConfig
) -> LeafNetwork:
    """Train for `config.seconds`, or else for the recipe's epochs.

    `targets` holds each photo's class index. `load_photo` takes an index into it, so only one batch is in memory.
    """
    recipe = RECIPES[config.recipe]
    device = select_device()
    torch.manual_seed(0)
    backbone_name = config.backbone or recipe.backbone
    network = LeafNetwork(backbone_name, class_count, recipe.hidden_units, config.weights_directory)
    if backbone_name == MOBILENET and device.type == "cpu":  # the nightly training shares 4 GB with the services
        for index in range(CHECKPOINTED_STAGE_COUNT):
            network.backbone.blocks[index] = CheckpointedStage(network.backbone.blocks[index])
    sampled_indices = range(0, len(targets), math.ceil(len(targets) / MAX_MEASURED_PHOTO_COUNT))
    canvas_size = network.compute_canvas_size([load_photo(index).size for index in sampled_indices])
    network.size_px = canvas_size
    network.to(device).to(memory_format=torch.channels_last).train()
    optimiser = torch.optim.AdamW(network.parameters(), recipe.learning_rate, weight_decay=recipe.weight_decay)
    counts = np.bincount(targets, minlength=class_count).clip(min=1)
    class_weights = torch.tensor(counts.mean() / counts if recipe.balances_classes else np.ones(class_count))
    class_weights = class_weights.float().to(device)

    def accumulate_gradients(pixels: torch.Tensor, batch_targets: torch.Tensor, micro_batch: slice) -> None:
        with use_mixed_precision(device):
            (logits,) = network(pixels[micro_batch])
        loss = functional.cross_entropy(
            logits.float(),
            batch_targets[micro_batch],
            class_weights,
            reduction="sum",
            label_smoothing=recipe.label_smoothing,
        )
        (loss / len(batch_targets)).backward()

    batcher = MicroBatcher()
    step_count = recipe.epoch_count * math.ceil(len(targets) / recipe.batch_size)
    start_time = time.monotonic()
    for step, indices in enumerate(_iter_batches(len(targets), recipe.batch_size)):
        completed = (time.monotonic() - start_time) / config.seconds if config.seconds else step / step_count
        if step and completed >= 1:
            break
        config.progress(min(completed, 1))
        if recipe.schedules_learning_rate:
            warmup = min(1, (step + 1) / WARMUP_STEP_COUNT)
            optimiser.param_groups[0]["lr"] = recipe.learning_rate * warmup * max(0, 1 - completed)
        canvases = [pad_to_canvas(load_photo(index), canvas_size) for index in indices]
        pixels = torch.from_numpy(np.stack(canvases)).to(device)
        if recipe.augments:
            pixels = _augment_images(pixels)
        batch_targets = torch.from_numpy(targets[indices]).to(device)
        optimiser.zero_grad()
        batcher.map(partial(accumulate_gradients, pixels, batch_targets), len(indices), optimiser.zero_grad)
        optimiser.step()
    return network.eval()


def _iter_batches(example_count: int, batch_size: int) -> Iterator[np.ndarray]:
    """Yield the indices of each batch without end, reshuffled in each epoch."""
    random = np.random.default_rng(0)
    while True:
        yield from np.array_split(random.permutation(example_count), math.ceil(example_count / batch_size))


def _augment_images(pixels: torch.Tensor) -> torch.Tensor:
    """Apply random flips, small rotations, zooms, shifts and exposure changes. Hue is a symptom, so it is unchanged."""
    batch_size, height, width, _ = pixels.shape
    sample_uniform = partial(torch.rand, batch_size, device=pixels.device)
    angle = (sample_uniform() - 0.5) * 0.6 * height / width
    zoom = 1 - 0.25 * sample_uniform()
    scale_x = zoom * (sample_uniform() - 0.5).sign()
    scale_y = zoom * (sample_uniform() - 0.5).sign()
    shift_x = (sample_uniform() - 0.5) * 0.2
    shift_y = (sample_uniform() - 0.5) * 0.2
    exposure = 0.85 + 0.3 * sample_uniform()
    rows = [
        [scale_x * angle.cos(), -scale_y * angle.sin() * height / width, shift_x],
        [scale_x * angle.sin() * width / height, scale_y * angle.cos(), shift_y],
    ]
    transforms = torch.stack([torch.stack(row, dim=1) for row in rows], dim=1)
    grid = functional.affine_grid(transforms, [batch_size, 3, height, width], align_corners=False)
    warped = functional.grid_sample(pixels.permute(0, 3, 1, 2).float(), grid, align_corners=False)
    return (warped * exposure[:, None, None, None]).clamp(0, 255).permute(0, 2, 3, 1)
