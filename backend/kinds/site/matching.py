"""Matches the rows of a corrected table of sites to the stored sites, which are in the order of their import.

Any cell may have been corrected, and separate surveys often reuse identifiers, so no single column identifies a site.
A row without enough evidence for a match becomes a new site: a false match would overwrite another site.
"""

import math
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import batched, groupby

import numpy as np

from backend.kinds.imports.items import ImportOptions
from backend.kinds.imports.matching import ImportMatches, ImportRecord
from ml.io.grid import WGS84, parse_crs, reproject_points
from ml.io.text import normalise_heading

ID_HEADINGS = (
    *("site_id", "site_code", "point_id", "profile_id", "pedon_id", "pit_id", "auger_id", "plot_id", "sample_id"),
    *("id", "code", "site", "point", "profile", "pit", "auger", "plot", "sample", "name", "no", "number"),
)
DEGREE_TOLERANCE = 1e-6
PROJECTED_TOLERANCE = 0.05  # in the units of the CRS; positions are stored to about 1 cm
NEIGHBOUR_SEARCH_MARGIN = 10  # rows that may have been deleted beside a corrected one
MAX_CANDIDATES = 100  # for one row, of the sites that share its key
MIN_DISTINCT_COORDINATE_FRACTION = 0.8
MIN_DISPLACED_ROWS = 5
SHAPE_SAMPLE_SIZE = 50
SHAPE_TOLERANCE = 0.02
PROJECTION_BATCH_SIZE = 10_000

Coordinates = tuple[float, float]


@dataclass(slots=True)
class _Site:
    """A row or a stored site. A large table has many, so cells are reduced to hashes."""

    identifier: str | None
    position: Coordinates | None  # longitude and latitude
    observed_at: str | None
    soil: str
    attributes: int | None  # the hash of the table's other cells; None without any
    is_replaced: bool
    projected_position: Coordinates = (math.nan, math.nan)  # in the table's CRS

    @property
    def content(self) -> Hashable:
        return self.observed_at, self.soil, self.attributes


def match_sites(items: Iterable[ImportRecord], stored: Iterable[ImportRecord], options: ImportOptions) -> ImportMatches:
    """Match by position and date, then by identifier, then by the neighbouring rows, then as a displaced table.

    `items` is iterated twice.
    """
    id_heading, headings = _find_headings(items)
    rows = [_read_site(record, id_heading, headings) for record in items]
    stored_sites = [_read_site(record, id_heading, headings) for record in stored]
    crs = options.get("crs") or ""
    if crs and parse_crs(crs).is_projected:
        _project_sites([*rows, *stored_sites], crs)
    matcher = _SiteMatcher(rows, stored_sites)
    matcher.match_by_position()
    matcher.match_replaced_sites()
    matcher.match_by_identifier()
    matcher.match_by_neighbours()
    matcher.match_displaced_table()
    warnings = matcher.describe_reused_identifiers()
    return ImportMatches(matcher.matches, matcher.find_duplicates(), is_exhaustive=True, warnings=warnings)


def _find_headings(items: Iterable[ImportRecord]) -> tuple[str, list[str]]:
    """Return the heading of a column of identifiers with no repeated value, or "", and the other headings."""
    names: dict[str, str] = {}  # normalised, by heading
    identifier_hashes: dict[str, list[int]] = defaultdict(list)
    for item in items:
        for heading, value in item.attributes.items():
            if heading not in names:
                names[heading] = normalise_heading(heading)
            if names[heading] in ID_HEADINGS:
                identifier_hashes[heading].append(hash(str(value)))
    candidates = [heading for heading, hashes in identifier_hashes.items() if len(set(hashes)) == len(hashes)]
    id_heading = min(candidates, key=lambda heading: ID_HEADINGS.index(names[heading]), default="")
    return id_heading, sorted(names.keys() - {id_heading})


def _read_site(record: ImportRecord, id_heading: str, headings: Sequence[str]) -> _Site:
    longitude = record.metadata.get("longitude")
    latitude = record.metadata.get("latitude")
    cells = tuple((heading, str(record.attributes[heading])) for heading in headings if heading in record.attributes)
    return _Site(
        record.attributes.get(id_heading),
        None if longitude is None or latitude is None else (longitude, latitude),
        record.metadata.get("observed_at"),
        sys.intern(record.class_code),
        hash(cells) if cells else None,
        record.is_replaced,
    )


def _project_sites(sites: Sequence[_Site], crs: str) -> None:
    located_sites = [site for site in sites if site.position]
    for batch in batched(located_sites, PROJECTION_BATCH_SIZE, strict=False):
        longitudes, latitudes = np.array([site.position for site in batch]).T
        x, y = reproject_points(longitudes, latitudes, WGS84, parse_crs(crs))
        for site, position in zip(batch, zip(x.tolist(), y.tolist(), strict=True), strict=True):
            site.projected_position = position


