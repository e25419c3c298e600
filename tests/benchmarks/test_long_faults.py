"""Clients submit, imports run and backups are written, while each service is killed, wiped or filled in turn."""

import random
import resource
import subprocess
import zipfile

import pytest

from backend.maps.rollups import TOTAL_LEVEL
from ops.backups.schedule import FILE_PATTERN
from ops.launcher.ports import is_listening
from tests.benchmarks.installations import create_command_installation, queue_site_import, wait_for_next_backup
from tests.benchmarks.test_site_import import CRS, write_sites
from tests.support import servers
from tests.support.faults import RECOVERY_TIMEOUT_SECONDS, SUBMISSIONS, FaultInjector
from tests.support.installation import Installation, wait_until
from tests.support.review import build_choice_result

pytestmark = pytest.mark.benchmark

SITE_COUNT = 4000  # of each import: four batches
BACKUP_HOURS = "0.005"
SUBMISSIONS_PER_FAULT = 30
COUNT_SITES = "SELECT count(*) FROM observations_observation WHERE {in_campaign} AND kind = 'site'"


class SequentialFaultInjector(FaultInjector):
    """Injects each fault at the moment when it can do most damage."""

    def __init__(self, installation, directory):
        super().__init__(installation, "faults")
        self.directory = directory
        self.annotated_ids = set()
        self.imported_site_count = 0

    def list_faults(self, rng):
        faults = [
            self.kill_training_worker,
            self.kill_inference_worker,
            self.kill_default_worker_during_import,
            self.kill_postgres_during_import,
            self.kill_default_worker_during_backup,
            self.kill_label_studio,
            self.fill_storage,
            lambda: self.kill_services("web"),
            lambda: self.kill_services("redis"),
            lambda: self.kill_services("beat"),
        ]
        return rng.sample(faults, len(faults))

    def start_command(self, *arguments):
        command = [self.installation.executable, *arguments]
        output = subprocess.DEVNULL
        return subprocess.Popen(command, env=self.installation.environment, stdout=output, stderr=output)

    def kill_inference_worker(self):
        """Kill it while it holds a batch."""
        self.wait_for_rows("SELECT 1 FROM observations_observation WHERE {in_campaign} AND lease_until > now()")
        self.kill_services("answers")

    def kill_training_worker(self):
        with self.start_command("train", self.slug, "leaf") as process:
            self.wait_for_rows(
                f"SELECT 1 FROM jobs_job WHERE subject = 'train {self.slug} leaf' AND status = 'running'"
            )
            self.kill_services("heavy")
            process.kill()

    def write_new_sites(self):
        path = self.directory / f"sites-{self.imported_site_count}.csv"
        return write_sites(path, SITE_COUNT, first_index=self.imported_site_count)

    def wait_for_first_batch(self):
        self.wait_for_rows(
            "SELECT 1 FROM curation_importentry JOIN curation_import i ON i.id = source_id "
            f"WHERE i.name = 'sites-{self.imported_site_count}.csv' LIMIT 1"
        )
        self.imported_site_count += SITE_COUNT

    def kill_default_worker_during_import(self):
        """The job of an uploaded table must resume by itself."""
        queue_site_import(self.installation, self.slug, self.write_new_sites(), CRS)
        self.wait_for_first_batch()
        self.kill_services("chores")

    def kill_postgres_during_import(self):
        """The command fails, and the operator runs it again."""
        arguments = ["import_data", self.slug, "site", self.write_new_sites(), "--crs", CRS]
        with self.start_command(*arguments):
            self.wait_for_first_batch()
            self.kill_services("postgres")
        self.installation.run(*arguments)

    def kill_default_worker_during_backup(self):
        backup_directory = self.installation.home / "backups"
        earlier_paths = set(backup_directory.glob(".unfinished-*"))
        wait_until(lambda: set(backup_directory.glob(".unfinished-*")) - earlier_paths, RECOVERY_TIMEOUT_SECONDS)
        self.kill_services("chores")

    def kill_label_studio(self):
        """Annotate three tasks, kill Label Studio before they need have been polled, and then delete the project."""
        wait_until(self.has_open_remote_task, RECOVERY_TIMEOUT_SECONDS)
        tasks = self.list_open_tasks()[:3]
        for task_id, observation_id, _ in tasks:
            response = self.label_studio.post(
                f"/tasks/{task_id}/annotations/", json={"result": build_choice_result("iron")}
            )
            response.raise_for_status()
            self.annotated_ids.add(observation_id)
        self.kill_services("label-studio")
        wait_until(lambda: self.list_voted_ids() == sorted(self.annotated_ids), RECOVERY_TIMEOUT_SECONDS)
        wait_until(lambda: is_listening("127.0.0.1", self.label_studio.base_url.port), RECOVERY_TIMEOUT_SECONDS)
        project_id = tasks[0][2]
        # Label Studio's deletion fails if a task arrives in the middle of it.
        wait_until(lambda: self.label_studio.delete(f"/projects/{project_id}/").is_success)

    def fill_storage(self):
        """Limit the web server's file size, so that its writes fail as on a full disk."""
        soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_FSIZE)
        process_ids = self.installation.get_process_ids("web")
        for process_id in process_ids:
            resource.prlimit(process_id, resource.RLIMIT_FSIZE, (1000, hard_limit))
        error_count = len(self.error_statuses)
        try:
            wait_until(lambda: self.error_statuses[error_count:].count(503) > 5)
        finally:
            for process_id in process_ids:
                resource.prlimit(process_id, resource.RLIMIT_FSIZE, (soft_limit, hard_limit))

    def list_voted_ids(self):
        """Return the observation id of each expert vote."""
        rows = self.query(
            "SELECT o.id FROM labels_vote v JOIN observations_observation o ON o.id = observation_id "
            "WHERE {in_campaign} AND source = 'expert' ORDER BY 1"
        )
        return [observation_id for (observation_id,) in rows]


