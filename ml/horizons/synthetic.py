"""Synthetic profile photos for the demo, tests and benchmarks.

They have the nuisance factors of real photos, but accuracy on them says nothing about real soil.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter, gaussian_filter1d
from scipy.special import expit

from ml.horizons.layout import GRID_SIZE, HorizonLayout

IMAGE_SIZE_PX = 384

_TYPICAL_RGB = {"A": (72, 54, 40), "E": (176, 164, 146), "B": (150, 92, 52), "C": (150, 138, 108)}
# The vertical and the horizontal scale in pixels, by master horizon.
_CRACK_SIGMAS = {"B": (4, 2.5), "R": (7, 16)}
_GRAIN_SIGMAS = {"O": (0.8, 3), "A": (1.2, 1.2), "E": (0.6, 2)}


@dataclass(frozen=True)
class SyntheticHorizon:
    label: str  # a master horizon
    bottom_cm: float
    rgb: np.ndarray
    transition_cm: float = 4
    waviness_cm: float = 1.5


def make_simple_horizons(seed: int) -> list[SyntheticHorizon]:
    """Return a dark A, a pale E if `seed` is odd, a reddish B and a greyish C."""
    rng = np.random.default_rng(seed)
    labels = "AEBC" if seed % 2 else "ABC"
    bottoms_cm = rng.uniform(18, 45, len(labels)).cumsum()
    return [
        SyntheticHorizon(label, bottom_cm, np.array(_TYPICAL_RGB[label]) * rng.normal(1, 0.08) + rng.normal(0, 2, 3))
        for label, bottom_cm in zip(labels, bottoms_cm, strict=True)
    ]


def render_profile(horizons: Sequence[SyntheticHorizon], seed: int) -> tuple[Image.Image, HorizonLayout]:
    """Return a photo and its true layout, in which adjacent horizons of one class are merged."""
    rng = np.random.default_rng(seed)
    surface_row = IMAGE_SIZE_PX * rng.uniform(0.03, 0.22)
    has_water = seed % 5 == 0
    floor_row = IMAGE_SIZE_PX * rng.uniform(0.9, 0.96) if has_water else IMAGE_SIZE_PX
    px_per_cm = (floor_row - surface_row) / horizons[-1].bottom_cm
    boundaries = _generate_boundaries(horizons, surface_row, floor_row, px_per_cm, rng)

    pixels = _render_horizons(horizons, boundaries, px_per_cm, rng)
    pixels = _render_surroundings(pixels, boundaries[0], floor_row, rng)
    photo = Image.fromarray(np.uint8(pixels.clip(0, 255)))
    _draw_roots(photo, boundaries[0], rng)
    occlusions = _draw_tape_and_sign(photo, surface_row, 10 * px_per_cm, rng)
    photo = _apply_lighting(photo, rng)

    labels = [horizon.label for horizon in horizons]
    first_indices = [index for index, label in enumerate(labels) if index == 0 or label != labels[index - 1]]
    grid_columns = np.linspace(0, IMAGE_SIZE_PX - 1, GRID_SIZE).astype(int)
    layout = HorizonLayout.from_boundaries(
        labels=[labels[index] for index in first_indices],
        boundaries=boundaries[[*first_indices, -1]][:, grid_columns] * GRID_SIZE / IMAGE_SIZE_PX,
        is_occluded=np.asarray(occlusions.resize((GRID_SIZE, GRID_SIZE))) > 127,
    )
    return photo, layout


def generate_noise(rng: np.random.Generator, sigma: float | tuple[float, float]) -> np.ndarray:
    """Return an image of Gaussian noise with unit variance, smoothed over `sigma` pixels."""
    noise = gaussian_filter(rng.standard_normal((IMAGE_SIZE_PX, IMAGE_SIZE_PX), np.float32), sigma)
    return noise / noise.std()


def render_material(horizon: SyntheticHorizon, rng: np.random.Generator) -> np.ndarray:
    """Return RGB pixels of `horizon`. With probability 0.7 it has its class's structure, otherwise a random one."""
    structure = horizon.label if rng.random() < 0.7 else str(rng.choice(list("OAEBCR")))
    grain_sigma = _GRAIN_SIGMAS.get(structure, (0.7, 0.7))
    shade = 1 + rng.uniform(0.05, 0.13) * generate_noise(rng, grain_sigma) + 0.05 * generate_noise(rng, 9)
    if crack_sigma := _CRACK_SIGMAS.get(structure):
        shade -= rng.uniform(0.15, 0.4) * np.exp(-((generate_noise(rng, crack_sigma) / 0.15) ** 2))
    pixels = np.array(horizon.rgb, np.float32) * shade[..., None]
    stone_threshold_range = (1.2, 2.2) if structure == "C" else (2.2, 4)
    is_stone = generate_noise(rng, 3) > rng.uniform(*stone_threshold_range)
    pixels[is_stone] = 0.5 * pixels[is_stone] + rng.uniform(60, 95)
    return pixels


def _make_coordinates() -> np.ndarray:
    """Return the row and the column of each pixel, `(2, IMAGE_SIZE_PX, IMAGE_SIZE_PX)`."""
    return np.indices((IMAGE_SIZE_PX, IMAGE_SIZE_PX), np.float32)


