"""Rename the model of window tasks, two of its fields, and the field with a map's metrics."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("soilmaps", "0003_comparable_accuracy")]

    operations = [
        migrations.RenameField(model_name="soilmap", old_name="figures", new_name="metrics"),
        migrations.RenameModel(old_name="OfferedWindow", new_name="WindowTask"),
        migrations.RenameField(model_name="windowtask", old_name="folder", new_name="directory"),
        migrations.RenameField(model_name="windowtask", old_name="is_taken", new_name="is_claimed"),
    ]
