"""Add the independent accuracy to stored headlines, and correct the one-sided p-value in stored summaries."""

import re
from typing import Any

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

INDEPENDENT = re.compile(r"^Independent points, [\d,]+ points: (\w+ \S+ \([^)]*\))", re.MULTILINE)
BEFORE = re.compile(r"^Independent points, before the edit, [\d,]+ points: accuracy (\S+)", re.MULTILINE)
EDIT = re.compile(r"(It fixed (\d+) independent points and broke (\d+)) \(p = ([^)]+)\)")


def rewrite_edit(match: re.Match[str]) -> str:
    """A stored p-value tested only for a gain. The per-block losses that a two-sided test needs were not stored."""
    sentence, fixed, broken, p_value = match.groups()
    if int(fixed) == int(broken):
        return f"{sentence}, so accuracy is unchanged"
    if int(fixed) < int(broken):
        return f"{sentence}, so accuracy fell"
    if p_value == "1":  # all points were in one block
        return f"{sentence}, so accuracy rose"
    return f"{sentence}, so accuracy rose (one-sided p = {p_value})"


def repair_summaries(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    historical_model: Any = apps.get_model("soilmaps.SoilMap")
    for soil_map in historical_model.objects.filter(figures__has_key="headline"):
        headline = soil_map.figures["headline"]
        independent = INDEPENDENT.search(soil_map.summary)
        if independent and "Independent points" not in headline:
            headline += f". Independent points: {independent[1]}"
        before = BEFORE.search(soil_map.summary)
        if before and "Before the edit" not in headline:
            headline += f". Before the edit: {before[1]}"
        soil_map.figures["headline"] = headline
        soil_map.summary = EDIT.sub(rewrite_edit, soil_map.summary)
        soil_map.save(update_fields=["figures", "summary"])


class Migration(migrations.Migration):
    dependencies = [("soilmaps", "0002_depth_interval")]

    operations = [migrations.RunPython(repair_summaries, migrations.RunPython.noop)]