def count_observations(installation):
    """Return the number of observations. The map's rollups must agree, and each file must be in the storage."""
    [(row_count, included_count)] = installation.execute_sql(
        "SELECT count(*), count(*) FILTER (WHERE excluded = '') FROM observations_observation"
    )
    rollup_query = f"SELECT sum(count) FROM maps_rollup WHERE measure = '' AND level = {TOTAL_LEVEL}"
    assert installation.execute_sql(rollup_query) == [(included_count,)]
    paths = installation.execute_sql("SELECT path FROM observations_observationfile")
    assert [path for (path,) in paths if not (installation.home / "files" / path).exists()] == []
    return row_count


def assert_next_backup_restores(installation, empty_installation):
    """Every scheduled backup must be a whole archive, and the next one must hold all observations."""
    wait_for_next_backup(installation)
    expected_count = count_observations(installation)
    installation.stop()
    backup_paths = sorted((installation.home / "backups").glob(FILE_PATTERN))
    for path in backup_paths:
        with zipfile.ZipFile(path) as archive:
            assert archive.testzip() is None
    empty_installation.run("restore", backup_paths[-1])
    assert count_observations(empty_installation) == expected_count


@pytest.mark.parametrize("round_count", [1, 3])
def test_nothing_is_lost_or_doubled(tmp_path, leaf_directory, database_url, report, round_count):
    backup_settings = {"SPADEWORK_BACKUPS": "backups", "SPADEWORK_BACKUP_HOURS": BACKUP_HOURS}
    with Installation(tmp_path / "home", **backup_settings) as installation:
        servers.copy_migrated_label_studio(installation.home / "label-studio")
        installation.start()
        injector = SequentialFaultInjector(installation, tmp_path)
        installation.run("import_data", injector.slug, "leaf", leaf_directory)
        rng = random.Random(round_count)
        faults = [fault for _ in range(round_count) for fault in injector.list_faults(rng)]

        with injector.keep_submitting(client_count=4, interval_seconds=0.5):
            for inject_fault in faults:
                injector.wait_for_acknowledgements(SUBMISSIONS_PER_FAULT)
                inject_fault()

        injector.wait_for_no_rows("SELECT 1 FROM jobs_job WHERE finished_at IS NULL AND subject <> 'backup'")
        injector.assert_submissions_are_intact()
        injector.wait_for_no_rows(f"SELECT 1 FROM {SUBMISSIONS} AND prediction IS NULL LIMIT 1")
        assert injector.query("SELECT subject, message FROM jobs_job WHERE status = 'failed'") == []
        assert injector.query(COUNT_SITES) == [(injector.imported_site_count,)]
        assert injector.query("SELECT name FROM curation_import WHERE state = 'unfinished'") == []
        assert injector.list_voted_ids() == sorted(injector.annotated_ids)
        assert injector.query("SELECT kind FROM learning_currentmodel WHERE {in_campaign}") == [("leaf",)]
        wait_until(injector.has_open_remote_task, RECOVERY_TIMEOUT_SECONDS)
        assert_next_backup_restores(installation, create_command_installation(tmp_path / "restored", database_url))

    report(
        f"{len(faults)} faults, {len(injector.acknowledged_hashes):,} submissions and "
        f"{injector.imported_site_count:,} imported sites: none lost or doubled"
    )
