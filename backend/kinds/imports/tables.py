"""Writes tables with named columns."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ml.io.tables import escape_formula


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        for row in rows:
            writer.writerow([escape_formula(row.get(column)) for column in columns])
