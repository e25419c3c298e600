"""Single servers, for tests that run in the pytest process and need no whole installation."""

import hashlib
import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psycopg

from backend.core.configuration import get_cache_directory
from ops.label_studio.environment import get_environment_directory
from ops.label_studio.service import build_service
from ops.launcher import postgres
from ops.launcher.locks import hold_lock
from ops.launcher.plan import ADMINISTRATOR
from ops.launcher.ports import find_free_port, is_listening
from ops.launcher.supervision import Service
from tests.support.installation import wait_until

CHECKOUT = Path(__file__).parents[2]
TEMPLATE_DATABASE = "migrated"
PASSWORD = "for-tests-only"
LABEL_STUDIO_DATABASE = "label_studio.sqlite3"


@dataclass(frozen=True)
class LabelStudioServer:
    url: str
    api_key: str
    password: str


@contextmanager
def run_service(service, directory, is_ready):
    """Run `service` until the context exits. It does not outlive pytest."""
    log = directory / f"{service.name}.log"
    command = ["setpriv", "--pdeathsig", service.stop_signal, *service.command]
    with log.open("w") as output:
        process = subprocess.Popen(command, env=build_environment(service), cwd=directory, stdout=output, stderr=output)
    try:
        wait_until(lambda: process.poll() is not None or is_ready(), 600)
        assert process.poll() is None, log.read_text()
        yield
    finally:
        process.send_signal(signal.Signals[f"SIG{service.stop_signal}"])
        process.wait()


def build_environment(service):
    inherited = {name: value for name, value in os.environ.items() if name != "DJANGO_SETTINGS_MODULE"}
    return inherited | service.environment


@contextmanager
def run_postgres(directory):
    """Yield the URL of a private cluster that has the migrated database TEMPLATE_DATABASE."""
    # cp keeps the owner, which is not this process's user when it is root.
    subprocess.run(["cp", "--archive", prepare_migrated_cluster() / "postgres", directory], check=True)
    with run_cluster(directory) as url:
        yield url


def prepare_migrated_cluster():
    """Return the directory of a cached cluster. It is created again whenever a migration or a library changes."""
    paths = [CHECKOUT / "requirements.lock"]
    for package in ("backend", "labeling"):
        paths += sorted((CHECKOUT / package).glob("**/migrations/0*.py"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()
    clusters_directory = get_cache_directory() / "clusters-for-tests"
    clusters_directory.mkdir(parents=True, exist_ok=True)
    directory = clusters_directory / digest[:16]
    with hold_lock(clusters_directory / "lock", "Waiting for the migrations"):
        if not directory.exists():
            unfinished = clusters_directory / "unfinished"
            shutil.rmtree(unfinished, ignore_errors=True)
            unfinished.mkdir()
            with run_cluster(unfinished) as url:
                environment = os.environ | {"DATABASE_URL": create_database(url, TEMPLATE_DATABASE, "template1")}
                command = [sys.executable, CHECKOUT / "manage.py", "migrate", "--settings=backend.settings", "-v0"]
                subprocess.run(command, env=environment | {"SPADEWORK_SECRET_KEY": PASSWORD}, check=True)
            unfinished.rename(directory)
    return directory


def create_database(cluster_url, name, template=TEMPLATE_DATABASE):
    """Copy `template` to a new database, and return its URL."""
    with psycopg.connect(cluster_url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
    return f"{cluster_url.rpartition('/')[0]}/{name}"


@contextmanager
def run_cluster(directory):
    """Yield the URL of the PostgreSQL cluster in `directory`, which is created if it does not exist."""
    port = find_free_port()
    url = postgres.build_database_url(PASSWORD, port)
    command = [*postgres.prepare_server_command(directory / "postgres", PASSWORD, port), "-c", "fsync=off"]
    service = Service("postgres", command, stop_signal="INT")
    with run_service(service, directory, lambda: psycopg.pq.PGconn.ping(url.encode()) == psycopg.pq.Ping.OK):
        yield url


@contextmanager
def run_label_studio(directory):
    port = find_free_port()
    server = LabelStudioServer(f"http://127.0.0.1:{port}", "0" * 40, PASSWORD)
    copy_migrated_label_studio(directory / "data")
    service = build_service(directory / "data", port, "", ADMINISTRATOR, server.password, server.api_key)
    with run_service(service, directory, lambda: is_listening("127.0.0.1", port)):
        yield server


def copy_migrated_label_studio(data_directory):
    """Put a migrated database with no accounts into `data_directory`. The migrations take a minute, so it is cached."""
    template = get_environment_directory() / "migrated-for-tests"
    unfinished = template.with_suffix(".unfinished")
    service = build_service(unfinished, 0, "", "", "", "")
    with hold_lock(template.with_suffix(".lock"), "Waiting for Label Studio's migrations"):
        if not template.exists():
            shutil.rmtree(unfinished, ignore_errors=True)
            # Every subcommand migrates first, and this one creates no account.
            command = [service.command[0], "version"]
            subprocess.run(command, env=build_environment(service), capture_output=True, check=True)
            unfinished.rename(template)
    data_directory.mkdir(parents=True)
    shutil.copy(template / LABEL_STUDIO_DATABASE, data_directory)
