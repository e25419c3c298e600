"""Which observation an import item is: one that an earlier import stored, or a new one."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from uuid import NAMESPACE_URL, UUID, uuid5

from django.db.models import Exists, OuterRef

from backend.campaigns.models import Campaign
from backend.curation.models import Import, ImportEntry
from backend.kinds.base import Kind
from backend.kinds.imports.items import ImportItem, ImportOptions
from backend.kinds.imports.matching import ImportMatches, ImportRecord
from backend.observations.models import Amendment, Observation, ObservationFile
from ml.contract import Json, UnreadableFileError


def derive_uuid(campaign: Campaign, kind: Kind, item: ImportItem, content: bytes) -> UUID:
    """Return the ID that follows from the item's key, or else from the name and `content` of its first file.

    The directory is not part of it, so a photo that is moved to another class remains the same observation. Stored
    observations and tombstones have these IDs, so the derivation must not change.
    """
    identity = item.key or f"{get_file_name(item)}/{hashlib.sha256(content).hexdigest()}"
    return uuid5(NAMESPACE_URL, f"spadework:{campaign.slug}/{kind.name}/{identity}")


def get_file_name(item: ImportItem) -> str:
    """Return the file's name, without the surrogates that stand for undecodable bytes."""
    return item.file_name.encode(errors="replace").decode()


def hash_content(item: ImportItem) -> str:
    try:
        return hashlib.sha256(item.read()).hexdigest()
    except UnreadableFileError:
        return ""  # reported when the item is stored


@dataclass(frozen=True)
class _ItemRecords:
    """The records of `items`, which are built again for each iteration."""

    kind: Kind
    items: Collection[ImportItem]

    def __iter__(self) -> Iterator[ImportRecord]:
        for item in self.items:
            class_code = self.kind.labels.get_class(item.labels[0]) if item.labels else ""
            is_matched_by_content = item.has_file and not item.key
            get_sha256 = partial(hash_content, item) if is_matched_by_content else str
            yield ImportRecord(item.file_name, get_sha256, item.metadata, item.attributes, class_code)


class EarlierImports:
    """The campaign's imported observations of one kind, matched to the items of an import source."""

    def __init__(
        self,
        campaign: Campaign,
        kind: Kind,
        items: Collection[ImportItem],
        options: ImportOptions,
        replaced_import: Import | None,
    ) -> None:
        self._observations = campaign.observations.filter_imported().filter(kind=kind.name)
        self._replaced_import = replaced_import
        self._uuids: list[UUID] = []  # of the stored records
        self.matches = ImportMatches()
        self.is_empty = not self._observations.exists()
        if not self.is_empty and not all(item.key for item in items):
            self.matches = kind.importer.match_items(_ItemRecords(kind, items), self._load_records(), options)

    def resolve_uuids(self, derived_uuids: Mapping[int, UUID]) -> dict[int, UUID]:
        """Return, by item index, the ID of the item's stored observation, or an ID for a new one."""
        stored_indices = self.matches.stored_indices
        uuids = dict(derived_uuids)
        uuids |= {index: self._uuids[stored_indices[index]] for index in uuids if index in stored_indices}
        new_indices = [index for index in uuids if self.matches.is_exhaustive and index not in stored_indices]
        while new_indices:  # a corrected site keeps the ID of its former position
            candidates = Observation.objects.filter(uuid__in=[uuids[index] for index in new_indices])
            taken_uuids = set(candidates.values_list("uuid", flat=True))
            new_indices = [index for index in new_indices if uuids[index] in taken_uuids]
            uuids |= {index: uuid5(uuids[index], "next") for index in new_indices}
        return uuids

    def get_obsolete_uuid(self, item_index: int) -> UUID | None:
        """Return the ID of the observation that the item makes obsolete, as a scan with corrected readings does."""
        stored_index = self.matches.replaced_indices.get(item_index)
        return None if stored_index is None else self._uuids[stored_index]

    def _load_records(self) -> Iterator[ImportRecord]:
        """Yield the imported observations in the order of their import."""
        corrections: dict[int, Json] = defaultdict(dict)
        amendments = Amendment.objects.filter(observation__in=self._observations, author=None).order_by("id")
        for pk, changes in amendments.values_list("observation", "changes").iterator():
            corrections[pk] |= changes
        files = ObservationFile.objects.filter(observation__in=self._observations, number=1)
        first_files = {pk: (name, sha256) for pk, name, sha256 in files.values_list("observation", "name", "sha256")}
        replaced_id = self._replaced_import.pk if self._replaced_import else 0
        replaced_entries = ImportEntry.objects.filter(source=replaced_id, observation=OuterRef("pk"), is_listed=True)
        rows = self._observations.order_by("id").values_list(
            "pk", "uuid", "metadata", "attributes", "current_class", Exists(replaced_entries)
        )
        for pk, uuid, metadata, attributes, class_code, is_replaced in rows.iterator():
            self._uuids.append(uuid)
            file_name, sha256 = first_files.get(pk, ("", ""))
            metadata |= corrections.get(pk, {})
            yield ImportRecord(file_name, partial(str, sha256), metadata, attributes, class_code, is_replaced)