def _generate_boundaries(
    horizons: Sequence[SyntheticHorizon],
    surface_row: float,
    floor_row: float,
    px_per_cm: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return `(horizons + 1, IMAGE_SIZE_PX)` rows: wavy boundaries with a common tilt, and a level floor."""
    tilt = rng.normal(0, 0.03) * (np.arange(IMAGE_SIZE_PX, dtype=np.float32) - IMAGE_SIZE_PX / 2)

    def generate_boundary(row: float, waviness_cm: float) -> np.ndarray:
        wave = gaussian_filter1d(rng.normal(size=IMAGE_SIZE_PX), rng.uniform(12, 40))
        return row + tilt + waviness_cm * px_per_cm * (wave - wave.mean()) / wave.std()

    inner_boundaries = [
        generate_boundary(surface_row + horizon.bottom_cm * px_per_cm, horizon.waviness_cm) for horizon in horizons[:-1]
    ]
    surface = generate_boundary(surface_row, waviness_cm=1)
    return np.maximum.accumulate([surface, *inner_boundaries, np.full(IMAGE_SIZE_PX, floor_row)], axis=0)


def _render_horizons(
    horizons: Sequence[SyntheticHorizon], boundaries: np.ndarray, px_per_cm: float, rng: np.random.Generator
) -> np.ndarray:
    rows, _ = _make_coordinates()
    pixels = render_material(horizons[0], rng)
    for upper, lower, boundary in zip(horizons, horizons[1:], boundaries[1:], strict=False):
        transition_scale = max(0.5, upper.transition_cm * px_per_cm / 4)
        alpha = expit((rows - boundary) / transition_scale + 0.7 * generate_noise(rng, 2))[..., None]
        pixels += alpha * (render_material(lower, rng) - pixels)
    return pixels


def _render_surroundings(
    pixels: np.ndarray, surface: np.ndarray, floor_row: float, rng: np.random.Generator
) -> np.ndarray:
    """Return `pixels` with water below `floor_row`, and with green or dry plants and the sky above `surface`."""
    rows, _ = _make_coordinates()
    pixels[rows >= floor_row] = 0.8 * pixels[int(floor_row) - 1].mean(axis=0)
    plant_rgb = (70, 112, 48) if rng.random() < 0.75 else (150, 138, 84)
    plants = np.array(plant_rgb) * (1 + 0.35 * generate_noise(rng, (5, 0.7)))[..., None]
    pixels = np.where((rows < surface)[..., None], plants, pixels)
    is_sky = rows < surface - rng.uniform(25, 120) + 5 * generate_noise(rng, (9, 1))
    pixels[is_sky] = (196, 214, 238)
    return pixels


def _draw_roots(photo: Image.Image, surface: np.ndarray, rng: np.random.Generator) -> None:
    draw = ImageDraw.Draw(photo)
    for column in rng.integers(IMAGE_SIZE_PX, size=rng.integers(5, 40)):
        steps = rng.normal((0, 5), (3, 2), (2 + int(rng.exponential(12)), 2))
        path = steps.cumsum(axis=0) + np.array([column, surface[column]])
        draw.line(path.ravel().tolist(), (168, 146, 108), int(rng.choice([1, 1, 2])))


def _draw_tape_and_sign(
    photo: Image.Image, surface_row: float, stripe_height_px: float, rng: np.random.Generator
) -> Image.Image:
    """Draw a striped tape and sometimes a sign on `photo`, and return their mask."""
    left = rng.uniform(0.05, 0.88) * IMAGE_SIZE_PX
    width = rng.uniform(10, 30)
    stripe_colours = [("white", "red"), ("yellow", "firebrick"), ("navy", "lightgrey")][rng.integers(3)]
    rectangles = [
        ((left, top, left + width, top + stripe_height_px), stripe_colours[index % 2])
        for index, top in enumerate(np.arange(surface_row, IMAGE_SIZE_PX, stripe_height_px))
    ]
    if rng.random() < 0.3:
        sign_left = rng.uniform(0, 0.8) * IMAGE_SIZE_PX
        rectangles.append(((sign_left, surface_row, sign_left + 60, surface_row + 55), "ghostwhite"))
    mask = Image.new("L", photo.size)
    for box, colour in rectangles:
        ImageDraw.Draw(photo).rectangle(box, colour)
        ImageDraw.Draw(mask).rectangle(box, 255)
    return mask


def _apply_lighting(photo: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Apply a cast shadow, darkening with depth, an exposure error and a colour cast."""
    rows, columns = _make_coordinates()
    angle = rng.uniform(0, 2 * np.pi)
    offsets = np.cos(angle) * (columns - IMAGE_SIZE_PX / 2) + np.sin(angle) * (rows - IMAGE_SIZE_PX / 2)
    shadow_strength = rng.choice([0, 0.3, 0.5])
    shadow = 1 - shadow_strength * expit((offsets - rng.uniform(0, 130) + 9 * generate_noise(rng, 12)) / 5)
    light = shadow * (1 - rng.uniform(0, 0.35) * rows / IMAGE_SIZE_PX) * rng.uniform(0.8, 1.35)
    pixels = np.asarray(photo) * light[..., None] * rng.normal(1, 0.04, 3)
    return Image.fromarray(np.uint8(pixels.clip(0, 255)))
