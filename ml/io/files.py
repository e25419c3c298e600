"""Atomic file writes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

DEFAULT_MODE = 0o666
OWNER_ONLY_MODE = 0o600


@contextmanager
def write_atomically(path: Path, *, mode: int = DEFAULT_MODE, fsync: bool = False) -> Iterator[BinaryIO]:
    """Yield a temporary file that replaces `path` when the block ends, so that no reader sees a partial file.

    Missing parent directories are created. If the block raises an exception, `path` is unchanged.

    Args:
        mode: The permission bits, before the umask. The temporary file has them from its creation.
        fsync: Whether to flush the content to disk before the rename. `sync_directory` flushes the rename itself.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".unfinished-{uuid4().hex}")
    try:
        with os.fdopen(os.open(temporary_path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, mode), "wb") as file:
            yield file
            if fsync:
                file.flush()
                os.fsync(file.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def sync_directory(directory: Path) -> None:
    """Flush the entries of `directory` to disk."""
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
