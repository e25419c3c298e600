import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("learning", "0002_curation")]

    operations = [
        migrations.AddField("datasetitem", "out_of_fold_loss", models.FloatField(editable=False, null=True)),
        migrations.AddField("datasetitem", "baseline_loss", models.FloatField(editable=False, null=True)),
        migrations.AlterField(
            "modelversion",
            "verdict",
            models.CharField(
                choices=[
                    ("promoted", "Promoted"),
                    ("refused", "Refused"),
                    ("held", "Held back by a pin"),
                    ("pending", "Waiting for a curator"),
                    ("superseded", "Superseded before approval"),
                ],
                max_length=10,
            ),
        ),
        migrations.CreateModel(
            name="AdviceEvidence",
            fields=[
                (
                    "version",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="advice_evidence",
                        serialize=False,
                        to="learning.modelversion",
                    ),
                ),
                (
                    "inherited_from",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="learning.modelversion",
                    ),
                ),
                ("threshold", models.FloatField(null=True)),
                ("photo_count", models.PositiveIntegerField(default=0)),
                ("correct_count", models.PositiveIntegerField(default=0)),
                ("missing_label_count", models.PositiveIntegerField(default=14)),
                ("failing_classes", models.JSONField(default=list)),
                ("is_validated", models.BooleanField(default=False)),
            ],
        ),
    ]
