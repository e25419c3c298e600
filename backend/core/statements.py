"""Prepared statements, for the few queries that every request or upload makes.

Building, compiling and planning such a query takes about ten times as long as running it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import psycopg
from django.db import DEFAULT_DB_ALIAS, connection
from django.db.models import Expression, Field, Model, QuerySet
from psycopg.sql import quote


def execute_prepared(sql: str, parameters: Sequence[object]) -> list[tuple[Any, ...]]:
    """Run `sql`, which each connection parses and plans once, and return its rows."""
    with connection.cursor() as django_cursor, connection.wrap_database_errors:
        # Django's cursors bind parameters on the client, and so cannot prepare a statement.
        cursor = psycopg.Cursor(django_cursor.connection).execute(sql.encode(), parameters, prepare=True)
        return cursor.fetchall() if cursor.rownumber is not None else []


@dataclass(frozen=True)
class _Placeholder:
    name: str


class Parameter(Expression):
    """Stands for the value that each call of a `PreparedQuery` gives as `name`."""

    template = "%s"

    def __init__(self, name: str) -> None:
        super().__init__(Field())
        self.name = name

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, tuple[Any, ...]]:
        return self.template, (_Placeholder(self.name),)


class IdsParameter(Parameter):
    """Stands for a list of primary keys, in an `in` lookup."""

    template = "SELECT unnest(%s::bigint[])"


class PreparedQuery[Row: Model]:
    """A queryset that is compiled once, on first use. `related_names` are non-null foreign keys to load with it."""

    def __init__(self, queryset: QuerySet[Row], related_names: Sequence[str] = ()) -> None:
        self.queryset = queryset
        self.related_names = related_names

    def fetch_all(self, **arguments: object) -> list[Row]:
        sql, parameter_names = self._statement
        rows = execute_prepared(sql, [arguments[name] for name in parameter_names])
        return [self._build_instance(row) for row in rows]

    @cached_property
    def _readers(self) -> dict[str, _RowReader]:
        """The readers by foreign key. That of the queryset's own model has the key ""."""
        model = self.queryset.model
        related_readers = {name: _RowReader(model._meta.get_field(name).related_model) for name in self.related_names}
        return {"": _RowReader(model), **related_readers}

    @cached_property
    def _statement(self) -> tuple[str, list[str]]:
        """The SQL and its parameters' names. Constants are literals, since the planner must guess at a parameter."""
        lookups = [
            f"{name}__{attname}" if name else attname
            for name, reader in self._readers.items()
            for attname in reader.attnames
        ]
        template, values = self.queryset.values_list(*lookups).query.sql_with_params()
        terms = ["%s" if isinstance(value, _Placeholder) else quote(value).replace("%", "%%") for value in values]
        sql = template.replace("%%", "%%%%") % tuple(terms)
        return sql, [value.name for value in values if isinstance(value, _Placeholder)]

    def _build_instance(self, row: Sequence[object]) -> Any:
        values = iter(row)
        instance, *related_instances = (reader.read_instance(values) for reader in self._readers.values())
        for name, related_instance in zip(self.related_names, related_instances, strict=True):
            setattr(instance, name, related_instance)
        return instance


class _RowReader:
    def __init__(self, model: Any) -> None:
        self.model = model
        self.attnames = [field.attname for field in model._meta.concrete_fields]
        self.columns = [field.get_col(model._meta.db_table) for field in model._meta.concrete_fields]
        self.converters = [
            (index, convert)
            for index, column in enumerate(self.columns)
            for convert in column.get_db_converters(connection)
        ]

    def read_instance(self, values: Iterator[object]) -> Model:
        """Consume a value for each of the model's columns."""
        row = list(islice(values, len(self.attnames)))
        for index, convert in self.converters:
            row[index] = convert(row[index], self.columns[index], connection)
        return self.model.from_db(DEFAULT_DB_ALIAS, self.attnames, row)
