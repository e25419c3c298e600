"""A feature table as CSV. PostgreSQL formats the lines, and Python adds only the answers and soil properties."""

import csv
from collections.abc import Iterator
from typing import Any

from django.db import connection
from django.db.models import QuerySet

from backend.maps.exports import encode_escaped_rows, stream_csv
from backend.maps.features import DETAIL_COUNT, FeatureTable
from backend.maps.selection import Selection
from backend.maps.subqueries import compile_subquery, inline_parameters
from ml.io.tables import FORMULA_PREFIXES, escape_formula

PAGE_SIZE = 20_000
# The SQL of a cell, by its column's type, with the result of `encode_csv_rows`. COPY would quote an empty text.
_CELL_SQL = {
    "boolean": "CASE WHEN {0} THEN 'True' WHEN NOT {0} THEN 'False' END",
    "string": "CASE WHEN ascii(ltrim({0})) = ANY({1}) THEN '''' || {0} ELSE nullif({0}, '') END",
}
_PLAIN_COLUMNS = ("id", "kind", "status")  # never empty, and never a user's text
_DETAIL_SQL = "encode(convert_to({0}, 'UTF8'), 'hex')"  # it has no comma, so a line splits without a parser
_NO_DETAILS = b"," * DETAIL_COUNT


def stream_feature_csv(table: FeatureTable, selection: Selection) -> Iterator[bytes]:
    yield from stream_csv(table.columns.types, [])
    for records in table.select_record_sets(selection):
        last_pk = 0
        while page := _copy_page(table, records.filter(pk__gt=last_pk)[:PAGE_SIZE]):
            content, last_pk = page
            yield content


def _copy_page(table: FeatureTable, records: QuerySet[Any, Any]) -> tuple[bytes, int] | None:
    """Return the lines of `records` and the last primary key, or None if there are no records."""
    lines = []
    line = b""
    with connection.cursor() as cursor, cursor.copy(_build_copy_statement(table, records)) as copy:
        for data in copy:  # a line at a time, while PostgreSQL formats the next ones
            line = bytes(data)
            if line.startswith(_NO_DETAILS):
                lines.append(line[DETAIL_COUNT : line.rindex(b",")])
            else:
                lines.append(_fill_details(table, line))
    if not lines:
        return None
    return b"\r\n".join([*lines, b""]), int(line.rpartition(b",")[2])


def _build_copy_statement(table: FeatureTable, records: QuerySet[Any, Any]) -> str:
    """Return a COPY whose lines have a record's details, a cell for each column, and the primary key."""
    prefix_codes = f"ARRAY{[ord(prefix) for prefix in FORMULA_PREFIXES]}"
    detail_aliases = [f"detail_{index}" for index in range(DETAIL_COUNT)]
    cell_aliases = {column: f"cell_{index}" for index, column in enumerate(table.fixed_columns)}
    cells = [_DETAIL_SQL.format(alias) for alias in detail_aliases]
    for column, column_type in table.columns.types.items():
        template = "{0}" if column in _PLAIN_COLUMNS else _CELL_SQL.get(column_type, "{0}")
        cells.append(template.format(cell_aliases[column], prefix_codes) if column in cell_aliases else "NULL")
    aliases = ", ".join(["pk", *detail_aliases, *cell_aliases.values()])
    records_sql = inline_parameters(*compile_subquery(records))
    return f"COPY (SELECT {', '.join(cells)}, pk FROM ({records_sql}) AS records({aliases})) TO STDOUT (FORMAT csv)"


def _fill_details(table: FeatureTable, line: bytes) -> bytes:
    *details, cells_text = line.decode().split(",", DETAIL_COUNT)
    cells: list[object] = [*next(csv.reader([cells_text]))[:-1]]  # without the primary key
    for column, value in table.parse_details(*map(bytes.fromhex, details)).items():
        cells[table.column_indexes[column]] = escape_formula(value)
    return encode_escaped_rows([cells]).removesuffix(b"\r\n")
