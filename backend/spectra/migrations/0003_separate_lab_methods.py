"""Queue a job for each campaign in which results of different methods may share a property.

The job moves them to properties of their own, derives the labels again, and reports what it changed.
"""

from typing import Any

from django.db import migrations

JOB_NAME = "spectra.separate_lab_methods"


def queue_jobs(apps: Any, schema_editor: Any) -> None:
    results = apps.get_model("labels", "LabResult").objects.exclude(method__in=["", "medium not stated"])
    jobs = apps.get_model("jobs", "Job").objects
    for campaign_id, slug in results.values_list("batch__campaign", "batch__campaign__slug").distinct():
        defaults = {"name": JOB_NAME, "arguments": {"campaign_id": campaign_id}}
        jobs.get_or_create(subject=f"separate lab methods {slug}", status="queued", defaults=defaults)


def delete_jobs(apps: Any, schema_editor: Any) -> None:
    apps.get_model("jobs", "Job").objects.filter(name=JOB_NAME).delete()


class Migration(migrations.Migration):
    dependencies = [("jobs", "0004_job_names"), ("spectra", "0002_fill_analyses")]

    operations = [migrations.RunPython(queue_jobs, delete_jobs)]
