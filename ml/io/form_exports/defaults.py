"""What the columns of an export are read as, unless the user says otherwise."""

import re
from collections.abc import Mapping, Sequence

from ml.io.columns import ATTRIBUTE, IGNORE, Schema
from ml.io.form_exports.joining import Column
from ml.io.form_exports.sections import Geopoint, Section
from ml.io.roles import ACCURACY, FILE_ROLES, LATITUDE, LONGITUDE, OBSERVED_AT, SAMPLE, TOP

_GEOPOINT_ROLES = {"latitude": LATITUDE.name, "longitude": LONGITUDE.name, "accuracy": ACCURACY.name}
_AUTOMATIC_GEOPOINT = re.compile(r"start[-_]geopoint")  # recorded when the form opens, perhaps far from the spot
_NUMBER_SUFFIX = re.compile(r"[\W_]*\d+$")
_UNIT_ROLES = (TOP.name, FILE_ROLES[0].name, LATITUDE.name, SAMPLE.name)  # the first that a column has decides


class ColumnDefaults:
    """Selects the section whose rows become records, and a heading for each column by which it gets its role.

    `overrides` holds the user's new headings by column index. They outrank every default.
    """

    def __init__(self, columns: Sequence[Column], schema: Schema, overrides: Mapping[int, str]) -> None:
        self._columns = columns
        self._schema = schema
        self._overrides = overrides
        self._indices = {(column.section, column.index): index for index, column in enumerate(columns)}
        self._sections = list(dict.fromkeys(column.section for column in columns))
        self.headings = {index: self._select_heading(column) for index, column in enumerate(columns)}
        self.option_indices = self._match_options()
        self._assign_geopoint()
        self._assign_photos()
        self.unit = self._select_unit()
        for index, column in enumerate(columns):
            if column.section not in self.unit.lineage and not self._has_role(index, *_UNIT_ROLES[1:3]):
                self.headings[index] = ATTRIBUTE
        self._assign_time()

    @property
    def is_photo_outside_unit(self) -> bool:
        """Whether the photo belongs to an enclosing section, as a pit's does when the records are its horizons."""
        enclosing_sections = self.unit.lineage[:-1]
        return any(
            column.section in enclosing_sections and self._has_role(index, FILE_ROLES[0].name)
            for index, column in enumerate(self._columns)
        )

    def _select_heading(self, column: Column) -> str:
        """Return the whole heading if it spells a role, as "plot-id" does, and else the name without its groups."""
        if column.heading.startswith(("_", "meta/", "meta-")):
            return ATTRIBUTE
        return column.heading if self._schema.match_role(column.heading) else column.short_name

    def _has_role(self, index: int, *role_names: str) -> bool:
        match = self._schema.match_role(self._overrides.get(index, self.headings[index]))
        return match is not None and match[0] in role_names

    def _match_options(self) -> dict[int, dict[int, str]]:
        """Return `Section.options` in the joined table's indices."""
        option_indices = {}
        for section in self._sections:
            for question_index, options in section.options.items():
                names = {self._indices[section, index]: name for index, name in options.items()}
                option_indices[self._indices[section, question_index]] = names
                self.headings |= dict.fromkeys(names, IGNORE)
        return option_indices

    def _assign_geopoint(self) -> None:
        """Give the position's roles to the parts of one geopoint. If several remain, the mapping asks which."""
        geopoints = [(section, geopoint) for section in self._sections for geopoint in section.geopoints]
        parts = {
            geopoint.name + section.name: self._get_part_indices(section, geopoint) for section, geopoint in geopoints
        }
        for indices in parts.values():
            self.headings |= dict.fromkeys(indices.values(), ATTRIBUTE)
        for section, geopoint in geopoints:  # Kobo also has a column with the whole value
            if geopoint.name in section.table.header:
                self.headings[self._indices[section, section.table.header.index(geopoint.name)]] = ATTRIBUTE

        selected = [
            indices
            for indices in parts.values()
            if any(self._has_role(index, *_GEOPOINT_ROLES.values()) for index in indices.values())
        ]
        available = [name for name, indices in parts.items() if indices["latitude"] not in self._overrides]
        manual = [name for name in available if not _AUTOMATIC_GEOPOINT.match(name)]
        for indices in selected or [parts[name] for name in manual or available]:
            for part, role_name in _GEOPOINT_ROLES.items():
                if part in indices and self._schema.match_role(role_name):
                    self.headings[indices[part]] = role_name

    def _get_part_indices(self, section: Section, geopoint: Geopoint) -> dict[str, int]:
        return {part: self._indices[section, index] for part, index in geopoint.indices.items()}

    def _assign_photos(self) -> None:
        """Photos whose names differ only in a number belong together. Of others, the mapping asks which to read."""
        role_names = [role.name for role in FILE_ROLES if role in self._schema.roles]
        indices = [self._indices[section, index] for section in self._sections for index in section.photo_indices]
        self.headings |= dict.fromkeys(indices, ATTRIBUTE)
        if not role_names or any(self._has_role(index, role_names[0]) for index in self._overrides):
            return
        indices = [index for index in indices if index not in self._overrides]
        series = {
            (self._columns[index].section, _NUMBER_SUFFIX.sub("", self._columns[index].heading)) for index in indices
        }
        if len(series) == 1:
            self.headings |= dict(zip(indices, role_names, strict=False))
        else:
            self.headings |= dict.fromkeys(indices, role_names[0])

    def _select_unit(self) -> Section:
        for role_name in _UNIT_ROLES:
            sections = [
                column.section for index, column in enumerate(self._columns) if self._has_role(index, role_name)
            ]
            if sections:
                return max(sections, key=lambda section: len(section.lineage))
        return self._sections[0]

    def _assign_time(self) -> None:
        """Without a question for the date, use the time at which the form was opened, or else sent."""
        if OBSERVED_AT not in self._schema.roles or any(
            self._has_role(index, OBSERVED_AT.name) for index in self.headings
        ):
            return
        root = self.unit.lineage[0]
        indices = {column.heading: index for index, column in enumerate(self._columns) if column.section is root}
        for heading in ("start", "starttime", "start_time", "today", root.layout.submitted_at):
            if heading in indices and indices[heading] not in self._overrides:
                self.headings[indices[heading]] = OBSERVED_AT.name
                return
