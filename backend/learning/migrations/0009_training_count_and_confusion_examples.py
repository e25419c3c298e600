from typing import Any

from django.db import migrations, models


def count_training_examples(apps: Any, schema_editor: Any) -> None:
    items = apps.get_model("learning", "DatasetItem").objects
    versions = apps.get_model("learning", "ModelVersion").objects
    for version in versions.filter(pruned_at=None, source__isnull=True):
        training_items = items.filter(
            models.Q(removed_in=None) | models.Q(removed_in__gt=version.dataset_id),
            added_in__campaign=version.campaign_id,
            added_in__kind=version.kind,
            added_in__lte=version.dataset_id,
            split="train",
        )
        versions.filter(pk=version.pk).update(training_count=training_items.count())


class Migration(migrations.Migration):
    dependencies = [("learning", "0008_version_source_and_pruning")]

    operations = [
        migrations.AddField("modelversion", "training_count", models.PositiveIntegerField(null=True)),
        migrations.AddField("modelversion", "confusion_examples", models.JSONField(default=dict, db_default={})),
        migrations.RunPython(count_training_examples, migrations.RunPython.noop),
    ]
