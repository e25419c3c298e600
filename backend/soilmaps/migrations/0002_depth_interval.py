"""Give soil maps a depth interval, which is part of their version key. Stored maps keep their version numbers."""

import re
from collections import defaultdict
from typing import Any

from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

DEFAULT_DEPTH_CM = (0, 30)


def depends_on_depth(apps: Apps, soil_map: Any) -> bool:
    """Return whether the map's training points were selected by depth."""
    target = soil_map.settings["target"]
    code = re.sub(r"[\W_]+", "_", target.lower()).strip("_")
    if code == "horizon":
        return True
    campaign_id = soil_map.campaign_id
    if not apps.get_model("campaigns.Term").objects.filter(campaign=campaign_id, kind="spectrum", code=code).exists():
        return False
    sites = apps.get_model("observations.Observation").objects.filter(
        campaign=campaign_id, sender=None, attributes__has_key=target
    )
    results = apps.get_model("labels.LabResult").objects.filter(batch__campaign=campaign_id, property__code=code)
    return soil_map.selection["with_scans"] or results.exists() or not sites.exists()


def set_depths(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    for soil_map in apps.get_model("soilmaps.SoilMap").objects.all():
        if not soil_map.selection:
            continue
        depth_cm = (soil_map.selection["top_cm"], soil_map.selection["bottom_cm"])
        if depth_cm != DEFAULT_DEPTH_CM or depends_on_depth(apps, soil_map):
            soil_map.top_cm, soil_map.bottom_cm = depth_cm
            soil_map.save(update_fields=["top_cm", "bottom_cm"])
    schema_editor.connection.check_constraints()  # pending triggers would block the next ALTER TABLE


def renumber_versions(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Make version numbers unique for each name, as the earlier constraint requires."""
    last_versions: dict[tuple[int, str], int] = defaultdict(int)
    for soil_map in apps.get_model("soilmaps.SoilMap").objects.order_by("id"):
        key = (soil_map.campaign_id, soil_map.name)
        soil_map.version = max(soil_map.version, last_versions[key] + 1)
        soil_map.save(update_fields=["version"])
        last_versions[key] = soil_map.version
    schema_editor.connection.check_constraints()


class Migration(migrations.Migration):
    dependencies = [("labels", "0002_scans"), ("soilmaps", "0001_initial")]

    operations = [
        migrations.RemoveConstraint(model_name="soilmap", name="one_map_per_version"),
        migrations.AddField(
            model_name="soilmap",
            name="top_cm",
            field=models.FloatField(help_text="Of the mapped depth interval. Null if the map has none.", null=True),
        ),
        migrations.AddField(model_name="soilmap", name="bottom_cm", field=models.FloatField(null=True)),
        migrations.RunPython(set_depths, renumber_versions),
        migrations.AddConstraint(
            model_name="soilmap",
            constraint=models.UniqueConstraint(
                fields=("campaign", "name", "top_cm", "bottom_cm", "version"),
                name="one_map_per_version",
                nulls_distinct=False,
            ),
        ),
    ]
