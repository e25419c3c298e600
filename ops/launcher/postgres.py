"""An installation's private PostgreSQL cluster."""

import os
import pwd
import shutil
from pathlib import Path

from ops.launcher import programs
from ops.launcher.progress import run_command, show_step

USER = "spadework"


def build_database_url(password: str, port: int) -> str:
    return f"postgres://{USER}:{password}@127.0.0.1:{port}/postgres"


def prepare_server_command(directory: Path, password: str, port: int) -> list[str]:
    """Create the cluster in `directory` if it is new, and return the command that runs it."""
    version_file = directory / "data/PG_VERSION"
    major_version = version_file.read_text().strip() if version_file.exists() else None
    bin_directory = programs.install_postgres(major_version)
    directory.mkdir(exist_ok=True)
    if major_version is None:
        with show_step("Making the database"):
            _create_cluster(directory, bin_directory, password)
    command_prefix, owner_path = _prepare_owner(directory)
    options = ["-h", "127.0.0.1", "-p", str(port), "-c", "unix_socket_directories="]
    options += ["-c", "jit=off"]  # compiling a short query costs more than it saves
    return [*command_prefix, str(bin_directory / "postgres"), "-D", f"{owner_path}/data", *options]


def _create_cluster(directory: Path, bin_directory: Path, password: str) -> None:
    """Run initdb in a temporary directory and rename it, so that an interrupted run leaves no partial cluster."""
    command_prefix, owner_path = _prepare_owner(directory)
    shutil.rmtree(directory / "unfinished", ignore_errors=True)
    password_file = directory / "password"
    password_file.write_text(password)
    password_file.chmod(0o644)  # for the cluster's owner; no other user can enter `directory`
    options = ["-D", f"{owner_path}/unfinished", "-E", "UTF8", "--locale=C.UTF-8"]
    options += ["-U", USER, f"--pwfile={owner_path}/password", "--auth=scram-sha-256"]
    run_command([*command_prefix, bin_directory / "initdb", *options], "initdb failed.")
    password_file.unlink()
    (directory / "unfinished").rename(directory / "data")


def _prepare_owner(directory: Path) -> tuple[list[str], str]:
    """Return the command prefix that runs a program as the cluster's owner, and that program's path to `directory`.

    PostgreSQL refuses to run as root, and another user may be unable to traverse the parent directories, such as /root.
    So root gives `directory` to another user and opens it, and the server reaches it through that file descriptor.
    """
    if os.geteuid() != 0:
        return [], str(directory)
    if directory.stat().st_uid == 0:
        has_postgres_user = any(user.pw_name == "postgres" for user in pwd.getpwall())
        shutil.chown(directory, "postgres" if has_postgres_user else "nobody")
    owner = pwd.getpwuid(directory.stat().st_uid)
    switch_user = ["setpriv", f"--reuid={owner.pw_uid}", f"--regid={owner.pw_gid}", "--clear-groups"]
    switch_user += ["--pdeathsig", "keep"]  # a change of user clears the parent-death signal
    return ["sh", "-c", 'exec 9<"$0" && cd / && exec "$@"', str(directory), *switch_user], "/proc/self/fd/9"
