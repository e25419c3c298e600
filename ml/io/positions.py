"""Reading the position in each row of a table, and deciding its coordinate system."""

from ml.io.cells.coordinates import Axis, extract_hemisphere, parse_degrees, parse_hemisphere, parse_position
from ml.io.cells.numbers import UNBOUNDED, parse_number
from ml.io.errors import CellError, InputError
from ml.io.grid import WGS84, parse_crs
from ml.io.mapped_tables import MappedTable
from ml.io.roles import LATITUDE, LONGITUDE, POSITION, POSITION_ROLES, Role, X, Y
from ml.io.sheets import Row

_PROJECTED_ROLES = (X.name, Y.name)
_GEOGRAPHIC_ROLES = (LONGITUDE.name, LATITUDE.name)
_PROJECTED_BOUNDS = (1000, 10**8)  # these only decide that "500,000" is not 500
_HEMISPHERE_ROLES: dict[Axis, Role] = {
    "latitude": Role(
        "latitude_hemisphere",
        "Hemisphere of the latitude",
        ("n_s hemisphere lat_ns lat_hem lat_hemisphere lat_dir lat_ref latitude_ref gps_latitude_ref",),
    ),
    "longitude": Role(
        "longitude_hemisphere",
        "Hemisphere of the longitude",
        ("e_w hemisphere lon_ew long_ew lon_hem lon_hemisphere lon_dir lon_ref longitude_ref gps_longitude_ref",),
    ),
}


def has_position(table: MappedTable) -> bool:
    return any(_has_roles(table, roles) for roles in (_PROJECTED_ROLES, _GEOGRAPHIC_ROLES, (POSITION.name,)))


class PositionReader:
    """Reads x and y in `crs`, or longitude and latitude, which are in WGS 84 by default.

    A point file's own coordinate system outranks `crs`. Coordinate columns that are not used become attributes, so
    create the reader before reading attributes. In a table without a position, every row's is None.
    """

    def __init__(self, table: MappedTable, crs: str = "") -> None:
        self.table = table
        self.crs = table.crs or (parse_crs(crs) if crs else WGS84)
        self._roles = self._select_roles(has_crs=bool(table.crs or crs))
        if self._roles != _PROJECTED_ROLES and not self.crs.is_geographic and not self._exceeds_degrees():
            self.crs = WGS84  # `crs` applies to another file of the same run
        self._is_geographic = self.crs.is_geographic
        for role in POSITION_ROLES:
            if role.name not in self._roles:
                table.release_role(role.name)
        self._heading_hemispheres: dict[Axis, str] = {}
        self._hemisphere_indices: dict[Axis, int] = {}
        if self._is_geographic and len(self._roles) == 2:
            self._find_hemisphere(self._roles[0], "longitude")
            self._find_hemisphere(self._roles[1], "latitude")

    def read(self, row: Row) -> tuple[float, float] | None:
        """Return x and y in `self.crs`, or None if either is missing."""
        if not self._roles:
            return None
        if self._roles == (POSITION.name,):
            index = self.table.indices[POSITION.name]
            with self.table.locate_errors(row, index):
                return parse_position(row[1][index])
        x = self._read_coordinate(row, self._roles[0], "longitude")
        y = self._read_coordinate(row, self._roles[1], "latitude")
        return None if x is None or y is None else (x, y)

    def _read_coordinate(self, row: Row, role: str, axis: Axis) -> float | None:
        index = self.table.indices[role]
        if not self._is_geographic:
            may_have_thousands = row[1][index][-4:-3] in (",", ".")
            quantity = self.table.get_quantity(row, index, _PROJECTED_BOUNDS if may_have_thousands else UNBOUNDED)
            return quantity.value if quantity else None
        try:
            degrees = parse_degrees(row[1][index], axis, self._get_hemisphere(row, axis))
        except CellError as error:
            hint = ". Name its coordinate system (CRS)" if error.option else ""
            with self.table.locate_errors(row, index):
                raise CellError(f"{error}{hint}", option=error.option) from None
        if degrees is None:
            self.table.record_missing_cell(row, index)
        return degrees

    def _get_hemisphere(self, row: Row, axis: Axis) -> str:
        if axis in self._hemisphere_indices:
            return parse_hemisphere(row[1][self._hemisphere_indices[axis]], axis) or self._heading_hemispheres[axis]
        return self._heading_hemispheres[axis]

    def _find_hemisphere(self, role: str, axis: Axis) -> None:
        """Find the hemisphere of unsigned degrees: in the heading of `role`, or in a column such as "N/S"."""
        table = self.table
        index = table.indices[role]
        label = table.schema.get_role(role).label
        hemisphere = extract_hemisphere(table.headings[index], axis) or extract_hemisphere(table.header[index], axis)
        self._heading_hemispheres[axis] = hemisphere
        if hemisphere:
            table.account.read_column(index, role, f"{label}, in the hemisphere {hemisphere}")
        for other_index in table.free_indices:
            if _HEMISPHERE_ROLES[axis].get_rank(table.headings[other_index]) is None:
                continue
            if any(parse_hemisphere(cells[other_index], axis) for _, cells in table.table.sample_rows):
                self._hemisphere_indices[axis] = other_index
                table.account.read_column(index, role, f'{label}, in the hemisphere of "{table.keys[other_index]}"')

    def _select_roles(self, *, has_crs: bool) -> tuple[str, ...]:
        alternatives = [_GEOGRAPHIC_ROLES, (POSITION.name,), _PROJECTED_ROLES]
        if self.table.table.sheet.is_vector_layer or not self.crs.is_geographic:
            alternatives.insert(0, _PROJECTED_ROLES)
        roles = next((roles for roles in alternatives if _has_roles(self.table, roles)), ())
        if roles == _PROJECTED_ROLES and not has_crs:
            raise InputError(
                "The table has x and y, but no coordinate system (CRS) is given. Name it, as in EPSG:32633.",
                option="crs",
            )
        return roles

    def _exceeds_degrees(self) -> bool:
        """Return whether columns that are headed longitude and latitude hold projected coordinates."""
        if self._roles != _GEOGRAPHIC_ROLES:
            return False
        cells = (cells[self.table.indices[role]] for _, cells in self.table.table.sample_rows for role in self._roles)
        return any((parse_number(cell) or 0) > 360 for cell in cells)


def _has_roles(table: MappedTable, roles: tuple[str, ...]) -> bool:
    return all(role in table.indices for role in roles)
