"""Selection of the spectral ranges to model: the library's bands, cropped to each instrument's range."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from ml.spectra import grid

MAX_RANGE_COUNT = 4
MAX_MASK_COUNT = 12  # of the distinct band masks of a library, only the most frequent are considered
SUBSTITUTE_THRESHOLD = 0.9  # a selected range with this fraction of a candidate's bands makes the candidate redundant


def count_band_masks(spectra: np.ndarray) -> list[tuple[np.ndarray, int]]:
    """Return the most frequent band masks among `spectra`, each with its number of scans, the most frequent first."""
    counts = Counter(map(bytes, np.isfinite(spectra)))
    return [(np.frombuffer(mask, bool), count) for mask, count in counts.most_common(MAX_MASK_COUNT)]


def select_ranges(requested_masks: Iterable[np.ndarray], *libraries: np.ndarray) -> list[np.ndarray]:
    """Return for each requested mask, in order, the subset that best trades bands against rows of all `libraries`.

    A subset is omitted if it is too narrow, if a library has no rows for it, or if an earlier one can replace it.
    """
    mask_counts_by_library = [count_band_masks(library) for library in libraries]
    library_masks = [mask for mask_counts in mask_counts_by_library for mask, _ in mask_counts]

    def score_range(bands: np.ndarray) -> float:
        if bands.sum() < grid.MIN_BAND_COUNT:
            return 0
        row_counts = [
            sum(count for mask, count in mask_counts if _includes_bands(mask, bands))
            for mask_counts in mask_counts_by_library
        ]
        return float(np.prod(row_counts) ** (1 / len(row_counts)) * bands.sum() ** 0.5)

    selected: list[np.ndarray] = []
    for requested in requested_masks:
        best = requested
        for _ in libraries:
            best = max([best & mask for mask in library_masks] or [requested], key=score_range)
        substitute_size = max((bands.sum() for bands in selected if _includes_bands(requested, bands)), default=0)
        is_redundant = substitute_size >= SUBSTITUTE_THRESHOLD * best.sum()
        if score_range(best) and not is_redundant and len(selected) < MAX_RANGE_COUNT:
            selected.append(best)
    return selected


def find_widest_ranges(spectra: np.ndarray, masks: Sequence[np.ndarray]) -> np.ndarray:
    """Return for each spectrum the index of the largest of `masks` whose bands it has, or -1."""
    sizes = [np.zeros(len(spectra)), *(grid.has_bands(spectra, bands) * bands.sum() for bands in masks)]
    return np.argmax(sizes, axis=0) - 1


def _includes_bands(mask: np.ndarray, bands: np.ndarray) -> bool:
    """Apply `grid.has_bands` to a spectrum that has the bands of `mask`."""
    return bool(grid.has_bands(np.where(mask, 0, np.nan), bands))
