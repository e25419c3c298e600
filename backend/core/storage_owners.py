"""Tracks which databases refer to the file storage. A restored copy of an installation may use the same bucket."""

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import connection

from backend.core import storage

MARKER_DIRECTORY = "databases"


def register_database() -> None:
    """Record in the storage that this database refers to it."""
    default_storage.save(_get_marker_path(), ContentFile(b"This database refers to the files in this storage.\n"))


def is_storage_shared() -> bool:
    """Return whether another database has registered, so that a file with no row here may have one there."""
    return bool(set(storage.list_files(MARKER_DIRECTORY)) - {_get_marker_path()})


def _get_marker_path() -> str:
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT system_identifier, oid FROM pg_control_system(), pg_database WHERE datname = current_database()"
        )
        cluster_id, database_id = cursor.fetchone()
    return f"{MARKER_DIRECTORY}/{cluster_id}-{database_id}"
