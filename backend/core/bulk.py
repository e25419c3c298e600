"""Inserts and updates rows of one model, many in one statement.

Django's `bulk_create` and `bulk_update` compile an SQL expression for each value, which takes longer than PostgreSQL
takes to store it. Like them, these functions call no `save` and send no signals.
"""

import json
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache
from operator import itemgetter
from typing import Any
from uuid import UUID

from django.contrib.gis.db.models import GeometryField
from django.contrib.gis.geos import GEOSGeometry
from django.db import DEFAULT_DB_ALIAS, connection
from django.db.models import Field, JSONField, Model
from django.db.models.base import ModelState
from django.db.models.expressions import DatabaseDefault, RawSQL
from django.utils import timezone

from backend.core.statements import execute_prepared


def build_row[Row: Model](model: type[Row], **values: Any) -> Row:
    """Return what `model(**values)` does, several times faster. A foreign key is given by its ID, as in `place_id`."""
    defaults, factories = _get_defaults(model)
    row = model.__new__(model)
    row.__dict__ = defaults | {name: create_default() for name, create_default in factories.items()} | values
    row._state = ModelState()
    return row


@cache
def _get_defaults(model: type[Model]) -> tuple[dict[str, Any], dict[str, Callable[[], Any]]]:
    """Return the constant defaults of `model` by attribute, and the functions that create the others."""
    fields = [field for field in model._meta.concrete_fields if not field.generated]
    factories = {field.attname: field.default for field in fields if field.has_default() and callable(field.default)}
    return {field.attname: field.get_default() for field in fields}, factories


def select_uuids(uuids: Collection[UUID]) -> RawSQL:
    """Return `uuids` as the subquery of an `in` lookup, which is one parameter instead of one for each."""
    return RawSQL("SELECT unnest(%s::uuid[])", [list(uuids)])


def allocate_ids(rows: Sequence[Model]) -> None:
    """Give each of `rows` that has no primary key the next one of its table, so that other rows can refer to it."""
    new_rows = [row for row in rows if row.pk is None]
    if not new_rows:
        return
    options = new_rows[0]._meta
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT nextval((SELECT pg_get_serial_sequence(%s, %s)::regclass)) FROM generate_series(1, %s)",
            [options.db_table, options.pk.column, len(new_rows)],
        )
        for row, (pk,) in zip(new_rows, cursor.fetchall(), strict=True):
            row.pk = pk


def insert_rows(rows: Sequence[Model], while_waiting: Callable[[], None] | None = None) -> None:
    """Insert `rows` with COPY, and set their primary keys. Generated columns are not read back.

    `while_waiting` is called once the rows are sent, and runs while PostgreSQL stores them. It must make no query.
    """
    if not rows:
        return
    allocate_ids(rows)
    options = rows[0]._meta
    fields = _get_inserted_fields(rows[0])
    _set_timestamps(rows, fields)
    with (
        connection.cursor() as cursor,
        connection.wrap_database_errors,
        cursor.copy(f"COPY {_quote(options.db_table)} ({_join_columns(fields)}) FROM STDIN") as copy,
    ):
        for values in _encode_rows(rows, fields):
            copy.write_row(values)
        if while_waiting:
            while_waiting()
    for row in rows:
        _mark_stored(row)


def insert_row(row: Model) -> None:
    """Insert `row` with a prepared statement, and set its primary key. Generated columns are not read back."""
    options = row._meta
    fields = _get_inserted_fields(row)
    _set_timestamps([row], fields)
    (values,) = _encode_rows([row], fields)
    placeholders = ", ".join(["%s"] * len(fields))
    sql = f"INSERT INTO {_quote(options.db_table)} ({_join_columns(fields)}) VALUES ({placeholders})"
    [(row.pk,)] = execute_prepared(f"{sql} RETURNING {_quote(options.pk.column)}", values)
    _mark_stored(row)


def update_rows(rows: Sequence[Model], field_names: Sequence[str]) -> None:
    """Store the fields `field_names` of `rows`, whose primary keys must be distinct."""
    if not rows:
        return
    options = rows[0]._meta
    fields = [field for field in options.concrete_fields if field.name in field_names]
    records = [{field.column: vars(row)[field.attname] for field in (options.pk, *fields)} for row in rows]
    table = _quote(options.db_table)
    key = _quote(options.pk.column)
    assignments = ", ".join(f"{column} = new.{column}" for column in (_quote(field.column) for field in fields))
    with connection.cursor() as cursor:
        cursor.execute(
            f"UPDATE {table} SET {assignments} FROM json_populate_recordset(NULL::{table}, %s) AS new "
            f"WHERE {table}.{key} = new.{key}",
            [json.dumps(records, default=_format_value)],
        )


def _quote(name: str | None) -> str:
    return connection.ops.quote_name(name or "")


def _join_columns(fields: Sequence[Field]) -> str:
    return ", ".join(f'"{field.column}"' for field in fields)


def _get_inserted_fields(row: Model) -> list[Field]:
    """Return the fields whose values the database does not supply."""
    values = vars(row)
    return [
        field
        for field in row._meta.concrete_fields
        if not field.generated
        and not isinstance(values[field.attname], DatabaseDefault)
        and not (field.primary_key and row.pk is None)
    ]


def _mark_stored(row: Model) -> None:
    row._state.adding = False
    row._state.db = DEFAULT_DB_ALIAS


def _set_timestamps(rows: Sequence[Model], fields: Sequence[Field]) -> None:
    now = timezone.now()
    for field in fields:
        if getattr(field, "auto_now", False) or getattr(field, "auto_now_add", False):
            for row in rows:
                setattr(row, field.attname, now)


def _encode_rows(rows: Sequence[Model], fields: Sequence[Field]) -> Iterator[list[Any]]:
    """Yield the values of each row, with JSON and geometries as text. psycopg encodes the other types."""
    get_values = itemgetter(*(field.attname for field in fields))
    encoders: list[tuple[int, Callable[[Any], str]]] = [
        (index, _format_json if isinstance(field, JSONField) else _format_value)
        for index, field in enumerate(fields)
        if isinstance(field, JSONField | GeometryField)
    ]
    for row in rows:
        values = list(get_values(vars(row)))  # a geometry that was assigned as text is not parsed
        for index, encode in encoders:
            if values[index] is not None:
                values[index] = encode(values[index])
        yield values


def _format_json(value: object) -> str:
    return "{}" if value == {} else json.dumps(value)


def _format_value(value: object) -> str:
    """Return PostgreSQL's input text for a geometry, a time or a UUID."""
    return value.hexewkb.decode() if isinstance(value, GEOSGeometry) else str(value)
