"""Backups, in the test's own database. The benchmarks restore one onto another running installation."""

import json
import stat
import zipfile

import pytest
from django.core.exceptions import ValidationError
from django.core.management import call_command
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from rest_framework.test import APIClient

from backend.campaigns.services import create_campaign
from backend.core import storage
from backend.jobs.models import Job
from backend.labels.votes import relabel_observation
from backend.soilmaps.models import SoilMap
from ops import checks, tasks
from ops.backups import schedule
from ops.backups.restoring import restore_backup
from ops.backups.writing import write_backup
from tests.support import photos
from tests.support.admin import run_jobs
from tests.support.api import MemberClient
from tests.support.installation import wait_until


def ignore_progress(fraction, activity):
    pass


@pytest.fixture
def use_empty_storage(settings, tmp_path):
    def override_storage():
        settings.STORAGES = settings.STORAGES | {
            "default": settings.STORAGES["default"] | {"OPTIONS": {"location": tmp_path / "files"}}
        }

    return override_storage


def test_restore_reproduces_observations_labels_and_predictions(db, leaf_directory, tmp_path, use_empty_storage):
    def fetch_responses(curator):
        observations = curator.get(f"{curator.root}/observations").json()["results"]
        return (
            observations,
            curator.get(f"{curator.root}/tiles/0/0/0.mvt").content,
            curator.get(observations[0]["files"][0]["original_url"]).content,
        )

    with transaction.atomic():
        curator = MemberClient(create_campaign("rice"), "curator", "curator")
        relabel_observation(
            curator.send(latitude=15, longitude=121, attributes={"note": "tab\t, line\n, \\N and \\."}),
            curator.user,
            "leaf",
            "iron",
        )
        before = fetch_responses(curator)
        write_backup(tmp_path / "backup.zip", ignore_progress)
        with pytest.raises(ValidationError, match="has campaigns"):
            restore_backup(tmp_path / "backup.zip", ignore_progress)
        transaction.set_rollback(True)
    use_empty_storage()
    content = (tmp_path / "backup.zip").read_bytes()
    middle = content.index(before[2][1000:1020])
    for damaged in (content[:-30], content[: len(content) // 2], content[:middle] + b"rot" + content[middle + 3 :]):
        (tmp_path / "damaged.zip").write_bytes(damaged)
        with pytest.raises(ValidationError, match="cut short or damaged"):
            restore_backup(tmp_path / "damaged.zip", ignore_progress)
    assert not (tmp_path / "files").exists()

    restore_backup(tmp_path / "backup.zip", ignore_progress)

    assert fetch_responses(curator) == before
    assert curator.submit().status_code == 201
    assert stat.S_IMODE((tmp_path / "backup.zip").stat().st_mode) == 0o600


def test_older_schema_is_migrated_and_later_schema_is_rejected(db, tmp_path):
    def rewrite_backup(change_manifest):
        with zipfile.ZipFile(tmp_path / "backup.zip") as old, zipfile.ZipFile(tmp_path / "changed.zip", "w") as new:
            manifest = json.loads(old.read("manifest.json"))
            change_manifest(manifest)
            new.writestr("manifest.json", json.dumps(manifest))
            for table, columns in manifest["columns"].items():
                new.writestr(
                    f"tables/{table}",
                    b"\n".join(
                        b"\t".join(row.split(b"\t")[: len(columns)]) for row in old.read(f"tables/{table}").split(b"\n")
                    ),
                )
        return tmp_path / "changed.zip"

    def revert_queue_migration(manifest):
        graph = MigrationExecutor(connection).loader.graph
        later = graph.backwards_plan(("jobs", "0003_queue"))
        manifest["migrations"] = [migration for migration in manifest["migrations"] if tuple(migration) not in later]
        old_names = {"name": "function", "attempt_count": "tries"}
        columns = manifest["columns"]["jobs_job"]
        manifest["columns"] = {"jobs_job": [old_names.get(name, name) for name in columns[: columns.index("queue")]]}

    Job.objects.create(name="f", arguments={}, subject="old", queue="maps")
    write_backup(tmp_path / "backup.zip", ignore_progress)

    with pytest.raises(ValidationError, match="later release"):
        restore_backup(
            rewrite_backup(lambda manifest: manifest["migrations"].append(["jobs", "9999_unknown"])), ignore_progress
        )
    restore_backup(rewrite_backup(revert_queue_migration), ignore_progress)

    assert list(Job.objects.values_list("subject", "queue")) == [("old", "chores")]
    assert not SoilMap.objects.exists()


def test_backup_omits_observations_erased_while_it_runs(owner, tmp_path):
    kept = owner.send()
    erased = owner.send()

    def erase_during_backup(fraction, activity):
        if activity == "Writing the files" and erased.pk:
            storage.delete_directory(erased.files.get().path.rpartition("/")[0])
            erased.delete()

    assert write_backup(tmp_path / "backup.zip", erase_during_backup).startswith("Wrote 1 observations and 1 files")
    assert str(kept.uuid).encode() in zipfile.ZipFile(tmp_path / "backup.zip").read("tables/observations_observation")


def test_scheduled_backup_is_written_by_the_services_and_restores(installation, db, use_empty_storage):
    """Beat wakes a worker, which runs the job in a subprocess. The archive is restored into the test's database."""
    installation.run("create_campaign", "scheduled-backup")
    photo = photos.make_leaf_jpeg(seed=7)
    phone = installation.add_contributor("scheduled-backup")
    observation_id = phone.submit(photo, wait=0).json()["id"]

    def find_archive():
        """Delete archives that lack the observation, which makes the next backup due."""
        assert (
            installation.execute_sql("SELECT message FROM jobs_job WHERE subject = 'backup' AND status = 'failed'")
            == []
        )
        for path in (installation.home / "backups").glob("spadework-*.zip"):
            with zipfile.ZipFile(path) as archive:
                if observation_id.encode() in archive.read("tables/observations_observation"):
                    return path
            path.unlink()
        return None

    archive_path = wait_until(find_archive, timeout=180)
    use_empty_storage()
    call_command("restore", archive_path)

    client = APIClient(headers={"Host": "localhost", "Authorization": phone.headers["Authorization"]})
    observation = client.get(f"/api/v1/campaigns/scheduled-backup/observations/{observation_id}").json()
    assert client.get(observation["files"][0]["original_url"]).getvalue() == photo


def test_scheduled_backup_deletes_the_oldest(campaign, settings, tmp_path):
    settings.BACKUPS = tmp_path
    settings.BACKUPS_KEPT = 2
    settings.BACKUP_HOURS = 0
    for name in ("spadework-2020-01-01T000000.zip", "spadework-2020-01-02T000000.zip", "mine.zip"):
        (tmp_path / name).touch()

    tasks.enqueue_backup_if_due()
    run_jobs()

    settings.BACKUP_HOURS = 24
    assert sorted(path.name[:20] for path in tmp_path.iterdir())[:2] == ["mine.zip", "spadework-2020-01-02"]
    assert len(schedule.list_backups()) == 2
    assert not schedule.is_due()


def test_backup_check_distinguishes_missing_from_late_backups(db, settings, tmp_path):
    settings.BACKUPS = tmp_path
    assert checks.check_backups() == ""  # an installation with no campaign writes none

    create_campaign("rice")
    assert "has no backup yet" in checks.check_backups()

    (tmp_path / "spadework-2020-01-01T000000.zip").touch()
    assert checks.check_backups() == ""
    settings.BACKUP_HOURS = 0
    assert "is late" in checks.check_backups()
