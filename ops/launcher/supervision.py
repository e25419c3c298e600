"""Running the services under supervisord, which restarts any that dies."""

import configparser
import shlex
import subprocess
import sys
import tempfile
import time
import xmlrpc.client
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from supervisor.xmlrpc import SupervisorTransport

from ops.launcher.locks import try_lock
from ops.launcher.progress import SetupError, get_last_line, get_last_lines, show_step

START_TIMEOUT_SECONDS = 600  # Label Studio's first start, on a slow disk
STOP_TIMEOUT_SECONDS = 150  # longer than the services' stop timeouts together
SERVICES_LOCK = "services.lock"  # supervisord and every service hold a shared lock on it


class ServiceError(SetupError):
    """A service did not start. `cause` is the one line that explains why."""

    def __init__(self, name: str, log: Path, cause: str = "") -> None:
        output = log.read_text(errors="replace") if log.exists() else ""
        self.name = name
        self.cause = f"{cause or get_last_line(output)} (see {log})"
        super().__init__(f"{get_last_lines(output)}\n{name} did not start: {self.cause}")


@dataclass(frozen=True)
class Service:
    name: str
    command: Sequence[str]
    environment: Mapping[str, str] = field(default_factory=dict)
    stop_signal: str = "TERM"
    needs_schema: bool = False  # it starts only after the migrations, and stops before the servers that it uses
    is_required: bool = True  # whether `up` stops when it fails to start


class Supervisor:
    def __init__(self, home: Path, socket: Path, process: subprocess.Popen[bytes], services: Sequence[Service]) -> None:
        self.logs = home / "logs"
        self.socket = socket
        self.process = process
        self.required_names = {service.name for service in services if service.is_required}

    @property
    def _control(self) -> Any:
        transport = SupervisorTransport(serverurl=f"unix://{self.socket}")
        return xmlrpc.client.ServerProxy("http://127.0.0.1", transport).supervisor

    def start_remaining_services(self) -> None:
        for name in self.required_names:
            if self._control.getProcessInfo(name)["statename"] == "STOPPED":
                self._control.startProcess(name, False)

    def wait_until(self, is_ready: Callable[[], bool], name: str) -> None:
        """Wait for the service `name`. Raise ServiceError if it, or any required service, fails first."""
        deadline = time.monotonic() + START_TIMEOUT_SECONDS
        while not is_ready():
            if self.process.poll() is not None:
                raise self._build_error("supervisord")
            for service in self._control.getAllProcessInfo() if self.socket.exists() else []:
                if self._has_failed(service, awaited_name=name):
                    raise self._build_error(service["name"])
            if time.monotonic() > deadline:
                raise self._build_error(name, f"It did not respond within {START_TIMEOUT_SECONDS} s")
            time.sleep(0.1)

    def _has_failed(self, service: Mapping[str, Any], awaited_name: str) -> bool:
        """A required service may use up its retries. `up` does not wait for those of an optional one."""
        if service["name"] in self.required_names:
            return service["statename"] in ("FATAL", "EXITED")
        return service["name"] == awaited_name and service["statename"] in ("BACKOFF", "FATAL", "EXITED")

    def _build_error(self, name: str, cause: str = "") -> ServiceError:
        return ServiceError(name, self.logs / f"{name}.log", cause)


def wait_for_previous_services(home: Path) -> None:
    """Wait until no service of `home` runs. After `up` is killed, its services take some seconds to stop."""
    with (home / SERVICES_LOCK).open("w") as lock:
        if try_lock(lock):
            return
        deadline = time.monotonic() + STOP_TIMEOUT_SECONDS
        with show_step("Waiting for the services of the previous start to stop"):
            while not try_lock(lock):
                if time.monotonic() > deadline:
                    raise SetupError(f"Services of the previous start still run. `fuser -k {lock.name}` kills them.")
                time.sleep(0.1)


def _bind_to_parent(command: Sequence[str], stop_signal: str) -> list[str]:
    """Return `command` wrapped so that it holds SERVICES_LOCK, and receives `stop_signal` when its parent dies."""
    return ["setpriv", "--pdeathsig", stop_signal, "flock", "--shared", "--no-fork", SERVICES_LOCK, *command]


@contextmanager
def run_supervisor(home: Path, services: Sequence[Service], environment: Mapping[str, str]) -> Iterator[Supervisor]:
    (home / "logs").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="spadework-") as socket_directory:  # a socket's path has 107 bytes at most
        socket = Path(socket_directory, "control")
        config = _write_config(home, socket, services)
        # Ctrl-C must not reach the services directly, or they would stop in any order; yet they must not outlive `up`.
        command = _bind_to_parent([sys.executable, "-P", "-m", "supervisor.supervisord", "-c", config], "TERM")
        process = subprocess.Popen(command, cwd=home, env=environment, stdin=subprocess.DEVNULL, start_new_session=True)
        try:
            supervisor = Supervisor(home, socket, process, services)
            supervisor.wait_until(socket.exists, "supervisord")
            yield supervisor
        finally:
            process.terminate()
            with show_step("Stopping"):
                process.wait()


def _write_config(home: Path, socket: Path, services: Sequence[Service]) -> str:
    sections: dict[str, dict[str, object]] = {
        "supervisord": {
            "nodaemon": True,
            "silent": True,
            "logfile": "logs/supervisord.log",
            "pidfile": socket.with_name("pid"),
            "childlogdir": socket.parent,
        },
        "unix_http_server": {"file": socket},
        "supervisorctl": {"serverurl": f"unix://{socket}"},
        "rpcinterface:supervisor": {
            "supervisor.rpcinterface_factory": "supervisor.rpcinterface:make_main_rpcinterface"
        },
    }
    for service in services:
        sections[f"program:{service.name}"] = {
            "command": shlex.join(_bind_to_parent(service.command, service.stop_signal)),
            "environment": ",".join(f'{name}="{value}"' for name, value in service.environment.items()),
            "autostart": not service.needs_schema,
            "autorestart": True,
            # An exit after startsecs is restarted without limit, and Label Studio's imports alone take longer than 5 s.
            "startsecs": 5 if service.is_required else 30,
            "startretries": 5 if service.is_required else 2,
            "priority": 2 if service.needs_schema else 1,
            "stopsignal": service.stop_signal,
            "stopwaitsecs": 10 if service.needs_schema else 60,
            "stopasgroup": service.needs_schema,
            "killasgroup": True,
            "redirect_stderr": True,
            "stdout_logfile": f"logs/{service.name}.log",
            "stdout_logfile_maxbytes": "10MB",
            "stdout_logfile_backups": 2,
        }
    config = configparser.ConfigParser(interpolation=None)
    for name, options in sections.items():
        config[name] = {option: str(value).replace("%", "%%") for option, value in options.items()}
    with (home / "supervisord.conf").open("w") as file:
        config.write(file)
    return file.name
