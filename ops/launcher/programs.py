"""Finding the servers that `up` runs, and installing those that are missing."""

import os
import shutil
import subprocess
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from backend.core.configuration import get_cache_directory
from ops.launcher.progress import SetupError, console, run_command, run_download, show_step

APT_INSTALL = Path(__file__).parents[1] / "apt-install"


def install_postgres(major_version: str | None = None) -> Path:
    """Return the `bin` directory of a PostgreSQL with PostGIS, and install one if necessary.

    Pass the `major_version` that created a data directory: no other version opens it.
    """
    find_program = partial(_find_postgres, major_version)
    if major_version:
        apt_packages = [f"postgresql-{major_version}-postgis-3"]
        conda_packages = [f"postgresql={major_version}", "postgis"]
        return _install_program(f"PostgreSQL {major_version} with PostGIS", find_program, apt_packages, conda_packages)
    apt_packages = ["postgresql", "postgresql-postgis"]
    return _install_program("PostgreSQL with PostGIS", find_program, apt_packages, ["postgresql", "postgis"])


def install_redis() -> Path:
    """Return the path of a Redis or Valkey server, and install one if necessary."""
    return _install_program("Redis", _find_redis, ["redis-server"], ["redis-server"])


def _find_postgres(major_version: str | None) -> Path | None:
    """Search Debian's directories, newest first, and then conda's. A `postgres` on PATH may lack PostGIS."""
    debian_prefixes = sorted(Path("/usr/lib/postgresql").glob("[0-9][0-9]"), reverse=True)
    conda_prefixes = sorted(_get_conda_directory().glob("postgresql*"), reverse=True)
    layouts = [(prefix, Path("/usr/share/postgresql", prefix.name)) for prefix in debian_prefixes]
    layouts += [(prefix, prefix / "share") for prefix in conda_prefixes]
    for prefix, data_directory in layouts:
        if (prefix / "bin/initdb").exists() and (data_directory / "extension/postgis.control").exists():
            version = run_command([prefix / "bin/postgres", "--version"], f"{prefix}/bin/postgres does not run.")
            if major_version is None or f") {major_version}." in version:
                return prefix / "bin"
    return None


def _find_redis() -> Path | None:
    directories = [os.environ.get("PATH", os.defpath), str(_get_conda_directory() / "redis-server/bin")]
    search_path = os.pathsep.join(directories)
    executable = shutil.which("redis-server", path=search_path) or shutil.which("valkey-server", path=search_path)
    return Path(executable) if executable else None


def _get_conda_directory() -> Path:
    return get_cache_directory() / "conda"


def _install_program(
    name: str, find_program: Callable[[], Path | None], apt_packages: Sequence[str], conda_packages: Sequence[str]
) -> Path:
    """Return the result of `find_program`, after installing the packages if it finds nothing.

    Root uses apt. Other users use a conda tool if there is one, since that needs no password, and otherwise sudo.
    """
    if path := find_program():
        return path
    conda_tool = shutil.which("micromamba") or shutil.which("mamba") or shutil.which("conda")
    has_apt = shutil.which("apt-get") is not None
    if conda_tool and not (has_apt and os.geteuid() == 0):
        prefix = _get_conda_directory() / conda_packages[0].replace("=", "-")
        command = [conda_tool, "create", "--yes", "--prefix", str(prefix), "--override-channels", "-c", "conda-forge"]
        with show_step(f"Installing {name} from conda-forge"):
            run_download([*command, *conda_packages], name)
    elif has_apt:
        console.print(f"Installing {name} through apt…")
        subprocess.run(["bash", APT_INSTALL, *apt_packages], check=False)
    if path := find_program():
        return path
    raise SetupError(
        f"{name} is missing. Have an administrator run `apt-get install {' '.join(apt_packages)}`, or put micromamba "
        "on PATH, or name a running server with DATABASE_URL or CELERY_BROKER_URL."
    )
