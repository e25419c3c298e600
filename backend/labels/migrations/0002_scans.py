import django.db.models.deletion
import django.db.models.functions.text
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("campaigns", "0002_scans"),
        ("labels", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AlterField(
            model_name="label",
            name="source",
            field=models.CharField(
                choices=[("expert", "Expert"), ("import", "Import"), ("lab", "Lab"), ("contributor", "Contributor")],
                max_length=20,
            ),
        ),
        migrations.AlterField(
            model_name="vote",
            name="source",
            field=models.CharField(
                choices=[("expert", "Expert"), ("import", "Import"), ("lab", "Lab"), ("contributor", "Contributor")],
                max_length=20,
            ),
        ),
        migrations.CreateModel(
            name="LabBatch",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=200)),
                ("is_library", models.BooleanField(default=False)),
                ("digest", models.CharField(max_length=64)),
                (
                    "state",
                    models.CharField(
                        choices=[("in_force", "In Force"), ("superseded", "Superseded"), ("withdrawn", "Withdrawn")],
                        default="in_force",
                        max_length=12,
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("changed_at", models.DateTimeField(auto_now=True)),
                (
                    "author",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "campaign",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="lab_batches", to="campaigns.campaign"
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "lab batches",
            },
        ),
        migrations.CreateModel(
            name="LabResult",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("code", models.CharField(max_length=64, verbose_name="sample code")),
                (
                    "key",
                    models.GeneratedField(
                        db_index=True,
                        db_persist=True,
                        expression=django.db.models.functions.text.Upper("code"),
                        output_field=models.TextField(),
                    ),
                ),
                ("value", models.FloatField(help_text="In the property's unit.")),
                ("stated_value", models.FloatField()),
                ("stated_unit", models.CharField(blank=True, max_length=20)),
                ("qualifier", models.CharField(blank=True, help_text="< or >, if the value is a limit.", max_length=1)),
                ("method", models.CharField(blank=True, max_length=200)),
                (
                    "batch",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="results", to="labels.labbatch"
                    ),
                ),
                (
                    "property",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="campaigns.term"
                    ),
                ),
            ],
        ),
    ]
