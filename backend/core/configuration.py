"""Locates an installation's directories and reads its settings. `spadework up` uses this before Django can start."""

import json
import os
from pathlib import Path

import environ

# Relative to the home directory.
SECRETS_FILE = "secrets.json"
SERVICES_FILE = "services.json"
LABEL_STUDIO_ERROR_FILE = "logs/label-studio.error"  # the error of its last start; empty if it started
CA_CERTIFICATE_FILE = "lan-authority.crt"


def get_home_directory() -> Path:
    """Return the directory of this installation's data and configuration."""
    default = "/var/lib/spadework" if os.geteuid() == 0 else "~/.local/share/spadework"
    return Path(os.environ.get("SPADEWORK_HOME") or default).expanduser().absolute()


def get_cache_directory() -> Path:
    """Return the directory of downloads, which a user's installations share and can fetch again."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "spadework"
    return Path(os.environ.get("SPADEWORK_CACHE") or default).expanduser().absolute()


def load_operator_settings() -> dict[str, str]:
    """Return the non-empty environment variables, after adding those of `settings.env` that are not set."""
    path = get_home_directory() / "settings.env"
    if path.exists():
        environ.Env.read_env(path)
    return {name: value for name, value in os.environ.items() if value}


def load_generated_settings(file_name: str) -> dict[str, str]:
    """Return the settings that `spadework up` wrote to `file_name`, or none if it has not run."""
    path = get_home_directory() / file_name
    return json.loads(path.read_text()) if path.exists() else {}


def load_configuration() -> dict[str, str]:
    """Return all settings. The operator's override the generated ones."""
    return load_generated_settings(SECRETS_FILE) | load_generated_settings(SERVICES_FILE) | load_operator_settings()
