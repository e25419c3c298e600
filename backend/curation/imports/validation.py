"""The checks of a whole source, which run before anything is stored."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from django.core.exceptions import ValidationError

from backend.campaigns.models import Campaign
from backend.core.commands import format_validation_error
from backend.curation.imports.identities import hash_content
from backend.kinds.imports.items import ImportItem, ImportSourceError
from backend.observations.metadata import validate_metadata


@dataclass
class RepeatedItems:
    """The items that list one observation several times, as a photo in two class directories does. Keys are indices."""

    merged_items: dict[int, ImportItem] = field(default_factory=dict)  # a first listing, with the labels of all
    first_items: dict[int, ImportItem] = field(default_factory=dict)  # the first listing of each later one


class ItemValidator:
    """Validates items while they are read."""

    def __init__(self) -> None:
        self._splits_by_group: dict[str, tuple[str, str]] = {}  # with the source of the group's first item
        self._name_hashes = array("q")

    def validate_items(self, items: Iterable[ImportItem]) -> Iterator[ImportItem]:
        """Yield `items`. Raise ImportSourceError at invalid metadata, or at a group that is in two splits."""
        for item in items:
            try:
                validate_metadata(item.metadata)
            except ValidationError as error:
                raise ImportSourceError(f"{item.source}: {format_validation_error(error)}") from error
            if item.group and item.split:
                self._validate_split(item)
            self._name_hashes.append(hash(item.key or item.file_name))
            yield item

    def find_repeats(self, items: Iterable[ImportItem]) -> RepeatedItems:
        """Find the repeats among the validated `items`. Only files that share a name are read."""
        repeats = RepeatedItems()
        _, inverse, counts = np.unique(self._name_hashes, return_inverse=True, return_counts=True)
        shares_name = counts[inverse] > 1
        if not shares_name.any():
            return repeats
        listings: dict[tuple[str, ...], list[tuple[int, ImportItem]]] = defaultdict(list)
        for index, item in enumerate(items):
            if shares_name[index]:
                identity = (item.key,) if item.key else (item.file_name, hash_content(item))
                listings[identity].append((index, item))
        for (first_index, first_item), *later_listings in listings.values():
            labels = list(first_item.labels)
            for index, item in later_listings:
                repeats.first_items[index] = first_item
                if has_same_details(item, first_item):
                    labels += item.labels
            repeats.merged_items[first_index] = replace(first_item, labels=labels)
        return repeats

    def _validate_split(self, item: ImportItem) -> None:
        first_split, first_source = self._splits_by_group.setdefault(item.group, (item.split, item.source))
        if item.split != first_split:
            raise ImportSourceError(
                f'{item.source}: the group "{item.group}" is in two splits: {item.split} here, and {first_split} '
                f"at {first_source}. A group must be in one split."
            )


def has_same_details(item: ImportItem, other: ImportItem) -> bool:
    return item.metadata == other.metadata and item.attributes == other.attributes


def validate_classes(campaign: Campaign, kind: str, unknown_names: list[str]) -> None:
    """Raise ImportSourceError if there are `unknown_names`, unless the kind's vocabulary is still empty."""
    vocabulary = campaign.get_vocabulary(kind)
    if unknown_names and vocabulary:
        raise ImportSourceError(
            f"The campaign has no class {', '.join(map(repr, unknown_names))}. Its classes are "
            f"{', '.join(vocabulary)}. Correct the names, or have the import add unknown classes.",
            option="add-classes",
        )
