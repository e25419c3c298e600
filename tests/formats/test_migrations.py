"""`restore` migrates back to a backup's schema and then forward, so every migration must work in both directions."""

import json
import zipfile

import pytest
from django.apps import apps
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.state import ProjectState

from tests.formats.support import FIXTURE_DIRECTORY

SCHEMA_QUERY = """
WITH relation AS (
    SELECT oid, relname FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'v')
    AND oid NOT IN (SELECT objid FROM pg_depend WHERE deptype = 'e')
)
SELECT concat_ws(' ', relname, attname, format_type(atttypid, atttypmod), attnotnull)
FROM pg_attribute JOIN relation ON attrelid = relation.oid WHERE attnum > 0 AND NOT attisdropped
UNION ALL SELECT pg_get_viewdef(oid) FROM relation WHERE pg_get_viewdef(oid) IS NOT NULL
UNION ALL SELECT regexp_replace(pg_get_indexdef(indexrelid), 'INDEX \\S+', 'INDEX')
FROM pg_index JOIN relation ON indrelid = relation.oid
UNION ALL SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE NOT tgisinternal
UNION ALL SELECT concat_ws(' ', proname, pg_get_function_arguments(oid), pg_get_function_result(oid)) FROM pg_proc
WHERE pronamespace = 'public'::regnamespace AND oid NOT IN (SELECT objid FROM pg_depend WHERE deptype = 'e')
"""


def get_schema():
    """Return the columns, views, indexes, triggers and function signatures, each as a line of text."""
    with connection.cursor() as cursor:
        cursor.execute(SCHEMA_QUERY)
        return {definition for (definition,) in cursor.fetchall()}


def count_rows(table):
    with connection.cursor() as cursor:
        cursor.execute(f'SELECT count(*) FROM "{table}"')
        return cursor.fetchone()[0]


def list_migrations(released_keys, include_released):
    """Return the project's migrations in order of application, the released first, each with the state before it."""
    executor = MigrationExecutor(connection)
    plan = [migration for migration, _ in executor.migration_plan(executor.loader.graph.leaf_nodes(), clean_start=True)]
    django_labels = {app.label for app in apps.get_app_configs() if app.name.startswith("django.")}

    def get_stage(migration):
        is_unreleased = (migration.app_label, migration.name) not in released_keys
        return migration.app_label not in django_labels, is_unreleased

    state = ProjectState(real_apps=executor.loader.unmigrated_apps)
    migrations = []
    for migration in sorted(plan, key=get_stage):
        is_project_migration, is_unreleased = get_stage(migration)
        if is_project_migration and (is_unreleased or include_released):
            state.apps  # noqa: B018 (once rendered, each later state renders only the models that changed)
            migrations.append((migration, state))
        state = migration.mutate_state(state)
    return migrations


def run_migration(method, migration, state):
    with connection.schema_editor(atomic=migration.atomic) as schema_editor:
        method(state.clone(), schema_editor)


def read_released_backup():
    """Return the keys of the released migrations, and the row count of each table in the released backup."""
    with zipfile.ZipFile(FIXTURE_DIRECTORY / "backup.zip") as archive:
        manifest = json.loads(archive.read("manifest.json"))
        row_counts = {table: archive.read(f"tables/{table}").count(b"\n") for table in manifest["columns"]}
    return set(map(tuple, manifest["migrations"])), row_counts


def reverse_and_check(migrations):
    """Reverse `migrations`, the last first, and check that reapplying each one gives the schema that it had made."""
    for migration, state in reversed(migrations):
        schema_after = get_schema()
        run_migration(migration.unapply, migration, state)
        with transaction.atomic():
            run_migration(migration.apply, migration, state)
            connection.check_constraints()
            assert get_schema() == schema_after, migration
            transaction.set_rollback(True)


def test_unreleased_migrations_reverse_and_reapply_with_data(restored):
    released_keys, row_counts = read_released_backup()
    del row_counts["learning_cachedfeatures"]  # a migration may clear a cache

    reverse_and_check(list_migrations(released_keys, include_released=False))

    assert [table for table, row_count in row_counts.items() if count_rows(table) < row_count] == []


@pytest.mark.benchmark
def test_every_migration_reverses_and_reapplies_with_data(restored):
    released_keys, _ = read_released_backup()

    reverse_and_check(list_migrations(released_keys, include_released=True))

    assert [line for line in get_schema() if "auth_" not in line and "django_" not in line] == []
