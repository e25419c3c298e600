"""`spadework up`."""

import argparse
import json
import os
import secrets
import signal
import sys
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from types import FrameType
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, build_opener

import psycopg

from backend.core.configuration import (
    LABEL_STUDIO_ERROR_FILE,
    SECRETS_FILE,
    SERVICES_FILE,
    get_cache_directory,
    get_home_directory,
    load_generated_settings,
    load_operator_settings,
)
from ml.io.files import write_atomically
from ops.launcher import ports
from ops.launcher.locks import try_lock
from ops.launcher.plan import ADMINISTRATOR, LAN_PORT_OFFSET, ServicePlan
from ops.launcher.progress import SetupError, console, run_command, show_step
from ops.launcher.supervision import ServiceError, Supervisor, run_supervisor, wait_for_previous_services
from ops.roles import PYTHON_MODULE_COMMAND

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
SECRET_BYTE_COUNTS = {
    "SPADEWORK_SECRET_KEY": 32,
    "POSTGRES_PASSWORD": 20,
    "REDIS_PASSWORD": 20,
    "LABEL_STUDIO_USER_TOKEN": 20,
    "FIRST_PASSWORD": 10,
}


def run_up_command(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser("spadework up", description="Run every service until Ctrl-C.")
    parser.add_argument("--demo", action="store_true", help="add a campaign of synthetic data, with a model and tasks")
    parser.add_argument("--port", type=_parse_port, default=8000, help="of the API and the admin (default: 8000)")
    parser.add_argument(
        "--label-studio-port", type=_parse_port, metavar="PORT", help="default: as before, or the next free"
    )
    parser.add_argument(
        "--lan", nargs="?", const="", metavar="ADDRESS", help="also serve phones on the local network, over https"
    )
    options = parser.parse_args(arguments)
    for stop_signal in STOP_SIGNALS:
        signal.signal(stop_signal, _handle_stop_signal)
    try:
        _run_services(options)
    except KeyboardInterrupt:
        pass
    except (SetupError, PermissionError) as error:
        sys.exit(str(error).strip())


def _run_services(options: argparse.Namespace) -> None:
    """Start the services, and block until supervisord exits or a stop signal arrives."""
    home = get_home_directory()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    os.umask(0o077)
    with (home / "up.lock").open("w") as lock:
        if not try_lock(lock):
            raise SetupError(f"Spadework is already running for {home}.")
        wait_for_previous_services(home)
        plan = _build_plan(home, options)
        _write_settings(home / SERVICES_FILE, plan.addresses)
        with run_supervisor(home, plan.services, _build_environment(plan)) as supervisor:
            _start_services(supervisor, plan, options.port)
            demo_output = _create_demo() if options.demo else ""
            label_studio_error = plan.label_studio_error or _wait_for_label_studio(supervisor, plan)
            (home / LABEL_STUDIO_ERROR_FILE).write_text(label_studio_error)
            _print_summary(plan, demo_output, label_studio_error)
            supervisor.process.wait()


def _build_plan(home: Path, options: argparse.Namespace) -> ServicePlan:
    for option, port in {"--port": options.port, "--label-studio-port": options.label_studio_port}.items():
        if port and not ports.is_port_free(port):
            raise SetupError(f"Port {port} is in use. Stop what is using it, or choose another with {option}.")
    previous_addresses = load_generated_settings(SERVICES_FILE)
    plan = ServicePlan(home, load_operator_settings(), _load_or_create_secrets(home), previous_addresses)
    plan.add_services(options.port, options.label_studio_port)
    if options.lan is not None:
        plan.add_lan_server(options.lan, options.port + LAN_PORT_OFFSET)
    return plan


def _build_environment(plan: ServicePlan) -> dict[str, str]:
    """Return the environment variables that every service inherits."""
    # Spadework's processes read the addresses from SERVICES_FILE. Label Studio would apply some of them to itself.
    excluded_names = {*plan.addresses, "DJANGO_SETTINGS_MODULE"}
    environment = {name: value for name, value in os.environ.items() if name not in excluded_names}
    # Absolute paths, since the services have another working directory.
    environment["SPADEWORK_HOME"] = str(plan.home)
    environment["SPADEWORK_CACHE"] = str(get_cache_directory())
    return environment


def _create_demo() -> str:
    """Create the demo campaign, and return its instructions."""
    with show_step("Making the demo campaign and training its models"):
        return run_command([*PYTHON_MODULE_COMMAND, "ops", "create_demo"], "The demo could not be made.")


def _start_services(supervisor: Supervisor, plan: ServicePlan, port: int) -> None:
    with show_step("Starting the database"):
        if plan.has_service("postgres"):
            supervisor.wait_until(partial(_is_database_ready, plan.addresses["DATABASE_URL"]), "postgres")
    with show_step("Migrating the database and loading the backbones (downloaded and exported once)"):
        run_command([*PYTHON_MODULE_COMMAND, "ops", "prepare"], "Spadework could not be prepared.")
    with show_step("Starting the web server and the workers"):
        supervisor.start_remaining_services()
        supervisor.wait_until(partial(_is_url_ready, f"http://127.0.0.1:{port}/healthz"), "web")
        if plan.has_service("lan"):
            address = urlsplit(plan.addresses["SPADEWORK_LAN_URL"])
            supervisor.wait_until(partial(ports.is_listening, address.hostname, address.port), "lan")


def _wait_for_label_studio(supervisor: Supervisor, plan: ServicePlan) -> str:
    """Wait for the private Label Studio, if there is one. Return why it did not start, or an empty string."""
    if not plan.has_service("label-studio"):
        return ""
    health_url = plan.addresses["LABEL_STUDIO_URL"] + "/health/"
    try:
        with show_step("Waiting for Label Studio (about a minute the first time)"):
            supervisor.wait_until(partial(_is_url_ready, health_url), "label-studio")
    except ServiceError as error:
        if error.name != "label-studio":
            raise
        return f"Label Studio did not start: {error.cause}\nCorrect that, then restart `spadework up`."
    return ""


def _print_summary(plan: ServicePlan, demo_output: str, label_studio_error: str) -> None:
    url = plan.addresses["SPADEWORK_URL"].rstrip("/")
    rows = {
        "Admin": f"{url}/admin/",
        "Field app": f"{plan.addresses.get('SPADEWORK_LAN_URL', url)}/app/",
        "API": f"{url}/api/docs",
        "Label Studio": plan.operator_settings.get("LABEL_STUDIO_PUBLIC_URL") or plan.addresses["LABEL_STUDIO_URL"],
        "First login": f"{ADMINISTRATOR}  {plan.secrets['FIRST_PASSWORD']}",
        "Data and logs": plan.home,
    }
    if plan.has_service("lan"):
        rows["Phones install"] = f"{plan.addresses['SPADEWORK_LAN_URL']}/app/certificate.crt"
    table = "".join(f"  {name:<15}{value}\n" for name, value in rows.items())
    console.print(f"\n{table}\n{demo_output}", end="")
    if label_studio_error:
        console.print(f"{label_studio_error}\nSubmissions and predictions work, but experts cannot review.\n")
    console.print("Spadework is ready. Ctrl-C stops it.")


def _load_or_create_secrets(home: Path) -> dict[str, str]:
    if not (home / SECRETS_FILE).exists():
        new_secrets = {name: secrets.token_hex(byte_count) for name, byte_count in SECRET_BYTE_COUNTS.items()}
        _write_settings(home / SECRETS_FILE, new_secrets)
    return load_generated_settings(SECRETS_FILE)


def _write_settings(path: Path, settings: Mapping[str, str]) -> None:
    with write_atomically(path, fsync=True) as file:
        file.write(json.dumps(settings, indent=2).encode())


def _is_database_ready(database_url: str) -> bool:
    return psycopg.pq.PGconn.ping(database_url.encode()) == psycopg.pq.Ping.OK


def _is_url_ready(url: str) -> bool:
    try:
        with build_opener(ProxyHandler({})).open(url, timeout=5):
            return True
    except OSError:
        return False


def _parse_port(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 65500:
        raise argparse.ArgumentTypeError(f"expected a port from 1 to 65499, got {text!r}")
    return int(text)


def _handle_stop_signal(signal_number: int, frame: FrameType | None) -> None:
    for stop_signal in STOP_SIGNALS:
        signal.signal(stop_signal, signal.SIG_IGN)  # a second Ctrl-C must not leave services behind
    raise KeyboardInterrupt
