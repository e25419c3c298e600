"""Link superseded batches to their successors, and reinstate those that only shared a file name and a few samples.

Whether `replaces` was given is not stored. A successor with the same name is taken for an unrelated sheet if the
shared samples are fewer than half of each batch. Either state is valid in the earlier schema, so reversal is a no-op.
"""

from datetime import timedelta
from typing import Any

from django.db import migrations
from django.db.models.functions import Upper

MAX_RECORDING_DURATION = timedelta(minutes=10)  # from the successor's creation to its predecessor's change of state
BACKLOG_PRIORITY = 2


def get_keys(batch: Any) -> set[str]:
    return set(batch.results.values_list("key", flat=True))


def is_unrelated_sheet(batch: Any, successor: Any) -> bool:
    keys = get_keys(batch)
    successor_keys = get_keys(successor)
    shared_count = len(keys & successor_keys)
    has_same_name = batch.name.upper() == successor.name.upper()
    return has_same_name and 0 < shared_count < min(len(keys), len(successor_keys)) / 2


def reinstate_batches(apps: Any, schema_editor: Any) -> None:
    batches = apps.get_model("labels", "LabBatch").objects
    observations = apps.get_model("observations", "Observation").objects
    for batch in batches.filter(state="superseded").order_by("id"):
        later_batches = batches.filter(campaign=batch.campaign_id, pk__gt=batch.pk).order_by("id")
        window = (batch.changed_at - MAX_RECORDING_DURATION, batch.changed_at)
        successor = later_batches.filter(created_at__range=window, is_library=False).last()
        if not successor:
            continue
        was_resent = later_batches.filter(digest=batch.digest).exists()
        if was_resent or not is_unrelated_sheet(batch, successor):
            batches.filter(pk=batch.pk).update(superseded_by=successor)
            continue
        batch.state = "in_force"
        batch.save()  # a new `changed_at` starts a retraining
        # The answer worker relabels each scan that it processes.
        observations.annotate(key=Upper("sample__code")).filter(
            campaign=batch.campaign_id,
            key__in=batch.results.values("key"),
            kind="spectrum",
            priority=None,
            is_read=True,
            failure="",
        ).update(priority=BACKLOG_PRIORITY)


class Migration(migrations.Migration):
    dependencies = [("labels", "0006_batch_superseded_by")]

    operations = [migrations.RunPython(reinstate_batches, migrations.RunPython.noop)]
