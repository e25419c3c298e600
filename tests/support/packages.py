"""Exporting, importing and running model packages in the test's process."""

import csv
import io

from django.core.files.base import ContentFile
from django.core.management import call_command

from backend.curation.model_packages.requests import request_model_import
from backend.jobs.runner import claim_job, execute_job
from ml.packages.archive import ModelPackage
from ml.packages.kinds import get_package_kind
from ml.packages.trial import try_package
from ops.prediction.command import run_predict_command


def run_trial_in_process(path, kind, encoder):
    """A replacement for `run_trial` that saves the start of a subprocess."""
    content, *_ = get_package_kind(kind).generate_trial_inputs()
    try_package(ModelPackage.read(path), encoder.encode([[io.BytesIO(content)]]))


def export_model(directory, slug, kind, *options):
    path = directory / f"{slug}-{kind}.zip"
    call_command("export_model", slug, kind, "--out", path, *options, stdout=io.StringIO())
    return path


def run_job():
    job = claim_job(["training"])
    execute_job(job)
    job.refresh_from_db()
    return job


def import_model(campaign, path, **mapping):
    request_model_import(campaign, ContentFile(path.read_bytes()), mapping)
    return run_job()


def predict_to_rows(package_path, path):
    output_path = package_path.with_suffix(".csv")
    run_predict_command([str(package_path), str(path), "--out", str(output_path)])
    return list(csv.DictReader(output_path.read_text().splitlines()))
