from typing import Any

from django.db import migrations
from django.db.models import F

from backend.kinds.leaf import rice
from backend.places.defaults import create_defaults

# The default texts that did not yet mark the steps that suit only rice.
RELEASED_ADVICE = {
    "nitrogen": (
        "Top-dress with urea or another nitrogen fertiliser, in small doses at tillering and as panicles form. "
        "Too much brings pests and lodging."
    ),
    "phosphorus": (
        "Work phosphate fertiliser or manure into the soil before the next planting. It helps little once "
        "tillering is over."
    ),
    "potassium": ("Apply potash by the time that panicles form. Return the straw to the field after harvest."),
    "iron": ("Keep the field flooded if you can, and add compost. A weak ferrous sulphate spray helps meanwhile."),
    "manganese": ("This is rare in flooded fields. Spray with manganese sulphate, add manure, and avoid liming."),
    "zinc": ("Drain the field for a few days, and apply zinc sulphate. Next season, apply it at planting."),
}


def add_defaults(apps: Any, schema_editor: Any) -> None:
    """Add the ranges and rules, and put the observations whose advice they may withhold into the change feed."""
    for campaign in apps.get_model("campaigns", "Campaign").objects.filter(soil_ranges=None, advice_rules=None):
        create_defaults(apps, campaign.pk)
    tested_places = apps.get_model("observations", "Sample").objects.filter(analysis__isnull=False).values("place")
    leaves = apps.get_model("observations", "Observation").objects.filter(kind="leaf", place__in=tested_places)
    leaves.update(status=F("status"))


def mark_rice_steps(apps: Any, schema_editor: Any) -> None:
    """Replace the texts that no curator has edited, and put the observations that show them into the change feed."""
    observations = apps.get_model("observations", "Observation").objects.filter(kind="leaf", is_confirmed=True)
    for code, advice in RELEASED_ADVICE.items():
        terms = apps.get_model("campaigns", "Term").objects.filter(kind="leaf", code=code, advice=advice)
        observations.filter(campaign__in=terms.values("campaign"), current_class=code).update(status=F("status"))
        terms.update(advice=rice.TERM_TEXTS[code]["advice"])


class Migration(migrations.Migration):
    dependencies = [("places", "0001_initial"), ("spectra", "0002_fill_analyses")]

    operations = [
        migrations.RunPython(add_defaults, migrations.RunPython.noop),
        migrations.RunPython(mark_rice_steps, migrations.RunPython.noop),
    ]
