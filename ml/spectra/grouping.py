"""Inference of groups of related scans, such as the layers of one profile, where a library names none.

Related scans in different folds make cross-validation optimistic, and unrelated scans in one group make it pessimistic.
Apart from a shared position, each source of links is therefore tested against the spectra before it is used.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.special import gammainc

from ml.spectra import grid, ranges
from ml.spectra.preprocessing.projection import PcaProjection
from ml.spectra.preprocessing.transforms import make_preprocessings
from ml.spectra.regression.stacking import MIN_GROUP_COUNT

MIN_SCAN_COUNT = 20  # below this, the tests have no power
MAX_GROUP_SIZE = 30  # a key that more scans share names a region or a batch, not a site
POSITION_DECIMALS = 5  # about 1 m
SIGNIFICANCE = 0.001

TESTED_NEIGHBOUR_COUNT = 3
MIN_HIT_RATE = 0.2
MIN_KEY_COVERAGE = 0.8
MAX_CODE_SUFFIX_TOKENS = 4
MAX_ROW_LAG = 3

REFERENCE_RANK = 20
NEAR_PAIR_SCORE = 0.1
MIN_NEAR_PAIR_EXCESS = 2
MIN_LINK_EXCESS = 1.25
MAX_LINK_SCORE = 3


@dataclass(frozen=True)
class ScanMetadata:
    sample_code: str = ""
    position: tuple[float, float] | None = None
    top_cm: float | None = None
    attributes: Mapping[str, object] = field(default_factory=dict)  # other columns, which may hold a site key
    lab_values: Mapping[str, float] = field(default_factory=dict)  # equal for repeat scans under different codes


def infer_groups(spectra: np.ndarray, metadata: Sequence[ScanMetadata]) -> np.ndarray:
    """Return the row that represents each scan's group. `spectra` is `(scans, BANDS_NM)`, in the order of import."""
    groups = DisjointSet(range(len(metadata)))
    _merge_sets(groups, _index_by_key(scan.sample_code or None for scan in metadata))
    sites = _index_by_key(_round_position(scan.position) for scan in metadata)
    if len(sites) > 1:  # a single position is that of the laboratory or of the whole survey
        _merge_sets(groups, [site for site in sites if len(site) <= MAX_GROUP_SIZE])

    for rows, bands in _split_by_bands(spectra):
        initial_groups = np.array([groups[row] for row in rows.tolist()])
        points = _embed_spectra(grid.crop_spectra(spectra[rows], bands), bands)
        linked = _link_scans(points, [metadata[row] for row in rows], initial_groups)
        _merge_sets(groups, [rows[list(members)].tolist() for members in linked.subsets()])
    return np.array([groups[row] for row in range(len(metadata))], int)


