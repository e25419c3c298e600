"""A real supervisord and PostgreSQL, started by a process that stands in for `spadework up`."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from ops.launcher.ports import find_free_port

LAUNCHER = """
import os, signal, sys, time
from pathlib import Path
from ops.launcher import postgres
from ops.launcher.ports import is_listening
from ops.launcher.supervision import Service, run_supervisor, wait_for_previous_services

signal.signal(signal.SIGTERM, signal.default_int_handler)
home, port = Path(sys.argv[1]), int(sys.argv[2])
wait_for_previous_services(home)
script = "trap 'stop=1' TERM; touch started; until [[ $stop && -e may-stop ]]; do sleep 0.1; done"
services = [
    Service("postgres", postgres.prepare_server_command(home / "postgres", "password", port), stop_signal="INT"),
    Service("slow-to-stop", ["bash", "-c", script]),
]
with run_supervisor(home, services, os.environ) as supervisor:
    supervisor.wait_until(lambda: is_listening("127.0.0.1", port), "postgres")
    supervisor.wait_until((home / "started").exists, "slow-to-stop")
    print("supervisord", supervisor.process.pid, flush=True)
    while True:
        time.sleep(0.1)  # signal.pause() would miss a signal that arrives just before it
"""


@contextmanager
def run_launcher(home, port):
    """Yield the process ids of the launcher and supervisord, and what the launcher printed before them."""
    with subprocess.Popen(
        [sys.executable, "-c", LAUNCHER, home, str(port)], stdout=subprocess.PIPE, text=True
    ) as process:
        output = ""
        for line in process.stdout:
            if line.startswith("supervisord"):
                break
            output += line
            if line.startswith("Waiting for the services"):
                (home / "may-stop").touch()
        else:
            pytest.fail(f"The launcher exited: {output}")
        try:
            yield {"launcher": process.pid, "supervisord": int(line.split()[1])}, output
        finally:
            process.terminate()


@pytest.mark.parametrize("killed", [["launcher"], ["supervisord", "launcher"]])
def test_start_right_after_sigkill(tmp_path, killed):
    port = find_free_port()
    with run_launcher(tmp_path, port) as (process_ids, _):
        first_postmaster = (tmp_path / "postgres/data/postmaster.pid").read_text().split()[0]
        for name in killed:
            os.kill(process_ids[name], signal.SIGKILL)

    with run_launcher(tmp_path, port) as (_, output):
        assert "Waiting for the services of the previous start to stop" in output
        assert (tmp_path / "postgres/data/postmaster.pid").read_text().split()[0] != first_postmaster
        assert "already exists" not in (tmp_path / "logs/postgres.log").read_text()
