import django.contrib.postgres.fields
import django.db.models.deletion
import django.db.models.functions.text
from django.db import migrations, models

import backend.places.models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("campaigns", "0012_leaf_questions"),
    ]

    operations = [
        migrations.CreateModel(
            name="AdviceRule",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True,
                        primary_key=True,
                        serialize=False,
                        verbose_name="ID",
                    ),
                ),
                (
                    "classes",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(max_length=64),
                        blank=True,
                        default=list,
                        help_text="Codes, separated by commas. Leave it empty to match with any class or none.",
                        verbose_name="leaf classes",
                    ),
                ),
                (
                    "effect",
                    models.CharField(
                        choices=[
                            ("withhold", "Withhold the class's advice"),
                            ("add", "Add advice"),
                        ],
                        default="withhold",
                        max_length=10,
                    ),
                ),
                (
                    "text",
                    models.TextField(
                        help_text="For the farmer: the advice to add, or why it is withheld.",
                        max_length=500,
                    ),
                ),
                ("is_active", models.BooleanField(default=True, verbose_name="active")),
                (
                    "campaign",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="advice_rules",
                        to="campaigns.campaign",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="SoilCondition",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True,
                        primary_key=True,
                        serialize=False,
                        verbose_name="ID",
                    ),
                ),
                (
                    "property",
                    models.CharField(
                        help_text="The code of one of the campaign's properties, or of a standard one such as olsen_p. For a level, also a soil range's analyte.",
                        max_length=64,
                    ),
                ),
                (
                    "comparison",
                    models.CharField(
                        choices=[
                            ("low", "is low"),
                            ("not_low", "is adequate or high"),
                            ("adequate", "is adequate"),
                            ("high", "is high"),
                            ("below", "is below"),
                            ("above", "is above"),
                        ],
                        max_length=10,
                    ),
                ),
                (
                    "limit",
                    models.FloatField(
                        blank=True,
                        help_text="For below and above.",
                        null=True,
                        validators=[backend.places.models.validate_finite],
                    ),
                ),
                (
                    "unit",
                    models.CharField(
                        blank=True,
                        help_text="Of the limit. By default the property's.",
                        max_length=20,
                    ),
                ),
                (
                    "rule",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="conditions",
                        to="places.advicerule",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="SoilRange",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True,
                        primary_key=True,
                        serialize=False,
                        verbose_name="ID",
                    ),
                ),
                (
                    "property",
                    models.CharField(
                        help_text="The code of one of the campaign's properties, or of a standard one such as olsen_p.",
                        max_length=64,
                    ),
                ),
                (
                    "method",
                    models.CharField(
                        blank=True,
                        help_text="If set, only for results whose method names it.",
                        max_length=200,
                    ),
                ),
                (
                    "name",
                    models.CharField(
                        help_text="In plain words, for the farmer's report.",
                        max_length=100,
                    ),
                ),
                (
                    "analyte",
                    models.CharField(
                        blank=True,
                        help_text="A code that several methods share, such as p, by which rules match them.",
                        max_length=64,
                    ),
                ),
                (
                    "unit",
                    models.CharField(
                        blank=True,
                        help_text="Of the two limits. By default the property's.",
                        max_length=20,
                    ),
                ),
                (
                    "low_below",
                    models.FloatField(
                        blank=True,
                        null=True,
                        validators=[backend.places.models.validate_finite],
                    ),
                ),
                (
                    "high_above",
                    models.FloatField(
                        blank=True,
                        null=True,
                        validators=[backend.places.models.validate_finite],
                    ),
                ),
                (
                    "source",
                    models.CharField(
                        blank=True,
                        help_text="Where the limits come from.",
                        max_length=300,
                    ),
                ),
                (
                    "campaign",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="soil_ranges",
                        to="campaigns.campaign",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
                "constraints": [
                    models.UniqueConstraint(
                        models.F("campaign"),
                        models.F("property"),
                        django.db.models.functions.text.Lower("method"),
                        name="one_range_per_method",
                        violation_error_message="The campaign already has a range for this property and method.",
                    )
                ],
            },
        ),
    ]
