import django.contrib.gis.db.models.fields
import django.db.models.deletion
import django.db.models.functions.text
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("campaigns", "0002_scans"),
        ("observations", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="observation",
            name="instrument",
            field=models.CharField(blank=True, help_text="A code, which may not be registered.", max_length=64),
        ),
        migrations.AddField(
            model_name="observation",
            name="position_is_borrowed",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="observation",
            name="soil_state",
            field=models.CharField(blank=True, choices=[("field", "Field"), ("dried", "Dried")], max_length=10),
        ),
        migrations.AddField(
            model_name="sample",
            name="is_standard",
            field=models.BooleanField(
                default=False,
                help_text="Its scans give instruments their correction factors.",
                verbose_name="is an internal soil standard",
            ),
        ),
        migrations.AddField(
            model_name="sample",
            name="located_by",
            field=models.ForeignKey(
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="sample",
            name="position",
            field=django.contrib.gis.db.models.fields.PointField(
                blank=True, help_text="Its place's, if empty.", null=True, srid=4326
            ),
        ),
        migrations.AddField(
            model_name="sample",
            name="sent_at",
            field=models.DateTimeField(blank=True, null=True, verbose_name="sent to the lab"),
        ),
        migrations.AlterField(
            model_name="observation",
            name="position_source",
            field=models.CharField(
                blank=True,
                choices=[
                    ("request", "Request"),
                    ("exif", "EXIF"),
                    ("file", "File"),
                    ("sample", "Sample"),
                    ("amendment", "Amendment"),
                ],
                max_length=10,
            ),
        ),
        migrations.AlterField(
            model_name="observation",
            name="time_source",
            field=models.CharField(
                blank=True,
                choices=[
                    ("request", "Request"),
                    ("exif", "EXIF"),
                    ("file", "File"),
                    ("sample", "Sample"),
                    ("amendment", "Amendment"),
                ],
                max_length=10,
            ),
        ),
        migrations.CreateModel(
            name="Instrument",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("code", models.CharField(max_length=64)),
                (
                    "axis_unit",
                    models.CharField(
                        blank=True,
                        choices=[("nm", "nm"), ("um", "um"), ("cm-1", "cm-1")],
                        help_text="For files that do not say.",
                        max_length=10,
                    ),
                ),
                (
                    "quantity",
                    models.CharField(
                        blank=True,
                        choices=[("fraction", "fraction"), ("percent", "percent"), ("absorbance", "absorbance")],
                        help_text="For files that do not say.",
                        max_length=10,
                    ),
                ),
                (
                    "from_nm",
                    models.FloatField(
                        blank=True, help_text="With its range, the next model is fitted for it.", null=True
                    ),
                ),
                ("to_nm", models.FloatField(blank=True, null=True)),
                (
                    "is_reference",
                    models.BooleanField(
                        default=False,
                        help_text="Its scans of a standard are the benchmark to which others are corrected.",
                    ),
                ),
                ("changed_at", models.DateTimeField(auto_now=True)),
                (
                    "campaign",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="instruments", to="campaigns.campaign"
                    ),
                ),
                (
                    "holder",
                    models.ForeignKey(
                        blank=True,
                        help_text="Besides curators', this person's scans of a standard count.",
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        models.F("campaign"),
                        django.db.models.functions.text.Upper("code"),
                        name="one_instrument_per_code",
                    )
                ],
            },
        ),
    ]
