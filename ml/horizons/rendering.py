"""Rendering of a layout as an indexed mask, and as an overlay on the photo."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ml.horizons.layout import BACKGROUND, GRID_SIZE, IGNORED, HorizonLayout, is_soil_pixel

COLOURS = ("#ffd60a", "#00b4d8", "#f72585", "#70e000", "#b388ff", "#ff7b00", "#00f5d4", "#ff8fab")
MAX_INTERPOLATED_SIZE_PX = 2048  # a larger mask is upscaled from this size by nearest neighbour
OVERLAY_ALPHA = 45  # of 255


def get_horizon_colour(number: int) -> str:
    """Return the CSS colour of the horizon `number`, from 1."""
    return COLOURS[(number - 1) % len(COLOURS)]


def render_mask(layout: HorizonLayout, size: tuple[int, int]) -> Image.Image:
    """Return a palette image in which each pixel is its horizon's number from the top, BACKGROUND or IGNORED."""
    width = min(size[0], MAX_INTERPOLATED_SIZE_PX)
    height = min(size[1], MAX_INTERPOLATED_SIZE_PX)
    grid_rows = (np.arange(height)[:, None] + 0.5) * GRID_SIZE / height
    grid_columns = (np.arange(width) + 0.5) * GRID_SIZE / width
    mask = np.zeros((height, width), np.uint8)
    for boundary in layout.boundaries:
        mask += grid_rows >= np.interp(grid_columns, np.arange(GRID_SIZE) + 0.5, boundary)
    mask[mask == len(layout.boundaries)] = BACKGROUND
    for mask_value in (BACKGROUND, IGNORED):
        occlusions = Image.fromarray(np.uint8(255) * layout.find_occlusions(mask_value))
        mask[np.asarray(occlusions.resize((width, height), Image.Resampling.BILINEAR)) > 127] = mask_value
    image = Image.fromarray(mask).resize(size, Image.Resampling.NEAREST)
    palette = ["#000000", *map(get_horizon_colour, range(1, IGNORED)), "#808080"]
    image.putpalette(bytes.fromhex("".join(palette).replace("#", "")))
    return image


def render_overlay(layout: HorizonLayout, photo: Image.Image) -> Image.Image:
    """Return `photo` with each horizon tinted, outlined and captioned."""
    mask = render_mask(layout, photo.size)
    alpha = Image.fromarray(np.uint8(OVERLAY_ALPHA) * is_soil_pixel(np.asarray(mask)))
    image = Image.composite(mask.convert("RGB"), photo, alpha)
    draw = ImageDraw.Draw(image)
    scale = np.array(photo.size) / GRID_SIZE
    line_width = max(1, round(max(photo.size) / 300))
    for boundary in layout.boundaries:
        points = np.column_stack([np.arange(GRID_SIZE) + 0.5, boundary]) * scale
        draw.line(points.ravel().tolist(), "white", line_width, joint="curve")
    font = ImageFont.load_default(max(10, photo.height / 36))
    for number, label in enumerate(layout.labels, start=1):
        middle_row = layout.boundaries[number - 1 : number + 1, : GRID_SIZE // 8].mean()
        position = (3 * line_width, middle_row * scale[1])
        caption = f"{number} {label or ''}"
        draw.text(position, caption, "white", font, anchor="lm", stroke_width=line_width, stroke_fill="black")
    return image
