"""Private databases, for tests whose transactions must really commit.

The `db` fixture wraps a test in one transaction. That hides a missing `atomic`, an `on_commit` callback, an isolation
level, and every deferred constraint.
"""

from contextlib import contextmanager
from uuid import uuid4

import psycopg
from django.contrib.contenttypes.models import ContentType
from django.db import connection

from tests.support.servers import TEMPLATE_DATABASE


def create_empty_database():
    """Return a context manager that yields the name of a migrated database with no campaigns, and then drops it."""
    return copy_database(TEMPLATE_DATABASE)


@contextmanager
def copy_database(template_name):
    """Yield the name of a copy of `template_name`, and drop it afterwards."""
    name = f"copy_{uuid4().hex}"
    connection.close()
    execute_on_server(f"CREATE DATABASE {name} TEMPLATE {template_name}")
    try:
        yield name
    finally:
        execute_on_server(f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def use_database(name):
    """Point Django's default connection at `name`, in every thread. The caller unblocks `django_db_blocker`."""
    previous_name = connection.settings_dict["NAME"]
    switch_database(name)
    try:
        yield
    finally:
        switch_database(previous_name)


def switch_database(name):
    connection.close()
    connection.settings_dict["NAME"] = name
    ContentType.objects.clear_cache()


def execute_on_server(statement):
    parameters = {key: connection.settings_dict[key.upper()] for key in ("host", "port", "user", "password")}
    with psycopg.connect(dbname="template1", autocommit=True, **parameters) as server:
        server.execute(statement)
