"""Opens the files of an export as one mapped table."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import override

from ml.io.account import FIRST_ROW_COUNT, MAX_LISTED_LINES, SourceAccount
from ml.io.columns import OverrideLookup, Schema, index_overrides, map_tables
from ml.io.errors import InputError
from ml.io.form_exports.defaults import ColumnDefaults
from ml.io.form_exports.joining import Column, Join, list_columns
from ml.io.form_exports.layouts import KOBO_PARENT_TABLE, find_layout
from ml.io.form_exports.sections import Section
from ml.io.mapped_tables import AttributeValue, MappedTable
from ml.io.roles import OBSERVED_AT
from ml.io.sheets import Row, Rows, Source
from ml.io.tables import Table, open_tables

MAX_SHEET_NAME_LENGTH = 31  # Excel's limit, to which Kobo shortens the names of repeats


@dataclass(frozen=True, kw_only=True)
class JoinedTable(Table):
    join: Join
    option_indices: Mapping[int, Mapping[int, str]]

    @override
    def iter_rows(self) -> Rows:
        self.account.reset_rows()
        return self.join.iter_rows(self.account)

    @override
    def iter_raw_rows(self, *, strict: bool = True) -> Rows:
        return self.join.iter_rows()


class SubmissionTable(MappedTable):
    """A mapped export. Every answer that has no role is an attribute, even one such as "None" or -9999."""

    table: JoinedTable

    @override
    def get_attribute_name(self, index: int) -> str:
        is_renamed = self.headings[index] not in (self.header[index], self.table.column_defaults[index])
        return self.headings[index] if is_renamed else self.table.join.columns[index].name

    @override
    def get_attributes(self, row: Row) -> dict[str, AttributeValue]:
        cells = row[1]
        lineage = self.table.join.unit.lineage
        attributes: dict[str, AttributeValue] = {}
        for index in filter(cells.__getitem__, self.attribute_indices):
            answer: AttributeValue = cells[index]
            if self.table.join.columns[index].section not in lineage:
                answer = json.loads(cells[index])
            elif options := self.table.option_indices.get(index):
                answer = [
                    name for option_index, name in options.items() if cells[option_index] in ("1", "1.0")
                ] or answer
            attributes[self.get_attribute_name(index)] = answer
        return attributes

    @override
    def get_time(self, row: Row) -> datetime | None:
        time = super().get_time(row)
        if time and not time.tzinfo and self.header[self.indices[OBSERVED_AT.name]] == self._root.layout.submitted_at:
            return time.replace(tzinfo=UTC)
        return time

    def get_record_id(self, row: Row) -> str:
        if self.table.join.is_childless_parent(row):
            return next(iter(self.list_submission_ids(row)), "")
        return self.table.join.get_record_id(row[0])

    def get_submitter(self, row: Row) -> str:
        """Return the account that sent the form, or else the name that was set in Collect."""
        return next(iter(self._get_cells(row, self._root.layout.submitter, "username")), "")

    def list_submission_ids(self, row: Row) -> list[str]:
        """Return the IDs after which Kobo may have named the directory of the submission's attachments."""
        return [cell.removeprefix("uuid:") for cell in self._get_cells(row, *self._root.layout.submission_ids)]

    def describe_columns(self) -> None:
        """Enter in the account the columns that are read as a part of something else."""
        for question_index, options in self.table.option_indices.items():
            for index in options:
                self.account.skip_column(index, f'its choice is listed in "{self.keys[question_index]}"')

    @property
    def _root(self) -> Section:
        return self.table.join.unit.lineage[0]

    def _get_cells(self, row: Row, *headings: str) -> list[str]:
        cells = (row[1][self.header.index(heading)] for heading in headings if heading in self.header)
        return list(filter(None, cells))


def is_submission_table(source: Source, encoding: str = "") -> bool:
    """Return whether `source` holds the submissions of an export. An unreadable file does not."""
    try:
        with open_tables(source, _score_header, encoding=encoding) as tables:
            return any(_is_root(table) for table in tables)
    except InputError:
        return False


@contextmanager
def open_form_export(
    files: Mapping[str, Source], schema: Schema, *, overrides: OverrideLookup, encoding: str, account: SourceAccount
) -> Iterator[SubmissionTable]:
    """Yield the joined table of `files`, by name: the submissions first, then any that may hold repeats."""
    with ExitStack() as stack:
        sections = _open_sections(files, stack, encoding, account)
        columns = list_columns(sections)
        table = _build_table(columns, schema, overrides, account)
        (mapped_table,) = stack.enter_context(map_tables([table], schema, overrides, account, SubmissionTable))
        for index in mapped_table.indices.values():
            if columns[index].section not in table.join.unit.lineage:
                message = (
                    f'"{table.keys[index]}" is in the repeat "{columns[index].section.repeat_name}", '
                    "so a record has several. Keep it as an attribute."
                )
                raise InputError(message, option="column")
        mapped_table.describe_columns()
        _note_joined_sections(sections, table.join, account)
        yield mapped_table


