"""One table of an export, which holds the submissions or the instances of a repeat, and what its columns mean."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath

from ml.io.form_exports.layouts import Layout
from ml.io.sheets import Row, Rows
from ml.io.tables import Table

_PHOTO_NAME = re.compile(r"(?i)[^/]+\.(jpe?g|jfif|png|webp|hei[cf])")
_XML_PATH = re.compile(r"[\w./-]+")
_MIN_LABEL_GROUP_SIZE = 2


@dataclass
class Geopoint:
    name: str
    indices: dict[str, int] = field(default_factory=dict)  # by part: latitude, longitude, altitude, accuracy


@dataclass(eq=False)
class Section:
    table: Table
    layout: Layout
    name: str  # of the sheet or file
    parent: Section | None = None

    @cached_property
    def repeat_name(self) -> str:
        """Central names a repeat's file FORM-REPEAT.csv."""
        if not self.parent or self.table.sheet.name:
            return self.name
        return PurePosixPath(self.name).stem.removeprefix(PurePosixPath(self.lineage[0].name).stem + "-")

    @property
    def lineage(self) -> list[Section]:
        """The sections from that of the submissions down to this one."""
        return [*self.parent.lineage, self] if self.parent else [self]

    def iter_rows(self) -> Rows:
        """Yield the rows, padded to the header's width. A program wrote them, so none is a title or a remark."""
        width = len(self.table.header)
        for line, cells in self.table.iter_raw_rows():
            yield line, (cells + [""] * width)[:width]

    def get_cell(self, row: Row, heading: str) -> str:
        index = self._indices.get(heading)
        return "" if index is None else row[1][index]

    @cached_property
    def rows_by_id(self) -> dict[str, Row]:
        return {self.get_cell(row, self.layout.row_id): row for row in self.iter_rows()}

    @cached_property
    def rows_by_parent_id(self) -> dict[str, list[Row]]:
        rows: dict[str, list[Row]] = defaultdict(list)
        for row in self.iter_rows():
            rows[self.get_cell(row, self.layout.parent_row_id)].append(row)
        return dict(rows)

    @cached_property
    def photo_indices(self) -> list[int]:
        """The columns in which most cells that are filled name a photo."""
        return [index for index, counts in enumerate(self._cell_counts) if 2 * counts["photo"] > counts["filled"]]

    @cached_property
    def geopoints(self) -> list[Geopoint]:
        geopoints: dict[str, Geopoint] = {}
        for index, heading in enumerate(self.table.header):
            if match := self.layout.geopoint_part.fullmatch(heading):
                name = match["prefix"] + match["name"]
                part = match["part"].lower().replace("precision", "accuracy")
                geopoints.setdefault(name, Geopoint(name)).indices[part] = index
        return [geopoint for geopoint in geopoints.values() if {"latitude", "longitude"} <= geopoint.indices.keys()]

    @cached_property
    def options(self) -> dict[int, dict[int, str]]:
        """For each select_multiple's column, the names of its options by their columns, which hold 0 or 1."""
        options: dict[int, dict[int, str]] = defaultdict(dict)
        question_index = 0
        for index, heading in enumerate(self.table.header):
            prefix = self.table.header[question_index] + "/"
            counts = self._cell_counts[index]
            if heading.startswith(prefix) and counts["binary"] == counts["filled"]:
                options[question_index][index] = heading.removeprefix(prefix)
            else:
                question_index = index
        return dict(options)

    @cached_property
    def short_names(self) -> list[str]:
        """Each heading without its groups. A label such as "Yield (t/ha)" has none, unless others share the prefix."""
        option_indices = {index for names in self.options.values() for index in names}
        part_indices = {index for geopoint in self.geopoints for index in geopoint.indices.values()}
        parts = [heading.rpartition(self.layout.separator) for heading in self.table.header]
        prefix_counts = Counter(prefix for index, (prefix, _, _) in enumerate(parts) if index not in option_indices)
        names = []
        for index, (heading, (prefix, _, name)) in enumerate(zip(self.table.header, parts, strict=True)):
            has_group = _XML_PATH.fullmatch(heading) or prefix_counts[prefix] >= _MIN_LABEL_GROUP_SIZE
            names.append(name if name and has_group and index not in part_indices else heading)
        return names

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {heading: index for index, heading in enumerate(self.table.header)}

    @cached_property
    def _cell_counts(self) -> Sequence[Counter[str]]:
        """For each column, how many cells are filled, binary, or the name of a photo."""
        counts = [Counter[str]() for _ in self.table.header]
        for _, cells in self.iter_rows():
            for column_counts, cell in zip(counts, cells, strict=True):
                if cell:
                    column_counts["filled"] += 1
                    column_counts["binary"] += cell in ("0", "1")
                    column_counts["photo"] += bool(_PHOTO_NAME.fullmatch(cell))
        return counts
