from typing import Any

from django.db import migrations, models

PROPERTIES = [
    ("clay", "Clay", "%"),
    ("silt", "Silt", "%"),
    ("sand", "Sand", "%"),
    ("soc", "SOC", "%"),
    ("ph", "pH in water", ""),
    ("caco3", "CaCO3", "%"),
]


def add_properties(apps: Any, schema_editor: Any) -> None:
    """The terms exist already, without their units, if this migration was reversed."""
    for campaign in apps.get_model("campaigns", "Campaign").objects.all():
        for code, name, unit in PROPERTIES:
            campaign.terms.update_or_create(kind="spectrum", code=code, defaults={"name": name, "unit": unit})


class Migration(migrations.Migration):
    dependencies = [
        ("campaigns", "0001_initial"),
    ]

    operations = [
        migrations.AlterModelOptions(
            name="term",
            options={
                "ordering": ["id"],
                "verbose_name": "class or property",
                "verbose_name_plural": "classes and properties",
            },
        ),
        migrations.AddField(
            model_name="term",
            name="unit",
            field=models.CharField(blank=True, help_text="Of a soil property, such as % or g/kg.", max_length=20),
        ),
        migrations.RunPython(add_properties, migrations.RunPython.noop),
    ]
