"""File locks between the processes of one machine."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from ops.launcher.progress import show_step


def try_lock(file: IO[str]) -> bool:
    """Take an exclusive lock on `file` without blocking, and return whether that succeeded."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def hold_lock(path: Path, waiting_message: str) -> Iterator[None]:
    """Hold an exclusive lock on `path`. While another process holds it, show `waiting_message`."""
    with path.open("w") as file:
        if not try_lock(file):
            with show_step(waiting_message):
                fcntl.flock(file, fcntl.LOCK_EX)
        yield
