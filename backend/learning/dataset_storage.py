"""Storing datasets as changes to their predecessors, and the out-of-fold losses of their items."""

from collections.abc import Mapping, Sequence
from itertools import batched
from typing import NamedTuple

from backend.learning.models import Dataset, DatasetItem, OutOfFoldLosses

WRITE_BATCH_SIZE = 2000


class ItemLosses(NamedTuple):
    loss: float
    baseline_loss: float


def save_dataset(dataset: Dataset, items: Sequence[DatasetItem]) -> Dataset:
    """Save `dataset`, with rows for only those of `items` that its predecessor lacks. Requires `lock_models`."""
    dataset.save()
    new_items = {item.observation_id: item for item in items}
    removed_ids = []
    for stored_item in dataset.items.iterator():  # so far, these are the predecessor's
        item = new_items.get(stored_item.observation_id)
        if item and _get_content(item) == _get_content(stored_item):
            del new_items[item.observation_id]
        else:
            removed_ids.append(stored_item.pk)
    for batch in batched(removed_ids, WRITE_BATCH_SIZE, strict=False):
        DatasetItem.objects.filter(pk__in=batch).update(removed_in=dataset)
    for item in new_items.values():
        item.added_in = dataset
    DatasetItem.objects.bulk_create(new_items.values(), WRITE_BATCH_SIZE)
    return dataset


def save_losses(dataset: Dataset, losses: Mapping[int, ItemLosses]) -> None:
    """Store `losses`, by observation id. They refer to the items, so erasure leaves them linked to nothing."""
    row = OutOfFoldLosses(dataset=dataset, item_ids=[], losses=[], baseline_losses=[])
    for item_id, observation_id in dataset.items.values_list("pk", "observation"):
        if item_losses := losses.get(observation_id):
            row.item_ids.append(item_id)
            row.losses.append(item_losses.loss)
            row.baseline_losses.append(item_losses.baseline_loss)
    row.save()


def load_losses(dataset: Dataset) -> dict[int, ItemLosses]:
    """Return the stored losses by observation id."""
    row = OutOfFoldLosses.objects.filter(dataset=dataset).first()
    if row is None:
        return {}
    observation_ids = dict(dataset.items.values_list("pk", "observation"))
    return {
        observation_ids[item_id]: ItemLosses(loss, baseline_loss)
        for item_id, loss, baseline_loss in zip(row.item_ids, row.losses, row.baseline_losses, strict=True)
        if item_id in observation_ids
    }


def _get_content(item: DatasetItem) -> tuple[object, ...]:
    return item.label, item.current_class, item.group, item.split
