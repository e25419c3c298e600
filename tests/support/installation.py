"""A real installation, driven from outside as its users drive it."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from uuid import uuid4

import httpx
import psycopg

from ops.launcher.ports import find_free_port

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)


def wait_until(get_result, timeout=90):
    """Poll `get_result`, and return its first true result. Fail after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while True:
        result = get_result()
        if result:
            return result
        assert time.monotonic() < deadline, f"still {result!r} after {timeout} s"
        time.sleep(0.1)


def sign_in(page, installation, admin_page):
    page.goto(f"{installation.url}/admin/{admin_page}")
    page.fill("#id_username", "admin@spadework.invalid")
    page.fill("#id_password", installation.settings["FIRST_PASSWORD"])
    page.keyboard.press("Enter")


class Installation:
    def __init__(self, home, executable=None, **environment):
        self.home = Path(home)
        self.executable = executable or Path(sys.executable).with_name("spadework")
        inherited = {name: value for name, value in os.environ.items() if name != "DJANGO_SETTINGS_MODULE"}
        self.environment = inherited | {"SPADEWORK_HOME": str(home)} | environment
        self.port = find_free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.process = None
        self.command_server = None

    def start(self, *options, command=None):
        """Run `spadework up`, or `command` in its place, and wait until it is ready."""
        log = self.home.with_name(f"{self.home.name}.log")
        command = [*(command or [self.executable, "up"]), "--port", str(self.port), *options]
        with log.open("w") as output:
            self.process = subprocess.Popen(
                ["setpriv", "--pdeathsig", "TERM", *command],
                env=self.environment,
                cwd=self.home.parent,
                stdout=output,
                stderr=output,
            )
        wait_until(lambda: "is ready" in log.read_text() or self.process.poll() is not None, timeout=1500)
        self.startup_output = log.read_text()
        assert self.process.poll() is None, self.startup_output
        self.settings = json.loads((self.home / "services.json").read_text())
        self.settings |= json.loads((self.home / "secrets.json").read_text())

    def start_command_server(self):
        """From here on, `run` forks its commands from one process. `run_unchecked` still runs the executable."""
        self.command_server = subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("command_server.py")],
            env=self.environment,
            cwd=self.home.parent,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def stop(self):
        if self.command_server:
            self.command_server.communicate()
            self.command_server = None
        if self.process:
            self.process.send_signal(signal.SIGINT)
            self.process.wait(90)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def run_unchecked(self, *arguments):
        command = [self.executable, *map(str, arguments)]
        return subprocess.run(command, env=self.environment, cwd=self.home.parent, capture_output=True, text=True)

    def run(self, *arguments):
        if self.command_server:
            print(json.dumps([str(argument) for argument in arguments]), file=self.command_server.stdin, flush=True)
            result = subprocess.CompletedProcess(arguments, *json.loads(self.command_server.stdout.readline()))
        else:
            result = self.run_unchecked(*arguments)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def run_supervisorctl(self, *arguments):
        command = [sys.executable, "-m", "supervisor.supervisorctl", "-c", self.home / "supervisord.conf", *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    def get_process_ids(self, service):
        """Return the ids of a service's process and of its descendants."""
        process_ids = [int(self.run_supervisorctl("pid", service))]
        for pid in process_ids:
            for children in Path(f"/proc/{pid}/task").glob("*/children"):
                process_ids += map(int, children.read_text().split())
        return process_ids

    def execute_sql(self, query, *parameters):
        with psycopg.connect(self.settings["DATABASE_URL"], autocommit=True) as database:
            cursor = database.execute(query, parameters or None)
            return cursor.fetchall() if cursor.description else []

    def is_database_ready(self):
        return psycopg.pq.PGconn.ping(self.settings["DATABASE_URL"].encode()) == psycopg.pq.Ping.OK

    def wait_for_review_project(self, slug, kind, task_count):
        """Wait until the project has `task_count` tasks in Label Studio, and return its URL."""
        query = (
            "SELECT p.url FROM labeling_reviewtask t JOIN labeling_reviewproject p ON p.id = t.project_id "
            "JOIN campaigns_campaign c ON c.id = p.campaign_id WHERE slug = %s AND kind = %s AND t.remote_id > 0 "
            "GROUP BY p.url HAVING count(*) = %s AND p.url <> ''"
        )
        [(url,)] = wait_until(lambda: self.execute_sql(query, slug, kind, task_count))
        return url

    def add_contributor(self, slug, user="farmer"):
        token = self.run("add_member", slug, user, "--role", "contributor").splitlines()[-1]
        return ContributorClient(
            base_url=f"{self.url}/api/v1/campaigns/{slug}", headers={"Authorization": f"Bearer {token}"}, timeout=60
        )


class ContributorClient(httpx.Client):
    def submit(self, *photos, wait=10, **fields):
        return self.post(
            "/observations",
            data={"id": str(uuid4()), "kind": "leaf"} | fields,
            files=[("file", (f"{index}.jpg", photo)) for index, photo in enumerate(photos)],
            headers={"Prefer": f"wait={wait}"},
        )

    def get_observation(self, observation_id):
        return self.get(f"/observations/{observation_id}").raise_for_status().json()
