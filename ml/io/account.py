"""The account of an import source: what each sheet, column and row was read as, or why it was skipped."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal, TypedDict

FIRST_ROW_COUNT = 5
MAX_LISTED_LINES = 20  # for each reason
MAX_REASONS = 50
MAX_LISTED_COLUMNS = 500
MAX_TEXT_LENGTH = 200
MIN_MERGED_COLUMNS = 20  # a longer run of columns with one role, such as wavelengths, is listed as one
OTHER_REASON = "other reasons"

type ColumnUse = Literal["role", "attribute", "skipped"]


class RoleJson(TypedDict):
    name: str
    label: str


class QuestionJson(TypedDict):
    role: str
    candidates: list[str]  # column keys
    sheet: str
    message: str


class ColumnJson(TypedDict):
    key: str  # names the column in an override; unique in its sheet
    heading: str
    use: ColumnUse
    role: str
    detail: str  # what it was read as, or why it was skipped
    count: int  # above 1 for a run of columns, which takes no override


class RowJson(TypedDict):
    line: int
    cells: list[str]  # one for each of the sheet's `columns`


class SkippedJson(TypedDict):
    reason: str
    count: int
    lines: list[int]  # the first ones


class SheetJson(TypedDict):
    name: str  # empty for a file that has no sheets
    skip_reason: str
    header_line: int
    columns: list[ColumnJson]
    first_rows: list[RowJson]
    row_count: int  # without the header and empty rows
    read_row_count: int
    skipped_rows: list[SkippedJson]
    skipped_cells: list[SkippedJson]


class SourceAccountJson(TypedDict):
    name: str
    encoding: str  # empty for a binary format
    notes: list[str]
    roles: list[RoleJson]  # those that a column could be given
    question: QuestionJson | None
    sheets: list[SheetJson]


@dataclass
class SheetAccount:
    name: str = ""
    skip_reason: str = ""
    header_line: int = 0
    columns: list[ColumnJson] = field(default_factory=list)
    first_rows: list[tuple[int, list[str]]] = field(default_factory=list)
    row_count: int = 0
    skipped_rows: dict[str, SkippedJson] = field(default_factory=dict)
    skipped_cells: dict[str, SkippedJson] = field(default_factory=dict)

    def set_header(self, line: int, headings: Sequence[str], keys: Sequence[str]) -> None:
        """Enter each column as an attribute."""
        self.header_line = line
        self.columns = [
            ColumnJson(key=key, heading=heading[:MAX_TEXT_LENGTH], use="attribute", role="", detail="", count=1)
            for heading, key in zip(headings, keys, strict=True)
        ]

    def skip(self, reason: str) -> None:
        """Record that the whole sheet is not read."""
        self.skip_reason = reason

    def read_column(self, index: int, role: str, detail: str = "") -> None:
        self.columns[index].update({"use": "role", "role": role, "detail": detail[:MAX_TEXT_LENGTH]})

    def keep_column(self, index: int) -> None:
        self.columns[index].update({"use": "attribute", "role": "", "detail": ""})

    def skip_column(self, index: int, reason: str) -> None:
        self.columns[index].update({"use": "skipped", "role": "", "detail": reason[:MAX_TEXT_LENGTH]})

    def reset_rows(self) -> None:
        self.row_count = 0
        self.skipped_rows.clear()
        self.skipped_cells.clear()

    def skip_row(self, line: int, reason: str) -> None:
        """Record a row that is not read. Call it once for the row."""
        _add_line(self.skipped_rows, line, reason)

    def skip_cell(self, line: int, reason: str) -> None:
        """Record a cell that is left out of a row that is read."""
        _add_line(self.skipped_cells, line, reason)

    def to_json(self) -> SheetJson:
        columns = dict(self._merge_columns())
        if len(columns) > MAX_LISTED_COLUMNS:
            first_unlisted, *_ = unlisted = list(columns)[MAX_LISTED_COLUMNS:]
            count = sum(columns.pop(index)["count"] for index in unlisted)
            heading = f"{count:,} more columns"
            columns[first_unlisted] = self.columns[first_unlisted] | {"heading": heading, "count": count}
        skipped_row_count = sum(entry["count"] for entry in self.skipped_rows.values())
        return SheetJson(
            name=self.name,
            skip_reason=self.skip_reason,
            header_line=self.header_line,
            columns=list(columns.values()),
            first_rows=[
                RowJson(line=line, cells=[cells[index][:MAX_TEXT_LENGTH] for index in columns])
                for line, cells in self.first_rows
            ],
            row_count=self.row_count,
            read_row_count=0 if self.skip_reason else max(0, self.row_count - skipped_row_count),
            skipped_rows=list(self.skipped_rows.values()),
            skipped_cells=list(self.skipped_cells.values()),
        )

    def _merge_columns(self) -> Iterator[tuple[int, ColumnJson]]:
        """Yield the columns to list, each with its index."""
        runs = groupby(enumerate(self.columns), lambda item: (item[1]["use"], item[1]["role"], item[1]["detail"]))
        for (use, _, _), items in runs:
            run = list(items)
            if use != "role" or len(run) < MIN_MERGED_COLUMNS:
                yield from ((index, column.copy()) for index, column in run)
            else:
                index, first = run[0]
                yield index, first | {"heading": f"{first['heading']} to {run[-1][1]['heading']}", "count": len(run)}


@dataclass
class SourceAccount:
    """Filled while a source is read, so it also describes a source whose reading raised an error."""

    name: str = ""
    encoding: str = ""
    notes: list[str] = field(default_factory=list)
    roles: list[RoleJson] = field(default_factory=list)
    question: QuestionJson | None = None
    sheets: list[SheetAccount] = field(default_factory=list)

    def add_sheet(self, name: str = "", skip_reason: str = "") -> SheetAccount:
        self.sheets.append(SheetAccount(name, skip_reason))
        return self.sheets[-1]

    def add_note(self, note: str) -> None:
        if note not in self.notes and len(self.notes) < MAX_REASONS:
            self.notes.append(note)

    def to_json(self) -> SourceAccountJson:
        return SourceAccountJson(
            name=self.name,
            encoding=self.encoding,
            notes=list(self.notes),
            roles=list(self.roles),
            question=self.question,
            sheets=[sheet.to_json() for sheet in self.sheets],
        )


def format_account(account: SourceAccountJson) -> list[str]:
    """Return the account as lines of plain text."""
    lines = [f"Encoding: {account['encoding']}"] if account["encoding"] else []
    for sheet in account["sheets"]:
        title = f'Sheet "{sheet["name"]}"' if sheet["name"] else account["name"] or "Table"
        if sheet["skip_reason"]:
            lines.append(f"{title}: skipped ({sheet['skip_reason']})")
            continue
        lines.append(f"{title}: {sheet['read_row_count']:,} of {sheet['row_count']:,} rows read")
        lines += [
            f'  Column "{column["heading"] or column["key"]}": {describe_use(column)}' for column in sheet["columns"]
        ]
        lines += [f"  Rows skipped: {describe_skipped(entry)}" for entry in sheet["skipped_rows"]]
        lines += [f"  Cells left out: {describe_skipped(entry)}" for entry in sheet["skipped_cells"]]
    return lines + account["notes"]


def describe_omissions(account: SourceAccountJson) -> list[str]:
    """Return a sentence for each sheet, and each kind of row, that was skipped, and for each note."""
    parts = []
    for sheet in account["sheets"]:
        if sheet["skip_reason"]:
            parts.append(f'the sheet "{sheet["name"]}" is skipped, as {sheet["skip_reason"]}.')
        parts += [f"rows skipped: {describe_skipped(entry)}." for entry in sheet["skipped_rows"]]
    return [f"{account['name']}: {part}" for part in [*parts, *account["notes"]]]


def describe_use(column: ColumnJson) -> str:
    if column["use"] == "role":
        return f"read as {column['detail'] or column['role']}"
    return "kept as an attribute" if column["use"] == "attribute" else f"skipped ({column['detail']})"


def describe_skipped(entry: SkippedJson) -> str:
    lines = ", ".join(map(str, entry["lines"]))
    if entry["count"] == 1:
        return f"1, {entry['reason']} (line {lines})"
    suffix = " and more" if len(entry["lines"]) == MAX_LISTED_LINES < entry["count"] else ""
    return f"{entry['count']:,}, {entry['reason']} (lines {lines}{suffix})"


def _add_line(entries: dict[str, SkippedJson], line: int, reason: str) -> None:
    reason = reason[:MAX_TEXT_LENGTH]
    if reason not in entries and len(entries) >= MAX_REASONS:
        reason = OTHER_REASON
    entry = entries.setdefault(reason, SkippedJson(reason=reason, count=0, lines=[]))
    entry["count"] += 1
    if len(entry["lines"]) < MAX_LISTED_LINES and line not in entry["lines"]:
        entry["lines"].append(line)