class _SiteMatcher:
    def __init__(self, rows: Sequence[_Site], stored: Sequence[_Site]) -> None:
        self.rows = rows
        self.stored = stored
        self.matches: dict[int, int] = {}  # row index to stored index
        self.unmatched_stored = set(range(len(stored)))

    @cached_property
    def content_counts(self) -> Counter[Hashable]:
        return Counter(row.content for row in self.rows)

    @cached_property
    def stored_content_counts(self) -> Counter[Hashable]:
        return Counter(site.content for site in self.stored)

    @cached_property
    def is_gridded(self) -> bool:
        return _is_gridded(self.rows)

    def match_by_position(self) -> None:
        self._match_by_key(lambda site: (site.position, site.identifier, site.content))
        self._match_by_key(lambda site: site.position and (site.position, site.observed_at, site.identifier))
        self._match_by_key(lambda site: site.position and (site.position, site.content))  # a corrected identifier
        self._match_by_key(lambda site: site.position and (site.position, site.observed_at), _may_be_same_site)
        self._match_by_key(  # a date added or removed; two different dates are two visits
            lambda site: site.position and (site.position, site.identifier, site.soil),
            lambda row, site: not (row.observed_at and site.observed_at),
        )

    def match_replaced_sites(self) -> None:
        """In the import that the table replaces, an identifier or a position is evidence enough."""
        other_indices = {index for index in self.unmatched_stored if not self.stored[index].is_replaced}
        if len(other_indices) == len(self.unmatched_stored):
            return
        self.unmatched_stored -= other_indices
        self._match_by_key(lambda site: site.identifier)
        self._match_by_key(lambda site: site.position, _may_be_same_site)
        self.unmatched_stored |= other_indices

    def match_by_identifier(self) -> None:
        """Trust the identifiers if at least half of the shared ones are matched already, and those are unique."""
        stored_counts = Counter(site.identifier for site in self.stored if site.identifier)
        shared_rows = [index for index, row in enumerate(self.rows) if row.identifier in stored_counts]
        confirmed_rows = [index for index in shared_rows if index in self.matches]
        are_unique = all(stored_counts[self.rows[index].identifier or ""] == 1 for index in confirmed_rows)
        if are_unique and 2 * len(confirmed_rows) >= len(shared_rows):
            self._match_by_key(lambda site: stored_counts[site.identifier or ""] == 1 and site.identifier)

    def match_by_neighbours(self) -> None:
        """Match each run of unmatched rows to the unmatched sites that were stored beside its neighbours."""
        runs = groupby(range(len(self.rows)), self.matches.__contains__)
        for run in [list(run) for is_matched, run in runs if not is_matched]:
            previous_index = self.matches.get(run[0] - 1)
            next_index = self.matches.get(run[-1] + 1)
            is_enclosed = previous_index is not None and next_index == previous_index + len(run) + 1
            if previous_index is not None:
                self._match_run(run, previous_index, 1, is_enclosed=is_enclosed)
            if next_index is not None:
                self._match_run(run[::-1], next_index, -1, is_enclosed=is_enclosed)

    def match_displaced_table(self) -> None:
        """Match a table whose positions all changed but kept their shape, as after a wrong CRS or swapped axes."""
        if self.matches or len(self.rows) < MIN_DISPLACED_ROWS:
            return
        row_steps = _measure_steps(self.rows[:SHAPE_SAMPLE_SIZE])
        distinct_step_count = 1 + np.sum(np.diff(np.sort(row_steps)) > SHAPE_TOLERANCE * np.sort(row_steps)[1:])
        if distinct_step_count < max(MIN_DISPLACED_ROWS - 1, len(row_steps) / 3):
            return  # a regular design, which another survey may repeat elsewhere
        row_contents = [(row.identifier, row.content) for row in self.rows]
        stored_contents = [(site.identifier, site.content) for site in self.stored]
        sample_size = len(row_steps) + 1
        for start in range(len(self.stored) - len(self.rows) + 1):
            if stored_contents[start : start + sample_size] != row_contents[:sample_size]:
                continue
            stored_steps = _measure_steps(self.stored[start : start + sample_size])
            has_same_shape = np.allclose(row_steps, stored_steps, rtol=SHAPE_TOLERANCE, atol=DEGREE_TOLERANCE)
            if has_same_shape and stored_contents[start : start + len(self.rows)] == row_contents:
                for index in range(len(self.rows)):
                    self._add_match(index, start + index)
                return

    def find_duplicates(self) -> dict[int, int]:
        """Return, by row, the site at the row's original index whose correction is stored as a separate, later site."""
        duplicates = {}
        for row_index, stored_index in self.matches.items():
            row = self.rows[row_index]
            for step in (1, -1):
                if row_index - step not in self.matches:
                    continue
                candidate_index = self.matches[row_index - step] + step
                if candidate_index not in self.unmatched_stored or candidate_index > stored_index:
                    continue
                site = self.stored[candidate_index]
                is_enclosed = self.matches.get(row_index + step) == candidate_index + step
                is_similar = self._is_similar(row, site) or (row.content == site.content and is_enclosed)
                has_same_identifier = bool(row.identifier) and row.identifier == site.identifier
                if has_same_identifier or (is_similar and not _have_different_identifiers(row, site)):
                    duplicates[row_index] = candidate_index
        return duplicates

    def describe_reused_identifiers(self) -> list[str]:
        stored_identifiers = {site.identifier for site in self.stored if site.identifier}
        reused = [
            row.identifier
            for index, row in enumerate(self.rows)
            if index not in self.matches and row.identifier in stored_identifiers
        ]
        if not reused:
            return []
        return [
            f'Sites with the identifier of a site at another position or date: {len(reused)}, such as "{reused[0]}". '
            "They are separate sites. To correct a site, import its whole table."
        ]

    def _match_by_key(
        self, get_key: Callable[[_Site], Hashable], accepts: Callable[[_Site, _Site], bool] = lambda row, site: True
    ) -> None:
        """Pair unmatched rows and sites with equal keys, in order. A false key matches nothing."""
        if len(self.matches) == len(self.rows):
            return
        candidates: dict[Hashable, list[int]] = defaultdict(list)  # in reverse order, so the first is cheap to remove
        for stored_index in sorted(self.unmatched_stored, reverse=True):
            candidates[get_key(self.stored[stored_index])].append(stored_index)
        for row_index, row in enumerate(self.rows):
            key = None if row_index in self.matches else get_key(row)
            if not key or key not in candidates:
                continue
            indices = candidates[key]
            for offset in range(1, min(len(indices), MAX_CANDIDATES) + 1):
                if accepts(row, self.stored[indices[-offset]]):
                    self._add_match(row_index, indices.pop(-offset))
                    break

    def _match_run(self, run: Sequence[int], anchor_index: int, step: int, *, is_enclosed: bool) -> None:
        """Match `run` to the unmatched sites that follow `anchor_index` in the direction `step`."""
        candidates: list[int] = []
        index = anchor_index + step
        while index in self.unmatched_stored and len(candidates) < len(run) + NEIGHBOUR_SEARCH_MARGIN:
            candidates.append(index)
            index += step
        for offset, row_index in enumerate(run):
            row = self.rows[row_index]
            aligned = candidates[offset : offset + 1]
            nearby = candidates[max(0, offset - NEIGHBOUR_SEARCH_MARGIN) : offset + NEIGHBOUR_SEARCH_MARGIN]
            for stored_index in [*aligned, *nearby]:
                site = self.stored[stored_index]
                if row_index in self.matches or stored_index not in self.unmatched_stored:
                    continue
                if _have_different_identifiers(row, site):
                    continue
                has_same_identifier = bool(row.identifier) and row.identifier == site.identifier
                fills_gap = is_enclosed or (len(candidates) == len(run) and row.content == site.content)
                if (stored_index in aligned and (fills_gap or has_same_identifier)) or self._is_similar(row, site):
                    self._add_match(row_index, stored_index)

    def _is_similar(self, row: _Site, site: _Site) -> bool:
        """Return whether only the date differs, or only the position with further evidence of the same site."""
        is_date_added = bool(row.attributes and row.observed_at and not site.observed_at)
        if row.position == site.position and (row.position or is_date_added):
            return (row.soil, row.attributes) == (site.soil, site.attributes)
        if row.content != site.content:
            return False
        if row.attributes and self.content_counts[row.content] == self.stored_content_counts[row.content] == 1:
            return True
        return not self.is_gridded and (
            _share_coordinate(row.position, site.position, DEGREE_TOLERANCE)
            or _share_coordinate(row.projected_position, site.projected_position, PROJECTED_TOLERANCE)
        )

    def _add_match(self, row_index: int, stored_index: int) -> None:
        self.matches[row_index] = stored_index
        self.unmatched_stored.remove(stored_index)


