"""The command and environment variables with which the private Label Studio runs."""

from pathlib import Path

from ops.label_studio.environment import install_label_studio
from ops.launcher.supervision import Service

SERVICE_NAME = "label-studio"
EXTENSION_DIRECTORY = Path(__file__).with_name("extension")


def build_service(
    data_directory: Path, port: int, public_url: str, username: str, password: str, token: str
) -> Service:
    """Return the service, and install Label Studio if necessary. Its first start creates the account `username`."""
    command = [str(install_label_studio()), "start", "--no-browser", "--enable-legacy-api-token"]
    command += ["--internal-host", "127.0.0.1", "--port", str(port)]
    environment = {
        "PYTHONPATH": str(EXTENSION_DIRECTORY),
        "DJANGO_SETTINGS_MODULE": "spadework_settings",
        "LABEL_STUDIO_BASE_DATA_DIR": str(data_directory),
        "LABEL_STUDIO_HOST": public_url,
        "LABEL_STUDIO_CSRF_TRUSTED_ORIGINS": public_url or f"http://127.0.0.1:{port}",
        "LABEL_STUDIO_USERNAME": username,
        "LABEL_STUDIO_PASSWORD": password,
        "LABEL_STUDIO_USER_TOKEN": token,
        "LOG_LEVEL": "WARNING",
        "DISABLE_SIGNUP_WITHOUT_LINK": "true",
        # No telemetry.
        "COLLECT_ANALYTICS": "false",
        "LATEST_VERSION_CHECK": "false",
        "SENTRY_DSN": "",
        "FRONTEND_SENTRY_DSN": "",
    }
    return Service(SERVICE_NAME, command, environment, is_required=False)
