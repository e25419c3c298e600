"""Helpers for the default file storage, local or S3. A `path` is relative to the storage's root."""

import posixpath
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, cast

from django.conf import settings
from django.core.files import File
from django.core.files.storage import FileSystemStorage, default_storage

from ml.io.files import OWNER_ONLY_MODE, sync_directory, write_atomically

if TYPE_CHECKING:
    from backend.core.s3 import S3FileStorage

CHUNK_SIZE = 2**20


def read_bytes(path: str) -> bytes:
    with default_storage.open(path) as file:
        return file.read()


def read_chunks(path: str) -> Iterator[bytes]:
    with default_storage.open(path) as file:
        yield from file.chunks(CHUNK_SIZE)


def read_range(path: str, offsets: range) -> bytes:
    """Return the file's bytes at `offsets`, which are not empty, without reading the rest."""
    if isinstance(default_storage, FileSystemStorage):
        return read_file_range(Path(default_storage.path(path)), offsets)
    return cast("S3FileStorage", default_storage).read_range(path, offsets)


def read_file_range(local_path: Path, offsets: range) -> bytes:
    with local_path.open("rb") as file:
        file.seek(offsets.start)
        return file.read(len(offsets))


def copy_to_disk(path: str, target: Path) -> Path:
    """Copy the stored file to `target` atomically, and return `target`."""
    with write_atomically(target) as file:
        file.writelines(read_chunks(path))
    return target


def get_local_path(path: str) -> Path:
    """Return a local path for random access to an immutable file. With S3, each machine caches a copy."""
    if isinstance(default_storage, FileSystemStorage):
        return Path(default_storage.path(path))
    cached_path = settings.S3_CACHE_DIRECTORY / path
    return cached_path if cached_path.exists() else copy_to_disk(path, cached_path)


def list_files(directory: str) -> Iterator[str]:
    """Yield the path of every file under `directory`, recursively. A missing directory has none."""
    try:
        subdirectory_names, file_names = default_storage.listdir(directory)
    except FileNotFoundError:
        return
    for name in file_names:
        yield posixpath.join(directory, name)
    for name in subdirectory_names:
        yield from list_files(posixpath.join(directory, name))


def delete_directory(directory: str) -> None:
    """Delete every file under `directory`."""
    for path in list_files(directory):
        default_storage.delete(path)


class DurableFileStorage(FileSystemStorage):
    """Local files with the semantics of S3 objects: `save` is atomic, overwrites, and is durable once it returns."""

    def get_available_name(self, name: str, max_length: int | None = None) -> str:
        return name

    def _save(self, name: str, content: File) -> str:
        path = Path(self.path(name))
        with write_atomically(path, mode=OWNER_ONLY_MODE, fsync=True) as file:
            file.writelines(content.chunks())
        for directory in path.parents[:2]:  # persist the entries of the file and of its directory, which may be new
            sync_directory(directory)
        return name
