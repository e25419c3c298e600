"""Label Studio pins its own Django, so it is installed into a virtual environment of its own."""

import subprocess
import sys
import sysconfig
from pathlib import Path

from uv import find_uv_bin

from backend.core.configuration import get_cache_directory
from ops.launcher.locks import hold_lock
from ops.launcher.progress import run_download, show_step

LOCK_FILE = Path(__file__).with_name("requirements.lock")
REQUIREMENT = Path(__file__).with_name("requirements.in").read_text().strip()


def get_environment_directory() -> Path:
    """Return the environment's directory. Installations with the same Label Studio and Python versions share it."""
    name = REQUIREMENT.replace("==", "-")
    return get_cache_directory() / f"{name}-python{sysconfig.get_python_version()}"


def install_label_studio() -> Path:
    """Bring the environment in line with LOCK_FILE, and return the path of the `label-studio` executable."""
    directory = get_environment_directory()
    directory.parent.mkdir(parents=True, exist_ok=True)
    uv = find_uv_bin()
    python = directory / "bin/python"
    sync: list[str | Path] = [uv, "pip", "sync", "--python", python, LOCK_FILE]
    with hold_lock(
        directory.parent / "label-studio.lock", "Waiting for another process that is installing Label Studio"
    ):
        check = subprocess.run([*sync, "--offline", "--check"], capture_output=True, check=False)
        if check.returncode:
            with show_step("Installing Label Studio (750 MB)"):
                if not python.exists():
                    create: list[str | Path] = [uv, "venv", "--clear", "--no-project", "--python", sys.executable]
                    run_download([*create, directory], "Label Studio")
                run_download(sync, "Label Studio")
    return directory / "bin/label-studio"
