"""Which services an installation runs, and the addresses at which they find each other."""

from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

from backend.core.queues import Queue
from ops import roles
from ops.label_studio.service import build_service
from ops.launcher import ports, postgres, programs
from ops.launcher.progress import SetupError
from ops.launcher.supervision import Service

ADMINISTRATOR = "admin@spadework.invalid"
# A command run from another shell must store and sign as the services do.
SETTINGS_SHARED_WITH_COMMANDS = (
    "SPADEWORK_S3_BUCKET",
    "SPADEWORK_BACKUPS",
    "SPADEWORK_SECRET_KEY",
    "SPADEWORK_WEIGHTS",
    "LABEL_STUDIO_PUBLIC_URL",
)
LAN_PORT_OFFSET = 443


class ServicePlan:
    """The services to run and their addresses. Each that the operator did not name gets a private server."""

    def __init__(
        self,
        home: Path,
        operator_settings: Mapping[str, str],
        secrets: Mapping[str, str],
        previous_addresses: Mapping[str, str],
    ) -> None:
        self.home = home
        self.operator_settings = operator_settings
        self.secrets = secrets
        self.previous_addresses = previous_addresses
        self.services: list[Service] = []
        self.addresses: dict[str, str] = {}
        self.reserved_ports: set[int] = set()
        self.label_studio_error = ""  # why it could not be installed; the other services run without it

    def add_services(self, port: int, label_studio_port: int | None) -> None:
        """Add all services but the LAN server, and install the programs that are missing."""
        settings = self.operator_settings
        _validate_public_url(settings.get("SPADEWORK_URL"))
        self.reserved_ports = {port, port + LAN_PORT_OFFSET, label_studio_port or port}
        self.addresses = {
            "SPADEWORK_URL": settings.get("SPADEWORK_URL") or f"http://127.0.0.1:{port}",
            "DATABASE_URL": settings.get("DATABASE_URL") or self._add_postgres(),
            "CELERY_BROKER_URL": settings.get("CELERY_BROKER_URL") or self._add_redis(),
        }
        self.addresses |= {name: settings[name] for name in SETTINGS_SHARED_WITH_COMMANDS if name in settings}
        if "LABEL_STUDIO_URL" not in settings:
            following_ports = range(port + 1, port + 20)
            self._add_label_studio(label_studio_port or self._reserve_port("LABEL_STUDIO_URL", *following_ports))
        elif "LABEL_STUDIO_API_KEY" in settings:
            self.addresses |= {name: settings[name] for name in ("LABEL_STUDIO_URL", "LABEL_STUDIO_API_KEY")}
        else:
            raise SetupError("LABEL_STUDIO_URL is set, so LABEL_STUDIO_API_KEY must hold an access token for it.")
        self._add_spadework(port)

    def add_lan_server(self, address: str, port: int) -> None:
        """Add an https server for phones on the local network. Its port is fixed, since phones store data by origin."""
        from ops.launcher import lan  # imports cryptography, which a start without --lan does not need

        host = lan.choose_private_address(address)
        if not ports.is_port_free(port, str(host)):
            raise SetupError(f"Port {port} is in use, or {host} is not this machine's address.")
        certificate_path, key_path = lan.issue_certificate(host, self.home)
        tls_options = ["--ssl-certificate", str(certificate_path), "--ssl-keyfile", str(key_path)]
        tls_options += ["--ssl-protocol-min", "tls1.2"]
        command = roles.build_web_command(self.operator_settings, str(host), port, *tls_options)
        self.services.append(Service("lan", command, roles.ENVIRONMENT, needs_schema=True))
        self.addresses["SPADEWORK_LAN_URL"] = f"https://{host}:{port}"

    def has_service(self, name: str) -> bool:
        return any(service.name == name for service in self.services)

    def _reserve_port(self, setting_name: str, *preferred_ports: int) -> int:
        """Return a free port, preferring the one that `setting_name` had at the last start, so that bookmarks work."""
        previous_url = urlsplit(self.previous_addresses.get(setting_name, ""))
        if previous_url.hostname == "127.0.0.1" and previous_url.port:
            preferred_ports = (previous_url.port, *preferred_ports)
        port = ports.find_free_port(preferred_ports, excluded_ports=self.reserved_ports)
        self.reserved_ports.add(port)
        return port

    def _add_postgres(self) -> str:
        port = self._reserve_port("DATABASE_URL")
        password = self.secrets["POSTGRES_PASSWORD"]
        command = postgres.prepare_server_command(self.home / "postgres", password, port)
        self.services.append(Service("postgres", command, stop_signal="INT"))
        return postgres.build_database_url(password, port)

    def _add_redis(self) -> str:
        port = self._reserve_port("CELERY_BROKER_URL")
        password = self.secrets["REDIS_PASSWORD"]
        config_path = self.home / "redis.conf"
        # No persistence: periodic tasks replace any lost message.
        config_path.write_text(f'bind 127.0.0.1\nport {port}\nrequirepass {password}\nsave ""\n')
        self.services.append(Service("redis", [str(programs.install_redis()), str(config_path)]))
        return f"redis://:{password}@127.0.0.1:{port}/0"

    def _add_label_studio(self, port: int) -> None:
        token = self.secrets["LABEL_STUDIO_USER_TOKEN"]
        password = self.secrets["FIRST_PASSWORD"]
        public_url = self.operator_settings.get("LABEL_STUDIO_PUBLIC_URL", "").rstrip("/")
        self.addresses |= {"LABEL_STUDIO_URL": f"http://127.0.0.1:{port}", "LABEL_STUDIO_API_KEY": token}
        try:
            service = build_service(self.home / "label-studio", port, public_url, ADMINISTRATOR, password, token)
        except SetupError as error:
            self.label_studio_error = str(error)
        else:
            self.services.append(service)

    def _add_spadework(self, port: int) -> None:
        settings = self.operator_settings
        # Operators use these names in supervisorctl, and find the logs under them.
        commands = {
            "web": roles.build_web_command(settings, "127.0.0.1", port),
            "answers": roles.build_worker_command(settings, [Queue.INFERENCE]),
            "chores": roles.build_worker_command(settings, [Queue.DEFAULT]),
            "heavy": roles.build_worker_command(settings, [Queue.TRAINING, Queue.MAPS]),
            "beat": roles.build_beat_command(),
        }
        for name, command in commands.items():
            self.services.append(Service(name, command, roles.ENVIRONMENT, needs_schema=True))


def _validate_public_url(public_url: str | None) -> None:
    if not public_url:
        return
    parts = urlsplit(public_url)
    if parts.scheme != "https" and parts.hostname not in ("127.0.0.1", "localhost"):
        raise SetupError(
            f"SPADEWORK_URL must start with https://, got {public_url}. Over http, tokens are not encrypted, and "
            "phones allow no GPS or offline use. On a local network, leave it unset and pass --lan."
        )
