"""Matches the items of a corrected source to the observations that earlier imports stored."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from ml.contract import Json
from ml.metadata import ObservationMetadata

SCAN_KEY_FIELDS = ("sample", "soil_state", "instrument", "observed_at")


class ImportRecord(NamedTuple):
    """An item of the source, or an imported observation with the corrections of later imports."""

    file_name: str
    get_sha256: Callable[[], str]
    metadata: ObservationMetadata
    attributes: Json
    class_code: str
    is_replaced: bool = False  # it belongs to the import that the source is declared to replace


@dataclass
class ImportMatches:
    """Indices into the items and the stored records. Other items are identified by their file's name and content."""

    stored_indices: dict[int, int] = field(default_factory=dict)  # by item: the same observation
    replaced_indices: dict[int, int] = field(default_factory=dict)  # by item: an obsolete observation to exclude
    is_exhaustive: bool = False  # the other items are distinct from every stored observation
    warnings: list[str] = field(default_factory=list)


def match_files(item_records: Iterable[ImportRecord], stored_records: Iterable[ImportRecord]) -> ImportMatches:
    """Find renamed files and corrected scans: in the replaced import, or if at least half the source is unchanged."""
    items = list(item_records)
    stored = list(stored_records)
    matches = ImportMatches()
    is_replacing = any(record.is_replaced for record in stored)
    stored_names = {record.file_name for record in stored}
    if not is_replacing and 2 * sum(item.file_name in stored_names for item in items) < len(items):
        return matches  # without reading any file
    stored_keys = [(record.file_name, record.get_sha256()) for record in stored]
    item_keys = [(item.file_name, item.get_sha256()) for item in items]
    unchanged_keys = set(stored_keys) & set(item_keys)
    changed_items = [index for index, key in enumerate(item_keys) if key not in unchanged_keys]
    if not is_replacing and 2 * len(changed_items) > len(items):
        return matches
    absent_by_content = {
        sha256: index
        for index, (file_name, sha256) in enumerate(stored_keys)
        if sha256 and (file_name, sha256) not in unchanged_keys and stored[index].is_replaced == is_replacing
    }
    for index in changed_items:
        _, sha256 = item_keys[index]
        if sha256 in absent_by_content:
            matches.stored_indices[index] = absent_by_content.pop(sha256)
    absent_by_scan = {_get_scan_key(stored[index]): index for index in sorted(absent_by_content.values())}
    for index, item in enumerate(items):
        if "sample" in item.metadata and index not in matches.stored_indices and _get_scan_key(item) in absent_by_scan:
            matches.replaced_indices[index] = absent_by_scan.pop(_get_scan_key(item))
    return matches


def _get_scan_key(record: ImportRecord) -> tuple[object, ...]:
    return record.file_name, *map(record.metadata.get, SCAN_KEY_FIELDS)
