"""Horizon boundaries without training.

The number of layers is drawn from a prior alone, since a photo's evidence for it is unreliable. Among the partitions of
the rows into that many layers, each has a weight from three terms: the uniformity of its layers' colour, the sharpness
of the change at each cut, and a prior on thickness. The proposal is the partition with the highest expected overlap
with samples from that distribution, which is more robust than its mode. A cut is a row index from 0 to the row count.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter, gaussian_filter1d

from ml.horizons.decoding import find_seam
from ml.horizons.layout import GRID_SIZE, HorizonLayout, resize_array
from ml.horizons.scene import CELL_SIZE_PX, Scene

# The log of a horizon's fraction of the depth is normal. Fitted to the 2,259 Lorraine profiles with three or more.
LOG_THICKNESS_MEAN = -1.47
LOG_THICKNESS_STD = 0.64

# For one to eight layers: the mean of their frequencies in 3,256 Lorraine profiles and 2,500 US soil series.
LAYER_COUNT_PRIOR = np.array([0.03, 0.13, 0.22, 0.17, 0.16, 0.15, 0.09, 0.05])
MAX_LAYER_COUNT = len(LAYER_COUNT_PRIOR)

SAMPLE_COUNT = 400
MATCH_IOU_THRESHOLD = 0.7
MAX_BOUNDARY_SHIFT = 5  # in cells


class EvidenceWeights(NamedTuple):
    uniformity: float
    sharpness: float


# The best on 16 real profiles. tests/benchmarks/test_profile_proposals.py scores that choice by leave-one-out.
DEFAULT_WEIGHTS = EvidenceWeights(uniformity=15, sharpness=2)


def propose_layout(scene: Scene, weights: EvidenceWeights = DEFAULT_WEIGHTS) -> tuple[HorizonLayout, list[float]]:
    """Return horizons without classes, and for each the fraction of sampled partitions with a matching layer."""
    top = round(scene.surface.mean())
    bottom = round(scene.floor.mean())
    profile = np.median(scene.colour[top:bottom], axis=1)  # which ignores a tape or a stone
    partitions = _sample_partitions(_compute_layer_log_weights(profile, weights))
    cuts, probabilities = _select_consensus_partition(partitions, row_count=bottom - top)
    boundaries = np.array([scene.surface, *(_refine_boundary(scene, top + cut) for cut in cuts[1:-1]), scene.floor])
    boundaries = gaussian_filter1d(boundaries, 2, axis=1, mode="nearest")
    layout = HorizonLayout.from_boundaries(
        labels=[None] * len(probabilities),
        boundaries=CELL_SIZE_PX * resize_array(boundaries, (GRID_SIZE, len(boundaries))),
        is_occluded=resize_array(scene.is_occluded) > 0.5,
    )
    return layout, probabilities


def _compute_layer_log_weights(profile: np.ndarray, weights: EvidenceWeights) -> np.ndarray:
    """Return `(rows + 1, rows + 1)`: the log weight of the layer from an upper cut to a lower cut."""
    row_count = len(profile)
    cuts = np.arange(row_count + 1)
    is_layer = cuts > cuts[:, None]
    thicknesses = np.maximum(cuts - cuts[:, None], 1)
    log_weights = -0.5 * ((np.log(thicknesses / row_count) - LOG_THICKNESS_MEAN) / LOG_THICKNESS_STD) ** 2
    log_weights -= np.log(thicknesses)
    log_weights += weights.sharpness * _compute_sharpness(profile)
    log_weights -= weights.uniformity * _compute_residual_variance(profile, thicknesses)
    return np.where(is_layer, log_weights, -np.inf)


def _compute_residual_variance(profile: np.ndarray, thicknesses: np.ndarray) -> np.ndarray:
    """Return for each possible layer the fraction of the profile's variance that remains within it."""
    centred = profile - profile.mean(axis=0)
    cumulative_sums = np.pad(centred.cumsum(axis=0), ((1, 0), (0, 0)))
    cumulative_squares = np.pad((centred**2).sum(axis=1).cumsum(), (1, 0))
    products = cumulative_sums @ cumulative_sums.T
    explained = (products.diagonal() + products.diagonal()[:, None] - 2 * products) / thicknesses
    return (cumulative_squares - cumulative_squares[:, None] - explained) / (cumulative_squares[-1] + 1e-6)


def _compute_sharpness(profile: np.ndarray) -> np.ndarray:
    """Return the log rate of change at each cut, relative to its surroundings.

    Gradual changes are mostly due to light and moisture.
    """
    rates = np.linalg.norm(gaussian_filter1d(profile, 1, axis=0, order=1, mode="nearest"), axis=1)
    log_rates = np.log((rates[1:] + rates[:-1]) / (2 * np.median(rates) + 1e-6) + 0.1)
    return np.pad(log_rates - gaussian_filter1d(log_rates, 4, mode="nearest"), 1)


