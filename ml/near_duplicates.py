"""Finding near duplicates of an image (flipped, rotated, resized, recompressed or retaken) by perceptual hash."""

from collections.abc import Iterator

import numpy as np
from PIL import Image
from scipy.fft import dctn

ORIENTATION_COUNT = 8  # the flips and quarter turns
SHAPE_HASH_BYTES = 32
BAND_COUNT = 16  # of 16 bits each
MAX_HAMMING_DISTANCE = 24
MAX_COLOUR_DIFFERENCE = 8  # mean absolute, of 255
MAX_CANDIDATES_PER_BAND = 100
QUERY_BATCH_SIZE = 256


def compute_perceptual_hash(image: Image.Image) -> np.ndarray:
    """Return `(8, 80)` bytes: for each orientation, a 256-bit DCT hash of the shapes and then 4 x 4 RGB colours."""
    thumbnail = image.resize((64, 64), Image.Resampling.BOX)
    greys = _stack_orientations(np.asarray(thumbnail.convert("L"), np.float32))
    colours = _stack_orientations(np.asarray(thumbnail.reduce(16)))
    frequencies = dctn(greys, axes=(1, 2))[:, :16, :16].reshape(ORIENTATION_COUNT, -1)
    shape_hashes = np.packbits(frequencies > np.median(frequencies, axis=1, keepdims=True), axis=1)
    return np.concatenate([shape_hashes, colours.reshape(ORIENTATION_COUNT, -1)], axis=1)


def find_similar_pairs(perceptual_hashes: np.ndarray) -> Iterator[tuple[int, int]]:
    """Yield index pairs that link each image of `perceptual_hashes` `(images, 8, 80)` to its earlier near duplicates.

    Only images that share one band of the shape hash are compared. That finds every pair within 15 bits, and 97% of
    those at MAX_HAMMING_DISTANCE.
    """
    shape_hashes = np.ascontiguousarray(perceptual_hashes[..., :SHAPE_HASH_BYTES]).view(np.uint64)
    colours = perceptual_hashes[..., SHAPE_HASH_BYTES:]
    sorted_keys = np.sort(_build_band_keys(shape_hashes[:, :1], 0))
    for start in range(0, len(shape_hashes), QUERY_BATCH_SIZE):
        query_keys = _build_band_keys(shape_hashes[start : start + QUERY_BATCH_SIZE], start)
        # The keys just before a query key have the same band and bits, and an earlier image.
        stops = np.searchsorted(sorted_keys, query_keys)
        counts = np.minimum(stops - np.searchsorted(sorted_keys, query_keys >> 32 << 32), MAX_CANDIDATES_PER_BAND)
        key_indices = np.repeat(stops - np.cumsum(counts), counts) + np.arange(counts.sum())
        candidates = sorted_keys[key_indices] & 0xFFFFFFFF
        hash_indices = np.repeat(np.arange(len(query_keys)) // BAND_COUNT, counts) + ORIENTATION_COUNT * start
        queries, orientations = np.divmod(hash_indices, ORIENTATION_COUNT)

        distances = np.bitwise_count(shape_hashes[candidates, 0] ^ shape_hashes[queries, orientations]).sum(axis=1)
        has_same_shapes = distances <= MAX_HAMMING_DISTANCE
        candidates = candidates[has_same_shapes]
        queries = queries[has_same_shapes]
        orientations = orientations[has_same_shapes]

        differences = np.abs(colours[candidates, 0].astype(np.int16) - colours[queries, orientations]).mean(axis=1)
        is_match = differences <= MAX_COLOUR_DIFFERENCE
        yield from sorted(set(zip(candidates[is_match].tolist(), queries[is_match].tolist(), strict=True)))


def _stack_orientations(pixels: np.ndarray) -> np.ndarray:
    return np.array([np.rot90(flipped, turns) for flipped in (pixels, pixels[::-1]) for turns in range(4)])


def _build_band_keys(shape_hashes: np.ndarray, first_index: int) -> np.ndarray:
    """Return a 64-bit key for each band of each hash: the band's index, its 16 bits, and the image's 32-bit index."""
    image_indices = np.arange(first_index, first_index + len(shape_hashes))[:, None, None]
    bands = np.ascontiguousarray(shape_hashes).view(np.uint16).astype(np.int64)
    return (np.arange(BAND_COUNT) << 48 | bands << 32 | image_indices).ravel()
