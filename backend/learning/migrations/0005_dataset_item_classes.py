"""Replace the predicted class of dataset items whose label has no class."""

from typing import Any

from django.db import migrations


def set_label_classes(apps: Any, schema_editor: Any) -> None:
    items = apps.get_model("learning", "DatasetItem").objects
    items.filter(label={}).update(current_class="unlabelled")
    items.filter(label__has_key="properties").exclude(label__has_key="label").update(current_class="analysed")


class Migration(migrations.Migration):
    dependencies = [("learning", "0004_repair_predictions")]

    operations = [migrations.RunPython(set_label_classes, migrations.RunPython.noop)]
