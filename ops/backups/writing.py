"""Writing a backup while the services run."""

import json
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from django.apps import apps
from django.conf import settings
from django.contrib.contenttypes.models import ContentType
from django.core.files.storage import default_storage
from django.db import connection, transaction
from django.db.migrations.recorder import MigrationRecorder
from django.utils import timezone
from psycopg import sql

from backend.jobs.models import Job
from backend.learning.models import ModelVersion
from backend.maps.models import BaseMap
from backend.observations.models import Observation, ObservationFile
from backend.soilmaps.models import Layer, SamplingPlan, SoilMap
from ml.io.files import OWNER_ONLY_MODE, write_atomically
from ops.backups import FORMAT, MANIFEST, Manifest

# These are specific to an installation, or transient. The rollups are unmanaged, and triggers rebuild them.
EXCLUDED_TABLES = {
    *("auth_permission", "auth_group_permissions", "auth_user_user_permissions", "django_content_type"),
    *("django_session", "jobs_heartbeat", "soilmaps_windowtask"),
}
MAX_ATTEMPTS = 3

ProgressCallback = Callable[[float, str], None]


class _ConcurrentErasureError(Exception):
    """Files were erased after the tables were read, so the archive holds rows that must not be kept."""


def write_backup(path: Path, report_progress: ProgressCallback) -> str:
    """Write the archive atomically, readable by its owner only, and return a summary."""
    for _ in range(MAX_ATTEMPTS):
        with suppress(_ConcurrentErasureError):
            return _write_archive(path, report_progress)
    raise OSError(f"Files were erased during each of {MAX_ATTEMPTS} attempts. Try again when the erasure has ended.")


def _write_archive(path: Path, report_progress: ProgressCallback) -> str:
    with (
        write_atomically(path, mode=OWNER_ONLY_MODE, fsync=True) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        report_progress(0, "Writing the database")
        observation_count, stored_paths = _write_tables(archive)
        missing_paths = _write_files(archive, stored_paths, report_progress)
        _write_translations(archive)
        if missing_paths and not missing_paths <= set(_iter_stored_paths()):
            raise _ConcurrentErasureError
    file_count = len(stored_paths) - len(missing_paths)
    message = f"Wrote {observation_count:,} observations and {file_count:,} files to {path}."
    if missing_paths:
        message += f" Missing from the storage: {len(missing_paths):,}, such as {min(missing_paths)}."
    return message


@contextmanager
def _open_read_only_snapshot() -> Iterator[None]:
    """Within a caller's transaction, the isolation level is the caller's."""
    isolation = "" if connection.in_atomic_block else "ISOLATION LEVEL REPEATABLE READ"
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute(f"SET TRANSACTION {isolation} READ ONLY")
        yield


def _write_tables(archive: zipfile.ZipFile) -> tuple[int, list[str]]:
    """Write the tables and the manifest. Return the observation count and the paths of the files that rows refer to.

    Files are stored before their rows and never change, so one snapshot of the rows determines the whole backup.
    This takes no progress callback, because a job's callback writes to the database.
    """
    models = apps.get_models(include_auto_created=True)
    tables = sorted({model._meta.db_table for model in models if model._meta.managed} - EXCLUDED_TABLES)
    with _open_read_only_snapshot():
        columns = {table: _write_table(archive, table) for table in tables}
        manifest: Manifest = {
            "format": FORMAT,
            "made_at": timezone.now().isoformat(),
            "migrations": sorted(MigrationRecorder(connection).applied_migrations()),
            "columns": columns,
            "content_types": list(ContentType.objects.values_list("pk", "app_label", "model")),
        }
        archive.writestr(MANIFEST, json.dumps(manifest))
        return Observation.objects.count(), sorted(set(_iter_stored_paths()))


def _write_table(archive: zipfile.ZipFile, table: str) -> list[str]:
    """Write the rows of `table` without its generated columns, and return the names of the written columns."""
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT attname FROM pg_attribute WHERE attrelid = %s::regclass "
            "AND attnum > 0 AND NOT attisdropped AND attgenerated = ''",
            [table],
        )
        columns = [name for (name,) in cursor.fetchall()]
        with (
            archive.open(f"tables/{table}", "w", force_zip64=True) as member,
            cursor.copy(build_copy_statement(table, columns, "TO STDOUT")) as rows,
        ):
            for row in rows:
                member.write(row)
    return columns


def build_copy_statement(table: str, columns: list[str], direction: str) -> sql.Composed:
    return sql.SQL("COPY {} ({}) {}").format(
        sql.Identifier(table), sql.SQL(", ").join(map(sql.Identifier, columns)), sql.SQL(direction)
    )


def _iter_stored_paths() -> Iterator[str]:
    """Yield every storage path that a row refers to. Derived images are omitted, since they are created on demand."""
    yield from ObservationFile.objects.values_list("path", flat=True).iterator()
    for model in (ModelVersion, SoilMap, SamplingPlan):
        for row in model.objects.only("key", "file_names"):
            yield from map(row.get_storage_path, row.file_names)
    yield from (path for paths in Layer.objects.values_list("path", "legend_path") for path in paths if path)
    yield from BaseMap.objects.exclude(path="").values_list("path", flat=True)
    uploads = Job.objects.filter(arguments__has_key="path").exclude(status=Job.Status.DONE)
    yield from uploads.values_list("arguments__path", flat=True)


def _write_files(archive: zipfile.ZipFile, paths: list[str], report_progress: ProgressCallback) -> set[str]:
    """Copy the files at `paths` from the storage, and return the paths that do not exist."""
    missing_paths = set()
    for index, path in enumerate(paths):
        if index % 100 == 0:
            report_progress(0.2 + 0.8 * index / len(paths), "Writing the files")
        try:
            with (
                default_storage.open(path) as file,
                archive.open(zipfile.ZipInfo(f"files/{path}"), "w", force_zip64=True) as member,
            ):
                member.writelines(file.chunks(2**20))
        except FileNotFoundError:
            missing_paths.add(path)
    return missing_paths


def _write_translations(archive: zipfile.ZipFile) -> None:
    locale_directory = settings.LOCALE_PATHS[0]
    for path in filter(Path.is_file, locale_directory.rglob("*")):
        archive.writestr(f"locale/{path.relative_to(locale_directory)}", path.read_bytes())
