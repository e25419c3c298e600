"""Replace the import path of each job's function by a stable name."""

from typing import Any

from django.db import migrations

JOB_NAMES_BY_PATH = {
    "backend.curation.bulk.run": "curation.apply_bulk_change",
    "backend.curation.duplicates.find": "curation.find_duplicates",
    "backend.curation.personal_data.erase": "curation.erase_personal_data",
    "backend.curation.uploads.run": "curation.import_upload",
    "backend.labels.records.reweigh": "labels.update_annotator_weights",
    "backend.learning.training.train": "learning.train_model",
    "backend.observations.time_zones.recompute_assumed_times": "observations.recompute_assumed_times",
    "backend.soilmaps.runs.make_map": "soilmaps.create_soil_map",
    "backend.soilmaps.runs.make_plan": "soilmaps.create_sampling_plan",
    "ops.backups.schedule.back_up": "ops.create_backup",
}


def convert_paths_to_names(apps: Any, schema_editor: Any) -> None:
    for path, name in JOB_NAMES_BY_PATH.items():
        apps.get_model("jobs", "Job").objects.filter(name=path).update(name=name)


def convert_names_to_paths(apps: Any, schema_editor: Any) -> None:
    for path, name in JOB_NAMES_BY_PATH.items():
        apps.get_model("jobs", "Job").objects.filter(name=name).update(name=path)


class Migration(migrations.Migration):
    dependencies = [("jobs", "0003_queue")]

    operations = [
        migrations.RenameField("job", "function", "name"),
        migrations.RenameField("job", "tries", "attempt_count"),
        migrations.RunPython(convert_paths_to_names, convert_names_to_paths),
    ]
