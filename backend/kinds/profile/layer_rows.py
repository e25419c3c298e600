"""Reads the description of a horizon from a row of a table of layers."""

import re
from typing import cast

from backend.kinds.profile import roles
from backend.kinds.profile.descriptions import CHOICES, check_horizon
from backend.kinds.profile.table_layouts import has_fragments_by_mass
from ml.contract import Json
from ml.io.cells.missing import is_missing
from ml.io.cells.numbers import parse_number
from ml.io.mapped_tables import MappedTable
from ml.io.roles import Role
from ml.io.sheets import Row
from ml.types.descriptions import DescribedHorizon

_TEXT_ROLES = {
    "designation": roles.DESIGNATION,
    "label": roles.HORIZON_CLASS,
    "colour": roles.COLOUR,
    "colour_dry": roles.DRY_COLOUR,
    "texture": roles.TEXTURE,
    "structure": roles.STRUCTURE,
    "boundary_distinctness": roles.DISTINCTNESS,
    "boundary_topography": roles.TOPOGRAPHY,
}


class HorizonReader:
    """A cell that does not fit its type becomes an attribute of the horizon, and is entered in the account."""

    def __init__(self, table: MappedTable) -> None:
        self.table = table
        self._has_fragments_by_mass = has_fragments_by_mass(table)

    def read(self, row: Row, depths: DescribedHorizon) -> DescribedHorizon:
        """Return `depths`, which are valid, with the row's description and attributes."""
        attributes: Json = {
            name: cell if isinstance(cell, str) else " ".join(filter(None, cell))
            for name, cell in self.table.get_attributes(row).items()
        }
        fields: Json = {}
        for key, (value, role) in self._read_cells(row).items():
            is_valid = key in DescribedHorizon.__annotations__ and not any(
                check_horizon(cast(DescribedHorizon, {**depths, key: value}))
            )
            if is_valid:
                fields[key] = value
                continue
            heading = self.table.get_attribute_name(self.table.indices[role.name])
            attributes[heading] = value if role in roles.MUNSELL_PARTS else self._get_text(row, role)
            self.table.account.skip_cell(row[0], f'"{heading}" is no valid {role.label.lower()}, and is kept as text')
        if attributes:
            fields["attributes"] = attributes
        return cast(DescribedHorizon, {**depths, **fields})

    def _read_cells(self, row: Row) -> dict[str, tuple[object, Role]]:
        """Return the value and the role by key. A cell that cannot be parsed has a key that horizons lack."""
        cells: dict[str, tuple[object, Role]] = {}
        hue, value, chroma = (self._get_text(row, role) for role in roles.MUNSELL_PARTS)
        if hue or value or chroma:
            cells["colour"] = (f"{hue} {value}/{chroma}", roles.MUNSELL_PARTS[0])
        for word in re.findall(r"\w+", self._get_text(row, roles.BOUNDARY).lower()):
            key = next((key for key, choices in CHOICES.items() if word in choices), "unparsed_boundary")
            if word != "and":
                cells[key] = (word, roles.BOUNDARY)
        for key, role in _TEXT_ROLES.items():
            if text := self._get_text(row, role):
                cells[key] = (text.lower() if key in CHOICES else text, role)
        if text := self._get_text(row, roles.COARSE_FRAGMENTS):
            percentage = parse_number(text.removesuffix("%").strip())
            is_volume = percentage is not None and not self._has_fragments_by_mass
            cells["coarse_fragments_pct" if is_volume else "unparsed_fragments"] = (percentage, roles.COARSE_FRAGMENTS)
        return cells

    def _get_text(self, row: Row, role: Role) -> str:
        text = self.table.get_text(row, role.name)
        if text and is_missing(text):
            self.table.record_missing_cell(row, self.table.indices[role.name])
            return ""
        return text