def _link_scans(points: np.ndarray, metadata: Sequence[ScanMetadata], initial_groups: np.ndarray) -> DisjointSet:
    """Extend `initial_groups` by site keys, then by adjacent rows and spectral similarity."""
    from sklearn.neighbors import NearestNeighbors

    scan_count = len(points)
    groups = DisjointSet(range(scan_count))
    _merge_sets(groups, _index_by_key(initial_groups.tolist()))
    neighbour_count = min(scan_count - 1, 2 * REFERENCE_RANK + MAX_GROUP_SIZE)
    distances, neighbours = NearestNeighbors(n_neighbors=neighbour_count).fit(points).kneighbors()

    orders = _list_orders(metadata)
    for keys in _list_candidate_keys(metadata, orders):
        if _is_site_key(keys, neighbours):
            sites = [site for site in _index_by_key(keys) if len(site) <= MAX_GROUP_SIZE]
            _merge_pairs(groups, [pair for site in sites for pair in pairwise(site)], MAX_GROUP_SIZE)

    # Neighbours that are already in a scan's group are no evidence for further links.
    labels = np.array([groups[row] for row in range(scan_count)])
    is_in_group = labels[neighbours] == labels[:, None]
    kept_count = neighbour_count - min(is_in_group.sum(axis=1).max(), MAX_GROUP_SIZE)
    columns = np.argsort(is_in_group, axis=1, kind="stable")[:, :kept_count]
    distances = np.take_along_axis(distances, columns, axis=1)
    neighbours = np.take_along_axis(neighbours, columns, axis=1)

    max_size = min(MAX_GROUP_SIZE, scan_count // MIN_GROUP_COUNT)
    if kept_count >= MIN_GROUP_COUNT:
        for order in orders:
            _merge_pairs(groups, _find_adjacent_pairs(order, neighbours), max_size)
        _merge_pairs(groups, _find_similar_pairs(distances, neighbours), max_size)
    return groups


def _split_by_bands(spectra: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the rows that can be compared with each other, and the mask of their bands."""
    is_pending = np.ones(len(spectra), bool)
    for bands, _ in ranges.count_band_masks(spectra):
        rows = np.flatnonzero(is_pending & grid.has_bands(spectra, bands))
        if len(rows) >= MIN_SCAN_COUNT and bands.sum() >= grid.MIN_BAND_COUNT:
            is_pending[rows] = False
            yield rows, bands


def _embed_spectra(spectra: np.ndarray, bands: np.ndarray) -> np.ndarray:
    """Return partly whitened principal components, scaled to unit length so that distances are angles."""
    preprocessings = make_preprocessings(["A+SG1", "A+SNV", "level"], bands)
    projection = PcaProjection.fit(preprocessings, spectra, bands, max_components=60, whitening=0.55)
    points = projection.transform(spectra, bands)
    return points / (np.linalg.norm(points, axis=1, keepdims=True) + 1e-12)


def _list_orders(metadata: Sequence[ScanMetadata]) -> list[list[int]]:
    """Return the order of import and, if it differs, the natural order of the sample codes."""

    def get_sort_key(row: int) -> str:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(20), metadata[row].sample_code)

    import_order = list(range(len(metadata)))
    code_order = sorted(import_order, key=get_sort_key)
    return [import_order] if code_order == import_order else [import_order, code_order]


def _list_candidate_keys(metadata: Sequence[ScanMetadata], orders: list[list[int]]) -> Iterator[Sequence[Hashable]]:
    """Yield a key for each scan, or None: depth runs, prefixes of the sample code, lab values and attributes."""
    for order in orders:
        yield _number_depth_runs(metadata, order)
    tokens = [re.findall(r"\d+|[^\W\d_]+", scan.sample_code) for scan in metadata]
    for suffix_length in range(1, MAX_CODE_SUFFIX_TOKENS + 1):
        yield [tuple(code[:-suffix_length]) or None for code in tokens]
    yield [frozenset(scan.lab_values.items()) or None for scan in metadata]
    for name in sorted({name for scan in metadata for name in scan.attributes}):
        yield [str(scan.attributes.get(name, "")) or None for scan in metadata]


def _number_depth_runs(metadata: Sequence[ScanMetadata], order: Sequence[int]) -> list[int | None]:
    run_numbers: list[int | None] = [None] * len(metadata)
    run_number = 0
    previous = ScanMetadata()
    for row in order:
        scan = metadata[row]
        if scan.top_cm is not None:
            is_deeper = previous.top_cm is not None and scan.top_cm > previous.top_cm
            if not is_deeper and scan.sample_code != previous.sample_code:
                run_number += 1
            run_numbers[row] = run_number
        previous = scan
    return run_numbers


def _is_site_key(keys: Sequence[Hashable], neighbours: np.ndarray) -> bool:
    """Return whether `keys` forms small sets whose members are often each other's nearest spectra."""
    key_sets = _index_by_key(keys)
    small_sets = [members for members in key_sets if len(members) <= MAX_GROUP_SIZE]
    if len(small_sets) < MIN_GROUP_COUNT // 2:
        return False
    if sum(map(len, small_sets)) < MIN_KEY_COVERAGE * sum(map(len, key_sets)):
        return False
    labels = -1 - np.arange(len(keys))
    other_member_counts = np.zeros(len(keys))
    for label, members in enumerate(small_sets):
        labels[members] = label
        other_member_counts[members] = len(members) - 1
    hit_count = (labels[neighbours[:, :TESTED_NEIGHBOUR_COUNT]] == labels[:, None]).sum()
    return _exceeds_chance(hit_count, other_member_counts)


def _find_adjacent_pairs(order: Sequence[int], neighbours: np.ndarray) -> list[tuple[int, int]]:
    """Return the spectral neighbours that are also close in `order`, if there are more of them than by chance."""
    ranks = np.argsort(order)
    nearest = neighbours[:, :TESTED_NEIGHBOUR_COUNT]
    is_adjacent = np.abs(ranks[nearest] - ranks[:, None]) <= MAX_ROW_LAG
    if not _exceeds_chance(is_adjacent.sum(), np.full(len(order), 2 * MAX_ROW_LAG)):
        return []
    columns, rows = np.nonzero(is_adjacent.T)
    return list(zip(rows.tolist(), nearest[rows, columns].tolist(), strict=True))


def _exceeds_chance(hit_count: int, candidate_counts: np.ndarray) -> bool:
    """Test `hit_count`, the number of nearest spectra that are among each scan's `candidate_counts` candidates."""
    possible_count = candidate_counts.clip(max=TESTED_NEIGHBOUR_COUNT).sum()
    expected_count = TESTED_NEIGHBOUR_COUNT * candidate_counts.sum() / (len(candidate_counts) - 1)
    return hit_count >= MIN_HIT_RATE * possible_count and _is_significant(hit_count, expected_count)


def _is_significant(link_count: int, expected_count: float) -> bool:
    """Poisson test. Counts are halved, since most pairs are found from both ends."""
    return link_count > 1 and bool(gammainc(link_count // 2, expected_count / 2) < SIGNIFICANCE)


def _find_similar_pairs(distances: np.ndarray, neighbours: np.ndarray) -> list[tuple[int, int]]:
    """Return the pairs that are closer than the local density explains, closest first.

    A pair's score is the number of independent samples expected within its distance, extrapolated from a far neighbour
    with the intrinsic dimension. Independent samples have about `t` neighbours each with a score below `t`.
    """
    scan_count = len(distances)
    rank = min(REFERENCE_RANK, distances.shape[1] // 2, scan_count // 4)
    distances = distances + 1e-9
    reference = distances[:, rank - 1]
    dimension = np.log(2) / (np.log(distances[:, 2 * rank - 1] / reference).mean() + 1e-9)
    scores = rank * (distances[:, :rank] / reference[:, None]) ** dimension

    near_count = (scores < NEAR_PAIR_SCORE).sum()
    if not _is_significant(near_count, MIN_NEAR_PAIR_EXCESS * NEAR_PAIR_SCORE * scan_count):
        return []
    order = np.argsort(scores, axis=None, kind="stable")
    sorted_scores = scores.ravel()[order]
    has_excess = np.arange(1, len(order) + 1) >= MIN_LINK_EXCESS * sorted_scores * scan_count
    link_count = np.flatnonzero(has_excess & (sorted_scores <= MAX_LINK_SCORE)).max(initial=-1) + 1
    rows, columns = np.unravel_index(order[:link_count], scores.shape)
    return list(zip(rows.tolist(), neighbours[rows, columns].tolist(), strict=True))


def _round_position(position: tuple[float, float] | None) -> tuple[float, ...] | None:
    return position and tuple(round(degrees, POSITION_DECIMALS) for degrees in position)


def _index_by_key(keys: Iterable[Hashable]) -> list[list[int]]:
    """Return the indices that share each key other than None."""
    indices = defaultdict(list)
    for index, key in enumerate(keys):
        if key is not None:
            indices[key].append(index)
    return list(indices.values())


def _merge_sets(groups: DisjointSet, index_sets: Iterable[Sequence[int]]) -> None:
    for indices in index_sets:
        for first, second in pairwise(indices):
            groups.merge(first, second)


def _merge_pairs(groups: DisjointSet, pairs: Iterable[tuple[int, int]], max_size: int) -> None:
    """Merge `pairs` in order, skipping those that would make a group of more than `max_size` scans."""
    for first, second in pairs:
        if groups.subset_size(first) + groups.subset_size(second) <= max_size:
            groups.merge(first, second)
