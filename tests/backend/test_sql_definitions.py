"""The files in each app's sql/ directory define exactly the database objects that the migrations create by raw SQL."""

import re
from pathlib import Path

import pytest
from django.apps import apps
from django.db import connection

SQL_PATHS = [path for config in apps.get_app_configs() for path in sorted(Path(config.path).glob("sql/*.sql"))]
CREATE_STATEMENT = re.compile(r"^CREATE (?:OR REPLACE )?(FUNCTION|TRIGGER|VIEW|TABLE) (\w+)", re.MULTILINE)

# The type, name and definition of each object that belongs to no extension. Tables are limited to the given names.
SELECT_DEFINITIONS = """
WITH extension_objects AS (SELECT objid FROM pg_depend WHERE deptype = 'e')
SELECT 'FUNCTION', proname::text, pg_get_functiondef(oid) FROM pg_proc
WHERE pronamespace = 'public'::regnamespace AND oid NOT IN (TABLE extension_objects)
UNION ALL
SELECT 'TRIGGER', tgname, pg_get_triggerdef(oid) FROM pg_trigger WHERE NOT tgisinternal
UNION ALL
SELECT 'VIEW', relname, pg_get_viewdef(oid) FROM pg_class
WHERE relkind = 'v' AND relnamespace = 'public'::regnamespace AND oid NOT IN (TABLE extension_objects)
UNION ALL
SELECT 'TABLE', table_name, concat_ws(' ', ordinal_position, column_name, data_type, is_nullable, column_default)
FROM information_schema.columns WHERE table_name = ANY(%(tables)s)
UNION ALL
SELECT 'TABLE', tablename, indexdef FROM pg_indexes WHERE tablename = ANY(%(tables)s)
"""


@pytest.fixture
def declared_objects():
    return {match for path in SQL_PATHS for match in CREATE_STATEMENT.findall(path.read_text(encoding="utf-8"))}


def read_definitions(declared_objects):
    table_names = [name for object_type, name in declared_objects if object_type == "TABLE"]
    with connection.cursor() as cursor:
        cursor.execute(SELECT_DEFINITIONS, {"tables": table_names})
        return sorted(cursor.fetchall())


def test_sql_files_declare_every_function_trigger_and_view(db, declared_objects):
    database_objects = {(object_type, name) for object_type, name, _ in read_definitions(declared_objects)}

    assert database_objects == declared_objects


def test_sql_files_reproduce_migrated_definitions(db, declared_objects):
    migrated_definitions = read_definitions(declared_objects)

    with connection.cursor() as cursor:
        # Functions are replaced in place, because generated columns depend on them.
        for object_type, name in declared_objects:
            if object_type == "TRIGGER":
                cursor.execute("SELECT tgrelid::regclass::text FROM pg_trigger WHERE tgname = %s", [name])
                cursor.execute(f"DROP TRIGGER {name} ON {cursor.fetchone()[0]}")
            elif object_type != "FUNCTION":
                cursor.execute(f"DROP {object_type} IF EXISTS {name} CASCADE")
        for path in SQL_PATHS:
            cursor.execute(path.read_text(encoding="utf-8"))

    assert read_definitions(declared_objects) == migrated_definitions
