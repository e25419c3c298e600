"""The typed columns of an exported table, and the rule that hides some of them in a row."""

from collections.abc import Iterable, Mapping
from itertools import product

from backend.campaigns.models import Member
from backend.kinds.vocabulary import Property
from backend.observations.visibility import AllowList, get_access

GEOMETRY_COLUMN = "geom"
GEOPACKAGE_RESERVED_COLUMNS = ("fid", GEOMETRY_COLUMN)
NUMBER_KEYS = ("value", "low", "high")  # of a property's value; its other keys are text


class Columns:
    def __init__(self, types: Mapping[str, str]) -> None:
        """`types` has JSON Schema type names, or "date-time". Each of its keys is also a field in an allow-list."""
        self.types = dict(types)
        self.by_property: dict[str, dict[str, str]] = {}  # by property code, then by the key of its value
        self._fields = {name: name for name in types}
        self._reserved_names = {*GEOPACKAGE_RESERVED_COLUMNS, *types}

    def add_column(self, name: str, column_type: str, field: str = "") -> str:
        """Add a column that shows the allow-list's `field`, which defaults to `name`. Return the column's name.

        Underscores are appended until the name is unique in a GeoPackage, which ignores letter case.
        """
        column = name
        while column.lower() in self._reserved_names:
            column += "_"
        self._reserved_names.add(column.lower())
        self.types[column] = column_type
        self._fields[column] = field or name
        return column

    def add_property_columns(self, properties: Iterable[Property], keys: Iterable[str]) -> None:
        """Add a column for each property and each of `keys`. That of the key `value` is named by the code alone."""
        for soil_property, key in product(properties, keys):
            name = soil_property.code if key == "value" else f"{soil_property.code}_{key}"
            column = self.add_column(name, "number" if key in NUMBER_KEYS else "string", "properties")
            self.by_property.setdefault(soil_property.code, {})[key] = column

    def fill_property_values(self, row: dict[str, object], values: Mapping[str, Mapping[str, object]]) -> None:
        """Copy `values`, which are by property code, into `row`."""
        for code, value in values.items():
            for key, column in self.by_property.get(code, {}).items():
                row[column] = value.get(key)

    def list_hidden_columns(self, member: Member, fields: AllowList) -> dict[tuple[bool, bool, bool], list[str]]:
        """Return the columns to clear in a row, by the three flags that `get_access` takes, in their order."""
        hidden_columns = {}
        for is_owner, is_exact, names_place in product((False, True), repeat=3):
            access = get_access(member, is_owner=is_owner, is_position_exact=is_exact, names_place=names_place)
            hidden_columns[is_owner, is_exact, names_place] = [
                column for column, field in self._fields.items() if not fields.allows(field, access)
            ]
        return hidden_columns
