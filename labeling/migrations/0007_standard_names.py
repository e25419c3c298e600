from typing import Any

import django.db.models.deletion
from django.db import migrations, models


def rename_spoilt_state(apps: Any, schema_editor: Any) -> None:
    apps.get_model("labeling", "ReviewTask").objects.filter(state="spoilt").update(state="invalid")


def restore_spoilt_state(apps: Any, schema_editor: Any) -> None:
    apps.get_model("labeling", "ReviewTask").objects.filter(state="invalid").update(state="spoilt")


class Migration(migrations.Migration):
    dependencies = [("labeling", "0006_annotation_versions")]

    operations = [
        migrations.RenameField("reviewproject", "setup_digest", "config_digest"),
        migrations.RenameField("reviewproject", "read_until", "poll_cursor"),
        migrations.RenameField("reviewproject", "fully_read_at", "full_poll_at"),
        migrations.RenameField("reviewproject", "foreign_tasks", "foreign_task_count"),
        migrations.RenameField("reviewproject", "strangers", "unknown_annotators"),
        migrations.RenameField("reviewproject", "problem", "last_error"),
        migrations.RenameField("reviewproject", "ranked_for", "ranked_model_version"),
        migrations.RenameField("reviewproject", "ranked_up_to", "ranked_max_observation_id"),
        migrations.RenameField("reviewtask", "votes", "vote_count"),
        migrations.RenameField("reviewtask", "annotations", "annotation_count"),
        migrations.AlterField(
            model_name="reviewtask",
            name="state",
            field=models.CharField(
                choices=[
                    ("open", "Open"),
                    ("skipped", "Skipped"),
                    ("shared", "Shared"),
                    ("voted", "Voted"),
                    ("invalid", "Invalid"),
                    ("gone", "Gone"),
                    ("withdrawn", "Withdrawn"),
                ],
                default="open",
                max_length=10,
            ),
        ),
        migrations.RenameModel("Copy", "DuplicateLink"),
        migrations.RenameField("duplicatelink", "passed_at", "label_changed_at"),
        migrations.AlterField(
            model_name="duplicatelink",
            name="observation",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.CASCADE,
                primary_key=True,
                related_name="duplicate_link",
                serialize=False,
                to="observations.observation",
            ),
        ),
        migrations.RunPython(rename_spoilt_state, restore_spoilt_state),
    ]
