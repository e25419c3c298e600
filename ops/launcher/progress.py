"""How `up` shows its progress and its failures."""

import re
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rich.console import Console

console = Console(markup=False, highlight=False, soft_wrap=True)

# uv and the conda tools report an error from the general to the specific, and may follow it with advice.
INSTALLER_ERROR = re.compile(r"^\s*((?:cause|critical|\w* ?error)\b.*)", re.IGNORECASE | re.MULTILINE)
DOWNLOAD_REMEDY = "Check the network, the proxy settings and the free disk space, then run this again."


class SetupError(Exception):
    """A failed start. The message tells the operator what is wrong and what to do."""


@contextmanager
def show_step(activity: str) -> Iterator[None]:
    console.print(f"{activity}…")
    with console.status(""):
        yield


def run_command(command: Sequence[str | Path], error_message: str, **options: Any) -> str:
    """Run `command` and return its stdout. If it fails, raise SetupError with its last lines and `error_message`."""
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False, **options)
    if result.returncode:
        raise SetupError(f"{get_last_lines(result.stdout + result.stderr)}\n{error_message}")
    return result.stdout


def run_download(command: Sequence[str | Path], subject: str) -> None:
    """Run an installer that downloads `subject`. A failure is reported as one line of cause and one of remedy."""
    result = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace", check=False
    )
    if result.returncode:
        *_, cause = [get_last_line(result.stdout), *INSTALLER_ERROR.findall(result.stdout)]
        raise SetupError(f"Could not install {subject}: {cause}\n{DOWNLOAD_REMEDY}")


def get_last_line(output: str) -> str:
    return output.strip().rpartition("\n")[2].strip()


def get_last_lines(output: str) -> str:
    return "\n".join(output.strip().splitlines()[-12:])
