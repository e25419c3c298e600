"""Joins the sections of an export into one table, with a row for each submission or for each instance of a repeat."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from ml.io.account import SheetAccount
from ml.io.form_exports.layouts import REJECTED_STATES
from ml.io.form_exports.sections import Section
from ml.io.sheets import Row, Rows


@dataclass(frozen=True)
class Column:
    section: Section
    index: int  # in the section's table
    key: str  # the heading, preceded by the repeat's name if another section has it too
    name: str  # of its attribute

    @property
    def heading(self) -> str:
        return self.section.table.header[self.index]

    @property
    def short_name(self) -> str:
        return self.section.short_names[self.index]


def list_columns(sections: Sequence[Section]) -> list[Column]:
    """Return the columns of all sections, without those that only link them."""
    pairs = [
        (section, index)
        for section in sections
        for index, heading in enumerate(section.table.header)
        if heading and not section.layout.link.fullmatch(heading)
    ]
    key_counts = Counter(section.table.keys[index] for section, index in pairs)
    name_counts = Counter(section.short_names[index] for section, index in pairs)
    columns = []
    for section, index in pairs:
        key = section.table.keys[index]
        if key_counts[key] > 1 and section.parent:
            key = f"{section.repeat_name}/{key}"
        short_name = section.short_names[index]
        columns.append(Column(section, index, key, short_name if name_counts[short_name] == 1 else key))
    return columns


@dataclass(frozen=True)
class Join:
    """A row for each row of `unit`. It repeats the cells of enclosing sections, and lists those of others as JSON."""

    unit: Section
    columns: Sequence[Column]
    keeps_childless_parents: bool = False  # each gives a last row, with its own line and no cells of `unit`

    def iter_rows(self, account: SheetAccount | None = None) -> Rows:
        root = self.unit.lineage[0]
        for section, row in self._iter_record_rows():
            rows = self._find_lineage_rows(section, row)
            if root not in rows:
                skip_reason = "its submission is not in the export"
            elif " ".join(root.get_cell(rows[root], root.layout.review_state).lower().split()) in REJECTED_STATES:
                skip_reason = f"its submission was rejected in {root.layout.name}"
            else:
                skip_reason = ""
                yield row[0], [self._get_cell(column, rows) for column in self.columns]
            if account:
                account.row_count += 1
                if skip_reason:
                    account.skip_row(row[0], skip_reason)

    def get_record_id(self, line: int) -> str:
        """Return an ID that the row keeps in every later export."""
        return self._record_ids[line]

    def is_childless_parent(self, row: Row) -> bool:
        unit_cells = (cell for column, cell in zip(self.columns, row[1], strict=True) if column.section is self.unit)
        return self.keeps_childless_parents and not any(unit_cells)

    def _iter_record_rows(self) -> Iterator[tuple[Section, Row]]:
        yield from ((self.unit, row) for row in self.unit.iter_rows())
        if self.keeps_childless_parents and self.unit.parent:
            for row_id, row in self.unit.parent.rows_by_id.items():
                if row_id not in self.unit.rows_by_parent_id:
                    yield self.unit.parent, row

    def _find_lineage_rows(self, section: Section, row: Row) -> dict[Section, Row]:
        rows = {section: row}
        while section.parent:
            parent_row = section.parent.rows_by_id.get(section.get_cell(rows[section], section.layout.parent_row_id))
            if not parent_row:
                break
            section = section.parent
            rows[section] = parent_row
        return rows

    def _get_cell(self, column: Column, lineage_rows: dict[Section, Row]) -> str:
        if column.section in lineage_rows:
            return lineage_rows[column.section][1][column.index]
        entries = [cells[column.index] or None for _, cells in _iter_related_rows(column.section, lineage_rows)]
        return json.dumps(entries, ensure_ascii=False) if any(entries) else ""

    @cached_property
    def _record_ids(self) -> dict[int, str]:
        """Kobo numbers rows anew in each export, so an instance is identified by its rank in its submission."""
        root = self.unit.lineage[0]
        instance_counts = Counter[str]()
        record_ids = {}
        for row in self.unit.iter_rows():
            if root_row := self._find_lineage_rows(self.unit, row).get(root):
                cells = (root.get_cell(root_row, heading) for heading in root.layout.submission_ids)
                submission_id = next(filter(None, cells), "").removeprefix("uuid:")
                instance_counts[submission_id] += 1
                rank = instance_counts[submission_id]
                is_only_row = self.unit is root and rank == 1
                record_ids[row[0]] = submission_id if is_only_row else f"{submission_id}/{rank}"
        return record_ids


def _iter_related_rows(section: Section, lineage_rows: dict[Section, Row]) -> Iterator[Row]:
    """Yield the rows of `section` that descend from the nearest of `lineage_rows`."""
    if section in lineage_rows:
        yield lineage_rows[section]
    elif section.parent:
        for parent_row in _iter_related_rows(section.parent, lineage_rows):
            yield from section.rows_by_parent_id.get(section.parent.get_cell(parent_row, section.layout.row_id), ())
