"""Restoring a backup of this or an earlier release."""

import json
import zipfile
import zlib
from collections.abc import Container
from pathlib import Path

from django.conf import settings
from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import User
from django.contrib.contenttypes.models import ContentType
from django.core.exceptions import ValidationError
from django.core.files import File
from django.core.files.storage import default_storage
from django.db import DatabaseError, connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.models import Case, Value, When
from psycopg import Error, sql

from backend.campaigns.models import Campaign
from backend.core.messaging import send_task_on_commit
from backend.core.queues import INFERENCE_TASK
from backend.maps.rollups import merge_count_deltas
from backend.observations.change_feed import invalidate_cursors
from backend.observations.models import Observation
from backend.observations.state import reset_leases
from labeling.models import ReviewProject
from ops.backups import FORMAT, MANIFEST, Manifest
from ops.backups.writing import ProgressCallback, build_copy_statement
from ops.launcher.plan import ADMINISTRATOR


def restore_backup(path: Path, report_progress: ProgressCallback) -> str:
    """Verify the archive at `path`, load it into this empty installation, and return a summary."""
    _require_empty_installation()
    report_progress(0, "Checking the archive")
    try:
        with zipfile.ZipFile(path) as archive:
            manifest: Manifest = json.loads(archive.read(MANIFEST))
            if archive.testzip():
                raise zipfile.BadZipFile
            executor = MigrationExecutor(connection)
            backup_migrations = {(app, name) for app, name in manifest["migrations"]}
            if manifest["format"] > FORMAT or not backup_migrations <= executor.loader.graph.nodes.keys():
                raise ValidationError(f"{path.name} is from a later release. Upgrade Spadework first.")
            _restore_files(archive, report_progress)
            report_progress(0.7, "Restoring the database")
            _restore_tables(archive, manifest, backup_migrations)
    except (EOFError, KeyError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise ValidationError(f"{path.name} is no backup, or is cut short or damaged. Nothing was restored.") from error
    except (DatabaseError, Error) as error:
        raise ValidationError(f"The database refused the backup, and is as it was: {error}") from error
    return f"Restored {Observation.objects.count():,} observations, as of {manifest['made_at'][:16]} UTC."


def _require_empty_installation() -> None:
    if Campaign.objects.exists():
        raise ValidationError("This installation has campaigns. Restore into an empty one, with a new SPADEWORK_HOME.")


def _restore_files(archive: zipfile.ZipFile, report_progress: ProgressCallback) -> None:
    names = archive.namelist()
    for index, name in enumerate(names):
        if index % 100 == 0:
            report_progress(0.2 + 0.5 * index / len(names), "Restoring the files")
        directory, _, relative_path = name.partition("/")
        if ".." in Path(relative_path).parts or relative_path.startswith("/"):
            raise ValueError(f"Expected a path inside the archive, got {name!r}")
        if directory == "files":
            with archive.open(name) as member:
                default_storage.save(relative_path, File(member))
        elif directory == "locale":
            target_path = settings.LOCALE_PATHS[0] / relative_path
            target_path.parent.mkdir(parents=True, exist_ok=True)
            target_path.write_bytes(archive.read(name))


@transaction.atomic
def _restore_tables(archive: zipfile.ZipFile, manifest: Manifest, backup_migrations: set[tuple[str, str]]) -> None:
    """Migrate back to the backup's schema, load its tables, and migrate forward as an upgrade does."""
    first_password = User.objects.filter(username=ADMINISTRATOR).values_list("password", flat=True).first()
    executor = MigrationExecutor(connection, _check_deferred_constraints)
    leaf_migrations = executor.loader.graph.leaf_nodes()
    with connection.cursor() as cursor:
        cursor.execute("SET CONSTRAINTS ALL IMMEDIATE; SET CONSTRAINTS ALL DEFERRED; LOCK campaigns_campaign")
        _require_empty_installation()
        _revert_later_migrations(executor, backup_migrations)
        _load_tables(archive, manifest["columns"])
        _renumber_content_types(manifest["content_types"])
        connection.check_constraints()
        _reset_sequences(manifest["columns"].keys())
        MigrationExecutor(connection, _check_deferred_constraints).migrate(leaf_migrations)
        invalidate_cursors()
        cursor.execute("ANALYZE observations_observation")
    if first_password:  # the one that `up` prints
        User.objects.filter(username=ADMINISTRATOR).update(password=first_password)
    reset_leases()
    ReviewProject.objects.update(full_poll_at=None)
    merge_count_deltas()
    send_task_on_commit(INFERENCE_TASK)


def _revert_later_migrations(executor: MigrationExecutor, backup_migrations: set[tuple[str, str]]) -> None:
    forward_plan = executor.migration_plan(executor.loader.graph.leaf_nodes(), clean_start=True)
    backward_plan = [
        (migration, True)
        for migration, _ in reversed(forward_plan)
        if (migration.app_label, migration.name) not in backup_migrations
    ]
    if backward_plan:
        executor.migrate([], backward_plan)


def _load_tables(archive: zipfile.ZipFile, columns_by_table: dict[str, list[str]]) -> None:
    table_names = sql.SQL(", ").join(map(sql.Identifier, columns_by_table))
    with connection.cursor() as cursor:
        cursor.execute(sql.SQL("TRUNCATE {} CASCADE").format(table_names))
        for table, columns in columns_by_table.items():
            statement = build_copy_statement(table, columns, "FROM STDIN")
            with archive.open(f"tables/{table}") as member, cursor.copy(statement) as copy:
                while chunk := member.read(2**20):
                    copy.write(chunk)


def _reset_sequences(tables: Container[str]) -> None:
    """Set each sequence of `tables` to the highest loaded value."""
    with connection.cursor() as cursor:
        for sequence in connection.introspection.sequence_list():
            if sequence["table"] in tables:
                statement = sql.SQL("SELECT setval(%s, max({})) FROM {}").format(
                    sql.Identifier(sequence["column"]), sql.Identifier(sequence["table"])
                )
                cursor.execute(statement, [sequence["name"]])


def _check_deferred_constraints(*_: object) -> None:
    """Check deferred constraints between migrations: a table with pending checks cannot be altered."""
    connection.check_constraints()


def _renumber_content_types(backup_content_types: list[tuple[int, str, str]]) -> None:
    """Point the admin's log entries at this installation's content type ids, which running processes have cached."""
    rows = ContentType.objects.values_list("pk", "app_label", "model")
    current_ids = {(app_label, model): pk for pk, app_label, model in rows}
    cases = [
        When(content_type=backup_id, then=Value(current_ids[app_label, model]))
        for backup_id, app_label, model in backup_content_types
        if (app_label, model) in current_ids
    ]
    LogEntry.objects.update(content_type=Case(*cases))
