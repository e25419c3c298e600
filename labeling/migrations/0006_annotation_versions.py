import django.contrib.postgres.indexes
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("labeling", "0005_existing_accounts"),
        ("observations", "0009_place_ancestors"),
    ]

    operations = [
        migrations.AddField(
            model_name="reviewtask",
            name="annotation_versions",
            field=models.JSONField(default=dict),
        ),
        migrations.AddIndex(
            model_name="reviewtask",
            index=django.contrib.postgres.indexes.GinIndex(
                fields=["annotation_versions"], name="task_annotation_versions", opclasses=["jsonb_path_ops"]
            ),
        ),
    ]