def _may_be_same_site(row: _Site, site: _Site) -> bool:
    return not _have_different_identifiers(row, site)


def _have_different_identifiers(first: _Site, second: _Site) -> bool:
    return bool(first.identifier and second.identifier) and first.identifier != second.identifier


def _is_gridded(sites: Sequence[_Site]) -> bool:
    """Return whether the sites' coordinates often repeat, in which case a shared coordinate is no evidence."""
    by_position = {site.position: site.projected_position for site in sites if site.position}
    axes = [*zip(*by_position, strict=True), *zip(*np.round(list(by_position.values()), 1), strict=True)]
    return any(len(np.unique(axis, equal_nan=False)) < MIN_DISTINCT_COORDINATE_FRACTION * len(axis) for axis in axes)


def _share_coordinate(first: Coordinates | None, second: Coordinates | None, tolerance: float) -> bool:
    """Compare across axes too, since they may have been swapped."""
    return any(math.isclose(value, other, abs_tol=tolerance) for value in first or () for other in second or ())


def _measure_steps(sites: Sequence[_Site]) -> np.ndarray:
    """Return the distances in degrees between consecutive sites, which are NaN beside a missing position."""
    positions = np.array([site.position or (np.nan, np.nan) for site in sites])
    return np.linalg.norm(np.diff(positions, axis=0), axis=1)
