"""Spadework's own processes. `up` runs them all, and `serve` runs one."""

import argparse
import os
import sys
from collections.abc import Mapping, Sequence

from backend.core.queues import Queue

PYTHON_MODULE_COMMAND = [sys.executable, "-P", "-m"]
CELERY_COMMAND = [*PYTHON_MODULE_COMMAND, "celery", "--app", "backend.celery", "--skip-checks"]
CPU_COUNT = len(os.sched_getaffinity(0))
REQUIRED_SETTINGS = ("DATABASE_URL", "CELERY_BROKER_URL", "SPADEWORK_SECRET_KEY")
ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",  # its idle threads spin
    # One malloc arena that retains a photo's buffers for the next photo: page faults cost more than the decoding.
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_MMAP_THRESHOLD_": str(2**24),
    "MALLOC_TRIM_THRESHOLD_": str(2**25),
}


def build_web_command(settings: Mapping[str, str], host: str, port: int, *options: str) -> list[str]:
    process_count = settings.get("SPADEWORK_WEB_PROCESSES", str(min(2, CPU_COUNT)))
    command = [*PYTHON_MODULE_COMMAND, "granian", "--interface", "asginl", "--no-ws", *options]
    command += ["--http1-buffer-size", str(2**17)]  # each upload in progress holds a few buffers
    command += ["--workers", process_count, "--workers-kill-timeout", "5", "--respawn-failed-workers"]
    return [*command, "--host", host, "--port", str(port), "backend.asgi:application"]


def build_worker_command(settings: Mapping[str, str], queues: Sequence[str]) -> list[str]:
    command = [*CELERY_COMMAND, "worker", "--without-gossip", "--without-mingle", "--without-heartbeat"]
    command += ["--hostname", f"{queues[0]}@%h", "--queues", ",".join(queues)]
    if Queue.INFERENCE in queues:
        # The prefork pool, so that Celery replaces a child that a file crashes. Its priority is below the web server's,
        # since accepting a submission is more urgent than predicting for it.
        process_count = settings.get("SPADEWORK_ANSWER_PROCESSES", str(min(4, CPU_COUNT)))
        return ["nice", "-n", "10", *command, "--concurrency", process_count]
    # The thread pool, since these tasks mostly wait for Label Studio or for a job's subprocess.
    command += ["--pool", "threads", "--concurrency", "4"]
    if Queue.DEFAULT in queues:
        return command
    return ["nice", *command]


def build_beat_command() -> list[str]:
    return [*CELERY_COMMAND, "beat", "--scheduler", "celery.beat.Scheduler"]


def run_serve_command(arguments: Sequence[str], settings: Mapping[str, str]) -> None:
    """Replace this process with the role that `arguments` names."""
    parser = argparse.ArgumentParser("spadework serve", description="Run one process, on one machine of several.")
    parser.add_argument("role", choices=["web", *map(str, Queue), "beat"])
    parser.add_argument("--host", default="127.0.0.1", help="for web (default: 127.0.0.1)")
    parser.add_argument("--port", type=int, default=8000, help="for web (default: 8000)")
    options = parser.parse_args(arguments)
    missing_names = [name for name in REQUIRED_SETTINGS if name not in settings]
    if missing_names:
        sys.exit(f"Set {', '.join(missing_names)}, to the same value on every machine.")
    match options.role:
        case "web":
            command = build_web_command(settings, options.host, options.port)
        case "beat":
            command = build_beat_command()
        case queue:
            command = build_worker_command(settings, [queue])
    os.execvpe(command[0], command, ENVIRONMENT | dict(os.environ))
