"""Contributors who resend until they are acknowledged, and the services to kill meanwhile."""

import hashlib
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import count
from threading import Event
from uuid import uuid4

import httpx

from ml.spectra.synthetic import SyntheticSoil
from tests.support.installation import wait_until
from tests.support.photos import make_leaf_jpeg
from tests.support.spectra import make_scan_csv

SERVICES = ("web", "answers", "chores", "heavy", "beat", "redis", "postgres", "label-studio")
LEAF_INTERVAL = 25  # every 25th submission is a leaf, and the others are scans
RECOVERY_TIMEOUT_SECONDS = 300
SUBMISSIONS = (
    "observations_observation o JOIN observations_observationfile f ON o.id = observation_id "
    "WHERE {in_campaign} AND sender_id > 0"
)


class FaultInjector:
    """A campaign with two contributors, and the record of what the server has acknowledged to them."""

    def __init__(self, installation, slug):
        self.installation = installation
        self.slug = slug
        installation.run("create_campaign", slug, "--share-label-studio")
        [(self.campaign_id,)] = installation.execute_sql(
            "UPDATE campaigns_campaign SET open_task_limit = 10, daily_observations = 100000 WHERE slug = %s "
            "RETURNING id",
            slug,
        )
        self.contributors = [installation.add_contributor(slug, f"farmer-{index}") for index in range(2)]
        self.label_studio = httpx.Client(
            base_url=f"{installation.settings['LABEL_STUDIO_URL']}/api",
            headers={"Authorization": f"Token {installation.settings['LABEL_STUDIO_API_KEY']}"},
            timeout=60,
        )
        self.acknowledged_hashes = {}  # by observation id
        self.error_statuses = []

    def query(self, statement):
        """Run `statement`, in which `{in_campaign}` stands for the condition on this campaign."""
        return self.installation.execute_sql(statement.format(in_campaign=f"campaign_id = {self.campaign_id}"))

    def wait_for_rows(self, statement):
        return wait_until(lambda: self.query(statement), RECOVERY_TIMEOUT_SECONDS)

    def wait_for_no_rows(self, statement):
        wait_until(lambda: not self.query(statement), RECOVERY_TIMEOUT_SECONDS)

    @contextmanager
    def keep_submitting(self, client_count, interval_seconds):
        """Each client submits until the context exits, and pauses `interval_seconds` after an acknowledgement."""
        indices = count()
        is_stopped = Event()

        def run_client():
            while not is_stopped.wait(interval_seconds):
                self.submit_until_acknowledged(next(indices))

        with ThreadPoolExecutor(client_count) as executor:
            clients = [executor.submit(run_client) for _ in range(client_count)]
            try:
                yield
            finally:
                is_stopped.set()
        for client in clients:
            client.result()

    def submit_until_acknowledged(self, index):
        if index % LEAF_INTERVAL == 0:
            kind = "leaf"
            content = make_leaf_jpeg("iron", 100 + index)
        else:
            kind = "spectrum"
            content = make_scan_csv(SyntheticSoil.from_seed(index % 50).scan_dried())
        observation_id = uuid4()
        deadline = time.monotonic() + RECOVERY_TIMEOUT_SECONDS
        while True:
            assert time.monotonic() < deadline
            with suppress(httpx.TransportError):
                response = self.contributors[index % 2].submit(content, wait=0, id=str(observation_id), kind=kind)
                if response.is_success:
                    self.acknowledged_hashes[observation_id] = hashlib.sha256(content).hexdigest()
                    return
                self.error_statuses.append(response.status_code)
            time.sleep(0.3)

    def wait_for_acknowledgements(self, new_count):
        expected_count = len(self.acknowledged_hashes) + new_count
        wait_until(lambda: len(self.acknowledged_hashes) >= expected_count, RECOVERY_TIMEOUT_SECONDS)

    def kill_services(self, *services):
        """Kill the services with their descendants, and wait until PostgreSQL accepts connections again."""
        process_ids = [pid for service in services for pid in self.installation.get_process_ids(service)]
        assert 0 not in process_ids, f"One of {services} is not running."
        for process_id in process_ids:
            with suppress(ProcessLookupError):
                os.kill(process_id, signal.SIGKILL)

        def are_restarted():
            new_ids = map(int, self.installation.run_supervisorctl("pid", *services).split())
            return {0, *process_ids}.isdisjoint(new_ids)

        wait_until(are_restarted)
        wait_until(self.installation.is_database_ready)

    def list_open_tasks(self):
        """Return the remote task id, the observation id and the remote project id of each open task."""
        return self.query(
            "SELECT t.remote_id, observation_id, p.remote_id FROM labeling_reviewtask t JOIN labeling_reviewproject p "
            "ON p.id = project_id WHERE {in_campaign} AND state = 'open' AND t.remote_id > 0 ORDER BY t.id"
        )

    def has_open_remote_task(self):
        tasks = self.list_open_tasks()
        with suppress(httpx.TransportError):
            return bool(tasks) and self.label_studio.get(f"/tasks/{tasks[0][0]}/").is_success
        return False

    def assert_submissions_are_intact(self):
        """Wait for inference. Each acknowledged submission must be stored once, with the bytes that were sent."""
        self.wait_for_no_rows(
            f"SELECT 1 FROM {SUBMISSIONS} AND (NOT is_processed OR priority IS NOT NULL) AND failure = '' LIMIT 1"
        )
        rows = self.query(f"SELECT uuid, path FROM {SUBMISSIONS}")
        files_directory = self.installation.home / "files"
        stored_hashes = {uuid: hashlib.sha256((files_directory / path).read_bytes()).hexdigest() for uuid, path in rows}
        assert len(rows) == len(self.acknowledged_hashes)
        assert stored_hashes == self.acknowledged_hashes
        assert self.query(f"SELECT failure FROM {SUBMISSIONS} AND failure <> ''") == []
        assert set(self.error_statuses) <= {503}
