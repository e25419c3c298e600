"""Saliency maps: a coarse grid over the leaf's box, stored as rows of digits from 0 to 9."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

CELL_COUNT = 256


def encode_saliency_map(influences: Sequence[np.ndarray]) -> list[str]:
    """Sum `influences`, which are `(rows, columns)` at different resolutions, and keep the excess over the median."""
    rows, columns = influences[0].shape
    width = round(np.sqrt(CELL_COUNT * columns / rows))
    size = (width, round(CELL_COUNT / width))
    images = [Image.fromarray(influence.astype(np.float32)) for influence in influences]
    total = np.sum([np.asarray(image.resize(size, Image.Resampling.BILINEAR)) for image in images], axis=0)
    excess = np.maximum(total - np.median(total), 0)
    digits = np.round(9 * excess / (excess.max() + 1e-9)).astype(int)
    return ["".join(map(str, row)) for row in digits]


def render_overlay(image: Image.Image, box: Sequence[float], saliency_map: Sequence[str]) -> Image.Image:
    """Return `image` with `box` outlined, darkened where the saliency is low. A colour would hide the symptom."""
    left, top, right, bottom = (round(fraction * side) for fraction, side in zip(box, image.size * 2, strict=True))
    cell_opacities = np.array([[70 + min(185, 28 * int(digit)) for digit in row] for row in saliency_map], np.uint8)
    box_size = (max(1, right - left), max(1, bottom - top))
    opacity = Image.new("L", image.size, 50)
    opacity.paste(Image.fromarray(cell_opacities).resize(box_size, Image.Resampling.BICUBIC), (left, top))
    overlay = Image.composite(image, Image.new("RGB", image.size), opacity)
    ImageDraw.Draw(overlay).rectangle((left, top, right, bottom), outline="white", width=max(1, max(image.size) // 400))
    return overlay
