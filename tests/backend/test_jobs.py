import fcntl
import inspect
from importlib import import_module

import pytest
from django.core.exceptions import ValidationError
from django.utils import timezone

from backend.jobs import runner
from backend.jobs.models import Job
from backend.jobs.registry import JobName, load_handler
from backend.jobs.runner import LOCK_FILE_NAME, MAX_ATTEMPTS, claim_job, execute_job, run_next_job
from backend.jobs.services import enqueue_job

pytestmark = pytest.mark.django_db

# Rows and backups store these names and argument names. Changing one needs a data migration.
STORED_ARGUMENT_NAMES = {
    "curation.apply_bulk_change": {"campaign_id", "change", "ids", "curator_id", "details"},
    "curation.erase_personal_data": {"campaign_id", "table", "pk"},
    "curation.export_model": {"campaign_id", "version_id", "licence"},
    "curation.find_duplicates": {"campaign_id"},
    "curation.import_model": {"campaign_id", "upload_path", "mapping"},
    "curation.import_upload": {"campaign_id", "kind", "path", "name", "add_classes", "options"},
    "curation.preview_upload": {"campaign_id", "upload_id"},
    "curation.withdraw_import": {"campaign_id", "import_id"},
    "labels.update_annotator_weights": {"campaign_id"},
    "learning.train_model": {"campaign_id", "kind", "only_if_changed", "recipe", "seconds", "backbone"},
    "observations.recompute_assumed_times": {"campaign_id"},
    "ops.create_backup": set(),
    "ops.create_demo_survey": {"campaign_id"},
    "soilmaps.create_sampling_plan": {"campaign_id", "pk"},
    "soilmaps.create_soil_map": {"campaign_id", "pk"},
    "spectra.separate_lab_methods": {"campaign_id"},
}
ERRORS = {"bug": KeyError("x"), "input": ValidationError("Invalid file."), "transient": OSError("Disk offline")}


def handle_fake_job(job, error_name):
    if error_name:
        raise ERRORS[error_name]
    return "Finished."


@pytest.fixture(autouse=True)
def fake_handler(monkeypatch):
    monkeypatch.setattr(runner, "load_handler", lambda name: handle_fake_job)


def enqueue_fake_job(error_name=None):
    return enqueue_job(JobName.CREATE_BACKUP, "subject", error_name=error_name)


def expire_leases():
    Job.objects.update(lease_until=timezone.now())


def test_registry_has_every_stored_job_name():
    migration = import_module("backend.jobs.migrations.0004_job_names")

    assert set(JobName) == set(STORED_ARGUMENT_NAMES)
    assert set(migration.JOB_NAMES_BY_PATH.values()) <= set(JobName)


@pytest.mark.parametrize(("name", "argument_names"), STORED_ARGUMENT_NAMES.items())
def test_handler_accepts_stored_arguments(name, argument_names):
    signature = inspect.signature(load_handler(JobName(name)))

    signature.bind(Job(), **dict.fromkeys(argument_names))


@pytest.mark.parametrize(
    ("name", "expected_queue"),
    [(JobName.IMPORT_UPLOAD, "chores"), (JobName.TRAIN_MODEL, "training"), (JobName.CREATE_SOIL_MAP, "maps")],
)
def test_job_name_determines_queue(name, expected_queue):
    job = enqueue_job(name, "subject")

    assert claim_job([expected_queue]) == job


@pytest.mark.parametrize(
    ("error_name", "expected_status", "expected_message"),
    [(None, "done", "Finished."), ("bug", "failed", "KeyError: 'x'"), ("input", "failed", "Invalid file.")],
)
def test_outcome_is_stored(error_name, expected_status, expected_message):
    enqueue_fake_job(error_name)

    execute_job(claim_job())

    job = Job.objects.get()
    assert job.status == expected_status
    assert job.message == expected_message


def test_transient_error_is_retried_after_backoff():
    job = enqueue_fake_job("transient")

    execute_job(claim_job())

    assert claim_job() is None
    expire_leases()
    assert claim_job() == job


def test_subject_has_at_most_one_queued_and_one_running_job():
    first_job = enqueue_fake_job()
    assert enqueue_fake_job() == first_job
    assert claim_job() == first_job

    second_job = enqueue_fake_job()
    assert claim_job() is None
    execute_job(Job.objects.get(pk=first_job.pk))
    assert claim_job() == second_job


def test_expired_attempt_cannot_update_reclaimed_job():
    enqueue_fake_job()
    first_attempt = claim_job()
    expire_leases()

    assert claim_job().attempt_count == 2
    execute_job(first_attempt)
    assert Job.objects.get().status == "running"


def test_job_fails_after_max_attempts():
    enqueue_fake_job()
    for _ in range(MAX_ATTEMPTS):
        assert claim_job()
        expire_leases()

    assert claim_job() is None
    assert Job.objects.get().status == "failed"


def test_lock_file_prevents_concurrent_jobs(settings):
    enqueue_fake_job()
    with (settings.HOME / LOCK_FILE_NAME).open("w") as lock_file:
        fcntl.flock(lock_file, fcntl.LOCK_EX)

        assert not run_next_job()
    assert Job.objects.get().status == "queued"