def _score_header(cells: list[str]) -> float:
    return find_layout(cells) is not None


def _is_root(table: Table) -> bool:
    layout = find_layout(table.header)
    return layout is not None and layout.is_root_header(table.header)


def _open_sections(
    files: Mapping[str, Source], stack: ExitStack, encoding: str, account: SourceAccount
) -> list[Section]:
    """Return the sections, each after its parent. The first holds the submissions."""
    sections: list[Section] = []
    for name, source in files.items():
        file_account = SourceAccount()
        tables = stack.enter_context(open_tables(source, _score_header, encoding=encoding, account=file_account))
        account.encoding = account.encoding or file_account.encoding
        for sheet in file_account.sheets:
            if sheet.skip_reason:
                account.add_sheet(sheet.name or name, "it holds neither submissions nor a repeat")
        for table in tables:
            if layout := find_layout(table.header):
                sections.append(Section(table, layout, table.sheet.name or name))
    roots = [section for section in sections if _is_root(section.table)]
    if len(roots) != 1:
        names = ", ".join(f'"{section.name}"' for section in roots)
        raise InputError(f"Expected one table of submissions, got {len(roots)}: {names}. Import each on its own.")

    linked_sections = roots
    for section in linked_sections:  # which grows as repeats are found
        for repeat in sections:
            if repeat not in linked_sections and _is_child(repeat, section):
                repeat.parent = section
                linked_sections.append(repeat)
    for section in sections:
        if section not in linked_sections:
            account.add_sheet(section.name, "none of its rows belongs to these submissions")
    return linked_sections


def _is_child(repeat: Section, section: Section) -> bool:
    """Kobo names a row's parent table. Central's keys are unique in the whole export."""
    for row in repeat.iter_rows():
        if parent_name := repeat.get_cell(row, KOBO_PARENT_TABLE):
            is_shortened = len(section.name) == MAX_SHEET_NAME_LENGTH or not section.parent
            return parent_name == section.name or (is_shortened and _have_common_prefix(parent_name, section.name))
        if repeat.get_cell(row, repeat.layout.parent_row_id) in section.rows_by_id:
            return True
    return False


def _have_common_prefix(first: str, second: str) -> bool:
    """Kobo replaces the characters that a sheet's name cannot have, and ends a shortened one with dots."""
    first, second = ("".join(filter(str.isalnum, text)) for text in (first, second))
    return first.startswith(second)


def _build_table(
    columns: Sequence[Column], schema: Schema, overrides: OverrideLookup, account: SourceAccount
) -> JoinedTable:
    keys = [column.key for column in columns]
    defaults = ColumnDefaults(columns, schema, index_overrides(keys, overrides(keys)))
    unit = defaults.unit
    table = JoinedTable(
        sheet=unit.table.sheet,
        read_rows=unit.table.read_rows,
        title_rows=[],
        line=unit.table.line,
        header=keys,
        account=account.add_sheet(unit.name),
        is_named_in_messages=unit.table.is_named_in_messages,
        column_defaults=defaults.headings,
        join=Join(unit, columns, keeps_childless_parents=defaults.is_photo_outside_unit),
        option_indices=defaults.option_indices,
    )
    table.account.set_header(table.line, keys, keys)
    table.account.first_rows = table.sample_rows[:FIRST_ROW_COUNT]
    return table


def _note_joined_sections(sections: Sequence[Section], join: Join, account: SourceAccount) -> None:
    unit = join.unit
    record = f'instance of the repeat "{unit.repeat_name}"' if unit.parent else "submission"
    account.add_note(f"This is an export of {unit.layout.name}, read as a record for each {record}.")
    for section in sections:
        if section in unit.lineage[:-1]:
            child = unit.lineage[len(section.lineage)]
            rows = section.rows_by_id
            unused_lines = [str(row[0]) for row_id, row in rows.items() if row_id not in child.rows_by_parent_id]
            account.add_note(
                f'"{section.name}": the answers in {len(rows) - len(unused_lines):,} rows are copied to their records.'
            )
            if unused_lines:
                outcome = "read" if child is unit and join.keeps_childless_parents else "skipped"
                account.add_note(
                    f'"{section.name}": {len(unused_lines):,} rows are {outcome}, with no "{child.repeat_name}" '
                    f"(lines {', '.join(unused_lines[:MAX_LISTED_LINES])})."
                )
        elif section is not unit:
            row_count = sum(map(len, section.rows_by_parent_id.values()))
            account.add_note(f'"{section.name}": the answers in {row_count:,} rows are kept as lists.')
