"""Synthetic leaf photos for the demo and the tests. The symptoms are schematic, and prove nothing about real crops."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

CLASSES = ("healthy", "nitrogen", "phosphorus", "potassium", "iron", "zinc")

_GREEN = (58, 128, 52)
_YELLOW = (196, 196, 84)
_PURPLE = (92, 52, 92)
_BROWN = (146, 92, 40)
_IVORY = (226, 226, 160)
_SOIL = (84, 66, 50)


def generate_leaf_photo(label: str, seed: int, size: tuple[int, int] = (320, 240)) -> Image.Image:
    """Return one blade on soil with the symptom of `label`, at a random angle, brightness and severity."""
    random = np.random.default_rng([seed, CLASSES.index(label)])
    width, height = size
    rows, columns = (np.mgrid[:height, :width] - np.array([height, width])[:, None, None] / 2) / min(size)
    angle = random.uniform(0, 2 * np.pi)
    # Each pixel's coordinates along and across the blade, which spans -1 to 1 in both.
    along = (columns * np.cos(angle) + rows * np.sin(angle)) / random.uniform(0.6, 0.8)
    midrib = random.uniform(-0.08, 0.08) + random.uniform(-0.15, 0.15) * along**2
    half_width = random.uniform(0.16, 0.24) * np.sqrt(np.clip(1 - along**2, 1e-6, 1))
    across = (rows * np.cos(angle) - columns * np.sin(angle) - midrib) / half_width

    def generate_noise(relative_sigma: float) -> np.ndarray:
        noise = gaussian_filter(random.normal(size=(height, width)), relative_sigma * min(size))
        return noise / noise.std()

    veins = np.cos(across * 5 * np.pi)
    colour, intensity = {
        "healthy": (_GREEN, np.zeros_like(along)),
        "nitrogen": (_YELLOW, 0.8 + 0.3 * along),
        "phosphorus": (_PURPLE, 0.7 + 0.2 * generate_noise(0.05)),
        "potassium": (_BROWN, 4 * (np.abs(across) + 0.4 * along - 0.6)),
        "iron": (_IVORY, 0.6 - 0.8 * veins),
        "zinc": (_BROWN, 4 * (generate_noise(0.012) - 0.7)),
    }[label]
    severity = random.uniform(0.5, 1)
    blade = _blend_colours(np.array(_GREEN) + 6 * veins[..., None], colour, np.clip(intensity, 0, 1) * severity)
    soil = np.array(_SOIL) + (10 * generate_noise(0.03) + 5 * generate_noise(0.004))[..., None]
    pixels = _blend_colours(soil, blade, 12 * (1 - np.abs(across))) * random.uniform(0.85, 1.15)
    return Image.fromarray(np.clip(pixels, 0, 255).astype(np.uint8))


def write_class_directories(root: Path, per_class: int, classes: Sequence[str] = CLASSES, first_seed: int = 0) -> None:
    """Write `per_class` photos into a subdirectory of `root` for each class."""
    for label in classes:
        (root / label).mkdir(parents=True, exist_ok=True)
        for seed in range(first_seed, first_seed + per_class):
            generate_leaf_photo(label, seed).save(root / label / f"synthetic-{label}-{seed}.jpg")


def _blend_colours(base: np.ndarray, colour: np.ndarray | tuple[int, int, int], opacity: np.ndarray) -> np.ndarray:
    return base + (np.array(colour) - base) * np.clip(opacity, 0, 1)[..., None]
