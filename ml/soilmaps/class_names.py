"""Normalising class names, and reading legend tables that map codes or map units to names."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from ml.io.account import SourceAccount, describe_omissions
from ml.io.cells.missing import is_missing
from ml.io.errors import InputError, prefix_errors
from ml.io.tables import Table, open_tables
from ml.io.text import normalise_heading

MAX_LEGEND_BYTES = 200 * 2**20
MAX_CODE_LENGTH = 4  # codes such as CHh and PVAd are case-sensitive


def normalise_class_name(value: object) -> str:
    """Return a table cell as a class name, or "" if it is blank. The code 3.0 becomes "3"."""
    text = " ".join(unicodedata.normalize("NFC", str(value)).replace("\0", "").split())
    if text.endswith(".0") and text.removeprefix("-")[:-2].isdecimal():
        text = text[:-2]
    return "" if is_missing(text) else text


def unify_spellings(names: Sequence[str]) -> list[str]:
    """Replace names that differ only in case by their most frequent spelling. Short codes are left unchanged."""

    def get_key(name: str) -> str:
        return name.casefold() if len(name) > MAX_CODE_LENGTH else name

    spellings = {get_key(name): name for name, _ in reversed(Counter(names).most_common())}
    return [spellings[get_key(name)] for name in names]


def read_legend(path: Path, level: str = "", notes: list[str] | None = None) -> dict[str, str]:
    """Return a mapping from the case-folded first column to the column `level`, by default the second column.

    All sheets with the first one's headings are read. What is skipped is named in `notes`.
    """

    def score_header(cells: list[str]) -> int:
        headings = [normalise_heading(cell) for cell in cells if cell]
        if len(headings) < 2 or (level and normalise_heading(level) not in headings):
            return 0
        return len(headings)

    account = SourceAccount()
    legend: dict[str, str] = {}
    with prefix_errors(path), open_tables(path, score_header, account=account, max_bytes=MAX_LEGEND_BYTES) as tables:
        if not tables:
            expected = f'a column "{level}"' if level else "two columns"
            raise InputError(f"{path.name} has no header row with {expected}. Save the table as CSV or xlsx.")
        header = max((table.header for table in tables), key=score_header)
        for table in tables:
            if table.header == header:
                _add_legend_rows(legend, table, level)
            else:
                table.account.skip("it has other headings")
    if notes is not None:
        notes += [note for note in describe_omissions(account.to_json()) if note not in notes]
    return legend


def _add_legend_rows(legend: dict[str, str], table: Table, level: str) -> None:
    unit_index, name_index, *_ = (index for index, heading in enumerate(table.header) if heading)
    if level:
        name_index = list(map(normalise_heading, table.header)).index(normalise_heading(level))
    for line, cells in table.iter_rows():
        unit = normalise_class_name(cells[unit_index])
        name = normalise_class_name(cells[name_index])
        if not unit or not name:
            table.account.skip_row(line, "without a unit or a name")
            continue
        first_name = legend.setdefault(unit.casefold(), name)
        if first_name != name:
            raise InputError(
                f'{table.locate(line)}: "{unit}" is named "{name}", but "{first_name}" on an earlier line.'
            )
