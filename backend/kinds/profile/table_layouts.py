"""Decides whether a table lists layers, and settles the roles that its headings alone leave open."""

from collections import defaultdict
from collections.abc import Sequence

from backend.kinds.profile import roles
from backend.kinds.profile.roles import DEPTH_ROLES
from backend.kinds.spectrum.headings import parse_heading
from ml.io.cells.missing import is_missing
from ml.io.cells.numbers import parse_number
from ml.io.cells.units import extract_unit
from ml.io.form_exports.tables import SubmissionTable
from ml.io.mapped_tables import MappedTable
from ml.io.positions import has_position
from ml.io.roles import BOTTOM, DEPTH, FILE, POSITION_ROLES, TOP, Role


def has_several_layers(table: MappedTable) -> bool:
    """Return whether a site of `table` has rows at different depths. This settles which column identifies a site."""
    if not has_any_role(table, DEPTH_ROLES):
        return False
    if _varies_within(table, DEPTH_ROLES, [roles.PROFILE_ID]):
        return True
    if roles.PROFILE_ID.name not in table.indices and _varies_within(table, DEPTH_ROLES, [roles.LAYER_SAMPLE]):
        _reassign_role(table, roles.LAYER_SAMPLE, roles.PROFILE_ID)
        return True
    if _has_depth_intervals(table) and _varies_within(table, DEPTH_ROLES, POSITION_ROLES):
        id_index = table.indices.get(roles.PROFILE_ID.name)
        if id_index is None or table.headings[id_index].lower() == "id":
            table.release_role(roles.PROFILE_ID.name)  # it numbers the rows
            return True
    return False


def resolve_roles(table: MappedTable) -> None:
    """Keep as attributes the columns that cannot mean what their headings suggest."""
    if not has_several_layers(table) and not _has_depth_intervals(table):
        table.release_role(DEPTH.name)  # it is the depth of the soil or the pit
    if has_any_role(table, (TOP, BOTTOM)) and FILE.name not in table.indices:  # otherwise it is the photo's scale
        table.release_role(DEPTH.name)
    site_roles = [role for role in (roles.PROFILE_ID, FILE) if role.name in table.indices] or POSITION_ROLES
    if _may_be_soil_class(table) and not _varies_within(table, [roles.HORIZON_CLASS], site_roles):
        _reassign_role(table, roles.HORIZON_CLASS, roles.SOIL_CLASS)
    unused_roles: Sequence[Role] = ()
    if not has_any_role(table, DEPTH_ROLES):
        unused_roles = (*roles.DESCRIPTION_ROLES, roles.LAYER_SAMPLE)
    elif roles.COLOUR.name in table.indices or not all(role.name in table.indices for role in roles.MUNSELL_PARTS):
        unused_roles = roles.MUNSELL_PARTS
    for role in unused_roles:
        table.release_role(role.name)


def has_any_role(table: MappedTable, candidates: Sequence[Role]) -> bool:
    return any(role.name in table.indices for role in candidates)


def identifies_sites(table: MappedTable) -> bool:
    return has_any_role(table, (roles.PROFILE_ID, FILE)) or has_position(table) or isinstance(table, SubmissionTable)


def has_measured_fragments(table: MappedTable) -> bool:
    """Return whether coarse fragments are given as numbers with a unit, and not as classes such as "few"."""
    index = table.indices.get(roles.COARSE_FRAGMENTS.name)
    if index is None or not table.get_unit(index):
        return False
    texts = (extract_unit(cell)[1].strip("()[] ") for cell in table.table.iter_column(index))
    return all(is_missing(text) or parse_number(text) is not None for text in texts)


def has_fragments_by_mass(table: MappedTable) -> bool:
    index = table.indices.get(roles.COARSE_FRAGMENTS.name)
    heading = index is not None and parse_heading(table.headings[index], {})
    return bool(heading and heading.property.code == "coarse_fragments_mass")


def _has_depth_intervals(table: MappedTable) -> bool:
    """Return whether the depths are those of layers, as "0-20" is, and not single numbers."""
    texts = (table.get_text(row, DEPTH.name) for row in table.table.sample_rows)
    return BOTTOM.name in table.indices or any(text[:1].isdigit() and parse_number(text) is None for text in texts)


def _may_be_soil_class(table: MappedTable) -> bool:
    index = table.indices.get(roles.HORIZON_CLASS.name)
    is_vague = index is not None and table.headings[index].lower() in ("class", "label")
    return is_vague and roles.SOIL_CLASS.name not in table.indices


def _varies_within(table: MappedTable, value_roles: Sequence[Role], key_roles: Sequence[Role]) -> bool:
    """Return whether rows that agree in `key_roles` differ in `value_roles`. A blank key continues the row above."""
    if not has_any_role(table, key_roles):
        return False
    values_by_key = defaultdict(set)
    key = None
    for row in table.iter_rows():
        key_cells = tuple(table.get_text(row, role.name) for role in key_roles)
        is_continuation = not any(key_cells) and not any(table.get_text(row, role.name) for role in POSITION_ROLES)
        key = key if is_continuation else key_cells
        values = tuple(table.get_text(row, role.name) for role in value_roles)
        if key and any(key) and any(values) and (not is_continuation or _has_depth_intervals(table)):
            values_by_key[key].add(values)
            if len(values_by_key[key]) > 1:
                return True
    return False


def _reassign_role(table: MappedTable, old_role: Role, new_role: Role) -> None:
    table.indices[new_role.name] = table.indices.pop(old_role.name)
    table.account.read_column(table.indices[new_role.name], new_role.name, new_role.label)
