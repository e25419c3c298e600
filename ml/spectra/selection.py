"""Selection of a representative subset of scans."""

import numpy as np

from ml.spectra import grid, kernels, ranges
from ml.spectra.preprocessing.projection import PcaProjection
from ml.spectra.preprocessing.transforms import make_preprocessings


def embed_spectra(spectra: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows of `spectra` that have the most frequent bands, and their points in a PCA projection."""
    most_frequent_mask, _ = ranges.count_band_masks(spectra)[0]
    (bands,) = ranges.select_ranges([most_frequent_mask], spectra)
    rows = np.flatnonzero(grid.has_bands(spectra, bands))
    cropped = grid.crop_spectra(spectra[rows], bands)
    preprocessings = make_preprocessings(["A", "A+SG1"], bands)
    projection = PcaProjection.fit(preprocessings, cropped, bands, max_components=20, whitening=0.5)
    return rows, projection.transform(cropped, bands)


def select_kennard_stone(
    points: np.ndarray, count: int, existing_points: np.ndarray, weights: np.ndarray | float = 1
) -> list[int]:
    """Return up to `count` indices into `points`, in Kennard-Stone order.

    Each next point maximises its weight times its distance to the nearest selected or existing point. Without
    `existing_points`, the first is the farthest from the mean.
    """
    if not len(points):
        return []
    reference_points = existing_points if len(existing_points) else points.mean(axis=0, keepdims=True)
    distances = kernels.compute_neighbour_distances(points, reference_points, neighbour_count=1)
    selected: list[int] = []
    for _ in range(min(count, len(points))):
        index = int(np.argmax(distances * weights))
        new_distances = np.linalg.norm(points - points[index], axis=1)
        distances = np.minimum(distances, new_distances) if len(existing_points) or selected else new_distances
        selected.append(index)
        distances[selected] = -1
    return selected
