"""A version that `create_campaign --from` copied gets a source, which takes over its metrics."""

import re
from typing import Any

from django.db import migrations, models

COPY_REASON = re.compile(r"Copied from (\S+), where it was (\S+)\.")
METRICS_REMARK = " The metrics are from that campaign."


def record_sources(apps: Any, schema_editor: Any) -> None:
    schema_editor.execute("SET CONSTRAINTS ALL IMMEDIATE")
    versions = apps.get_model("learning", "ModelVersion").objects
    versions.filter(promotion_status="promoted").update(served_at=models.F("created_at"))
    for version in versions.filter(dataset__digest=""):
        match = COPY_REASON.match(version.reason)
        version.source = {
            "campaign": match[1] if match else "another campaign",
            "version": match[2] if match else version.kind,
            "trained_on": version.created_at.date().isoformat(),
            "is_synthetic": version.campaign.is_synthetic,
            "licence": "" if match else "not stated",
            "class_counts": {},
            "metrics": version.metrics,
        }
        version.metrics = {}
        version.reason = version.reason.removesuffix(METRICS_REMARK)
        version.save()


def remove_sources(apps: Any, schema_editor: Any) -> None:
    schema_editor.execute("SET CONSTRAINTS ALL IMMEDIATE")
    versions = apps.get_model("learning", "ModelVersion").objects
    versions.exclude(pruned_at=None).update(promotion_status="superseded")  # which cannot be served
    for version in versions.filter(source__isnull=False):
        version.metrics = version.source["metrics"]
        version.reason += METRICS_REMARK
        version.save()


class Migration(migrations.Migration):
    dependencies = [("learning", "0007_shared_dataset_items")]

    operations = [
        migrations.AddField("modelversion", "source", models.JSONField(null=True)),
        migrations.AddField("modelversion", "served_at", models.DateTimeField(null=True)),
        migrations.AddField("modelversion", "pruned_at", models.DateTimeField(null=True)),
        migrations.RunPython(record_sources, remove_sources),
    ]