def _sample_partitions(log_weights: np.ndarray) -> np.ndarray:
    """Return `(SAMPLE_COUNT, cuts)` by forward filtering and backward sampling: descending cuts, padded with 0."""
    row_count = len(log_weights) - 1
    log_forward = np.full((MAX_LAYER_COUNT, row_count + 1), -np.inf)  # by the number of layers above a cut
    log_forward[0, 0] = 0
    for layer_count in range(1, MAX_LAYER_COUNT):
        log_forward[layer_count] = np.logaddexp.reduce(log_forward[layer_count - 1, :, None] + log_weights, axis=0)
    rng = np.random.default_rng(0)
    layer_counts = np.minimum(1 + rng.choice(MAX_LAYER_COUNT, SAMPLE_COUNT, p=LAYER_COUNT_PRIOR), row_count)
    cuts = [np.full(SAMPLE_COUNT, row_count)]
    while cuts[-1].any():
        layer_counts = np.maximum(layer_counts - 1, 0)
        log_probabilities = log_forward[layer_counts] + log_weights[:, cuts[-1]].T
        cuts.append(np.argmax(log_probabilities + rng.gumbel(size=log_probabilities.shape), axis=1))
    return np.array(cuts).T


def _select_consensus_partition(partitions: np.ndarray, row_count: int) -> tuple[list[int], list[float]]:
    """Return the cuts that best agree with `partitions`, and the fraction of those that match each of its layers."""
    # Every possible layer has an ID, which indexes `tops` and `bottoms`.
    cut_pairs = np.triu_indices(row_count + 1, 1)
    tops, bottoms = np.array(cut_pairs, np.float32)
    layer_ids = np.zeros((row_count + 1, row_count + 1), int)
    layer_ids[cut_pairs] = np.arange(len(tops))

    is_layer = partitions[:, :-1] > 0  # as opposed to padding
    sampled_ids, iou_rows = np.unique(layer_ids[partitions[:, 1:], partitions[:, :-1]], return_inverse=True)
    iou_rows = np.where(is_layer, iou_rows, iou_rows[:, :1])  # (samples, layers)
    sampled_tops = tops[sampled_ids, None]
    sampled_bottoms = bottoms[sampled_ids, None]
    intersections = np.maximum(np.minimum(sampled_bottoms, bottoms) - np.maximum(sampled_tops, tops), 0)
    unions = np.maximum(sampled_bottoms, bottoms) - np.minimum(sampled_tops, tops)
    ious = intersections / unions  # (distinct sampled layers, possible layers)
    best_ious = ious[iou_rows[:, 0]]  # (samples, possible layers)
    for rows in iou_rows.T[1:]:
        np.maximum(best_ious, ious[rows], out=best_ious)
    expected_ious = best_ious.mean(axis=0)

    def score_partition(cuts: list[int]) -> float:
        """Sum the mean best IoU of its layers in the samples, and that of the samples' layers in it."""
        ids = [layer_ids[pair] for pair in pairwise(cuts)]
        sample_ious = ious[:, ids].max(axis=1)[iou_rows]
        return expected_ious[ids].mean() + np.mean((sample_ious * is_layer).sum(axis=1) / is_layer.sum(axis=1))

    gains = np.full(layer_ids.shape, -np.inf, np.float32)
    gains[cut_pairs] = expected_ious
    cuts = max(_find_best_partitions(gains), key=score_partition)
    return cuts, [float((best_ious[:, layer_ids[pair]] > MATCH_IOU_THRESHOLD).mean()) for pair in pairwise(cuts)]


def _find_best_partitions(gains: np.ndarray) -> list[list[int]]:
    """Return for each number of layers the cuts that maximise the sum of `gains` `(upper cut, lower cut)`."""
    row_count = len(gains) - 1
    totals = gains[0]
    paths = [[0, cut] for cut in range(row_count + 1)]
    partitions = [paths[row_count]]
    for _ in range(min(MAX_LAYER_COUNT, row_count) - 1):
        candidates = totals[:, None] + gains
        totals = candidates.max(axis=0)
        paths = [[*paths[upper_cut], cut] for cut, upper_cut in enumerate(candidates.argmax(axis=0))]
        partitions.append(paths[row_count])
    return partitions


def _refine_boundary(scene: Scene, row: int) -> np.ndarray:
    """Return a boundary with the mean `row` that follows, within a few cells, the colour change at that row."""
    smoothed = gaussian_filter(scene.colour, (1, 2, 0), mode="nearest")
    gradients = np.diff(smoothed, axis=0, prepend=smoothed[:1], append=smoothed[-1:])
    direction = np.median(gradients[row], axis=0)
    start = max(row - MAX_BOUNDARY_SHIFT, 0)
    is_visible_column = ~scene.is_occluded.any(axis=0)
    window = gradients[start : row + MAX_BOUNDARY_SHIFT + 1]
    alignments = window @ direction / (direction @ direction + 6) * is_visible_column
    shifts = np.abs(np.arange(len(window)) + start - row)[:, None]
    seam = find_seam(np.minimum(alignments, 2) - 0.03 * shifts**2, step_cost=0.6)
    return row + seam - seam.mean()
