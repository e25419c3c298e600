"""Embeds a QuerySet in hand-written SQL."""

from collections.abc import Sequence
from typing import Any

from django.db import connection
from django.db.models import QuerySet


def compile_subquery(queryset: QuerySet[Any, Any]) -> tuple[str, Sequence[Any]]:
    """Return the SQL and parameters of `queryset`, even if Django can tell that it matches no row."""
    return queryset.query.get_compiler(connection=connection, elide_empty=False).as_sql()


def join_subqueries(subqueries: Sequence[tuple[str, Sequence[Any]]]) -> tuple[str, list[Any]]:
    """Return the union of compiled `subqueries`, which must have the same columns in the same order."""
    sql = " UNION ALL ".join(f"({subquery_sql})" for subquery_sql, _ in subqueries)
    return sql, [parameter for _, parameters in subqueries for parameter in parameters]


def fetch_rows(queryset: QuerySet[Any, Any]) -> list[tuple[Any, ...]]:
    """Return the rows of `queryset` as the driver gives them, without Django's conversions."""
    with connection.cursor() as cursor:
        cursor.execute(*compile_subquery(queryset))
        return cursor.fetchall()


def inline_parameters(sql: str, parameters: Sequence[Any]) -> str:
    """Return `sql` with each parameter as a quoted literal, as Django would send it."""
    return connection.ops.compose_sql(sql, parameters)  # type: ignore[attr-defined]
