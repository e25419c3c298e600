import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("learning", "0005_dataset_item_classes")]

    operations = [
        migrations.RenameModel("Placement", "SplitAssignment"),
        migrations.RenameField("splitassignment", "side", "split"),
        migrations.RenameField("splitassignment", "side_is_imported", "is_split_imported"),
        migrations.AlterField(
            "splitassignment",
            "observation",
            models.OneToOneField(
                on_delete=django.db.models.deletion.CASCADE,
                primary_key=True,
                related_name="split_assignment",
                serialize=False,
                to="observations.observation",
            ),
        ),
        migrations.RenameModel("Twin", "DuplicateGroupMember"),
        migrations.AlterField(
            "duplicategroupmember",
            "observation",
            models.OneToOneField(
                on_delete=django.db.models.deletion.CASCADE,
                primary_key=True,
                related_name="duplicate_group_member",
                serialize=False,
                to="observations.observation",
            ),
        ),
        migrations.RenameField("dataset", "frozen_at", "created_at"),
        migrations.RenameField("dataset", "left_out", "omitted_count"),
        migrations.AlterField(
            "dataset",
            "omitted_count",
            models.PositiveIntegerField(help_text="Observations whose group has members in another split."),
        ),
        migrations.RenameField("datasetitem", "side", "split"),
        migrations.RenameField("modelversion", "verdict", "promotion_status"),
        migrations.RenameField("modelversion", "figures", "metrics"),
        migrations.AlterField(
            "modelversion",
            "metrics",
            models.JSONField(help_text="By split. Those of the training split come from cross-validation."),
        ),
    ]
