"""Training of `ml.horizons.detector` on synthetic images.

`python -m ml.horizons.train_detector CACHE_DIRECTORY` rewrites detector.safetensors.
"""

import sys
from pathlib import Path

import numpy as np
import safetensors.numpy
from PIL import Image
from scipy.spatial import KDTree
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

from ml.horizons.detector import WEIGHTS_PATH
from ml.horizons.encoder import ProfileEncoder
from ml.horizons.layout import GRID_SIZE
from ml.horizons.synthetic import IMAGE_SIZE_PX, SyntheticHorizon, generate_noise, render_material, render_profile

IMAGES_PER_CLASS = 300


def train_detector(cache_directory: Path) -> None:
    """Fit the regression and write it to WEIGHTS_PATH. `cache_directory` holds the exported backbone."""
    encoder = ProfileEncoder(cache_directory)
    rng = np.random.default_rng(0)
    embeddings = []
    for render_image in (_render_random_profile, _render_random_non_profile):
        for _ in range(IMAGES_PER_CLASS):
            image = _randomise_resolution(render_image(rng), rng)
            embeddings.append(encoder.compute_embeddings(np.asarray(image)[None])[0])
    search = GridSearchCV(
        LogisticRegression(max_iter=1000), {"alpha": [0.1, 0.01, 0.001, 0.0001]}, scoring="neg_log_loss"
    )
    regression = search.fit(embeddings, np.repeat([0, 1], IMAGES_PER_CLASS)).best_estimator_
    safetensors.numpy.save_file({"weights": regression.coef_[0], "bias": regression.intercept_}, WEIGHTS_PATH)


def _sample_soil_colour(rng: np.random.Generator) -> np.ndarray:
    redness = rng.uniform(0, 1)
    return rng.uniform(45, 190) * (1 + redness * np.array([0.25, rng.uniform(-0.15, 0.05), -0.4]))


def _render_random_profile(rng: np.random.Generator) -> Image.Image:
    """Return a crop of a profile, often with low contrast and without the surface or a tape."""
    base_colour = _sample_soil_colour(rng)
    contrast = rng.uniform(0.05, 0.8)
    horizons = [
        SyntheticHorizon(
            label=str(rng.choice(list("OAEBCR"))),
            bottom_cm=bottom_cm,
            rgb=base_colour + contrast * (_sample_soil_colour(rng) - base_colour),
            transition_cm=rng.uniform(1, 20),
        )
        for bottom_cm in rng.uniform(10, 45, rng.integers(2, 7)).cumsum()
    ]
    crop_size = rng.uniform(0.35, 1) * IMAGE_SIZE_PX
    left, top = rng.uniform(0, IMAGE_SIZE_PX - crop_size, 2)
    photo, _ = render_profile(horizons, int(rng.integers(10**6)))
    return photo.crop((left, top, left + crop_size, top + crop_size))


def _render_random_non_profile(rng: np.random.Generator) -> Image.Image:
    """Return gravel or cracked mud from above, a heap on a plain background, or a field that extends to the skyline."""
    pixels = render_material(SyntheticHorizon("C", 1, _sample_soil_colour(rng)), rng)
    scene = rng.choice(["above", "heap", "field"])
    if scene == "above" or rng.random() < 0.5:
        pixels *= _generate_clod_shading(rng)[..., None]
    if scene == "heap":
        _paint_heap_background(pixels, rng)
    if scene == "field":
        pixels = _project_field(pixels, rng)
    return Image.fromarray(np.uint8(pixels.clip(0, 255)))


def _generate_clod_shading(rng: np.random.Generator) -> np.ndarray:
    """Return the brightness of Voronoi cells with dark cracks between them and, half of the time, with relief."""
    rows, columns = np.mgrid[:IMAGE_SIZE_PX, :IMAGE_SIZE_PX]
    centres = rng.uniform(0, IMAGE_SIZE_PX, (rng.choice([40, 100, 400, 1500]), 2))
    spacing = IMAGE_SIZE_PX / np.sqrt(len(centres))
    positions = np.stack([rows + 2 * generate_noise(rng, 3), columns + 2 * generate_noise(rng, 3)], axis=-1)
    distances, neighbours = KDTree(centres).query(positions, 2)
    cracks = 0.8 * np.exp((distances[..., 0] - distances[..., 1]) / (spacing * rng.uniform(0.04, 0.15)))
    cells = neighbours[..., 0]
    relief = 0.15 * rng.normal(size=len(centres))[cells] - 0.6 * (rows - centres[cells, 0]) / spacing
    return (1 - cracks) * (1 + rng.integers(2) * relief)


def _paint_heap_background(pixels: np.ndarray, rng: np.random.Generator) -> None:
    """Paint everything outside a central blob in the colour of paper or skin."""
    rows, columns = np.mgrid[:IMAGE_SIZE_PX, :IMAGE_SIZE_PX]
    radii = np.hypot(rows - IMAGE_SIZE_PX / 2, columns - IMAGE_SIZE_PX / 2) + 15 * generate_noise(rng, 20)
    is_background = radii > rng.uniform(90, 190)
    pixels[is_background] = rng.uniform(170, 250) - rng.integers(2) * np.array([0, 40, 60])


def _project_field(texture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return `texture` as furrowed ground in perspective, below vegetation and sky."""
    rows, columns = np.mgrid[:IMAGE_SIZE_PX, :IMAGE_SIZE_PX]
    skyline_row = rng.uniform(-60, 170)
    distances = 60 / np.maximum(rows - skyline_row, 1)
    offsets = 3 * (columns - IMAGE_SIZE_PX / 2) * distances
    furrows = 1 + rng.uniform(0, 0.3) * np.sin(offsets / rng.uniform(3, 12))
    ground = texture[(900 * distances).astype(int) % IMAGE_SIZE_PX, offsets.astype(int) % IMAGE_SIZE_PX]
    pixels = ground * furrows[..., None]
    pixels[rows < skyline_row + 10 + 3 * generate_noise(rng, 4)] = (60, 90, 40)
    pixels[rows < skyline_row] = (170, 200, 230)
    return pixels


def _randomise_resolution(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Resize to the grid through a random size, so that sharpness does not correlate with the class."""
    size = int(rng.uniform(100, 320))
    resized = image.resize((size, size), Image.Resampling.LANCZOS)
    return resized.resize((GRID_SIZE, GRID_SIZE), Image.Resampling.BILINEAR)


if __name__ == "__main__":
    train_detector(Path(sys.argv[1]))
