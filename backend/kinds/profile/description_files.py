"""Recognises an import source of described profiles, as opposed to one of annotated photos or of sites."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from importlib.resources.abc import Traversable
from pathlib import PurePosixPath

from backend.kinds.imports import manifests, sources
from backend.kinds.imports.form_exports import find_form_export
from backend.kinds.imports.source import ImportSource
from backend.kinds.profile import roles, table_layouts
from backend.kinds.profile.horizon_tables import BOUNDARIES_STEM, PIXEL_ROW_ROLES
from backend.kinds.spectrum.headings import parse_heading
from ml.io.columns import Schema
from ml.io.errors import ColumnQuestionError, InputError
from ml.io.mapped_tables import MappedTable
from ml.io.roles import ACCURACY, BOTTOM, FILE, OBSERVED_AT, POSITION_ROLES, SPLIT, TOP, Role

VECTOR_SUFFIXES = (".geojson", ".gpkg", ".shp")
_LAYOUT_ROLES = (FILE, roles.PROFILE_ID, roles.LAYER_SAMPLE, *roles.DEPTH_ROLES, *POSITION_ROLES)
SCHEMA = Schema(
    (*_LAYOUT_ROLES, roles.SOIL_CLASS, *roles.DESCRIPTION_ROLES, ACCURACY, OBSERVED_AT, SPLIT),
    recognise=partial(parse_heading, properties={}),
)


def list_description_files(source: ImportSource) -> list[Traversable]:
    """Return the tables of `source`, or nothing if it lists photos without describing their horizons by depth."""
    candidates, has_photos = _list_tables(source)
    return candidates if all(_is_description(source, file, needs_photos=has_photos) for file in candidates) else []


def lists_layers(source: ImportSource) -> bool:
    """Return whether `source` has several layers for a site. An unreadable one is left to its importer to report."""
    with suppress(InputError):
        candidates, _ = _list_tables(source)
        return any(_has_several_layers(source, file) for file in candidates) and bool(list_description_files(source))
    return False


def _list_tables(source: ImportSource) -> tuple[list[Traversable], bool]:
    """Return the tables to read, and whether there are photos or annotations beside them."""
    directory, single_file = sources.open_source(source.path, source.classes)
    if single_file:
        is_table = sources.get_table_stem(single_file.name) or single_file.name.lower().endswith(VECTOR_SUFFIXES)
        return [single_file] if is_table else [], False
    files = dict(sources.walk_files(directory))
    has_photos = any(sources.is_image(path) or path.suffix.lower() == ".json" for path in files)
    table = manifests.find_table(directory, BOUNDARIES_STEM) or manifests.find_table(directory, manifests.MANIFEST_STEM)
    if form_export := None if table else find_form_export(source, files):
        return [form_export], has_photos
    if not has_photos:
        return [file for path, file in files.items() if sources.get_table_stem(path.name)], False
    return [table] if table else [], True


def _is_description(source: ImportSource, file: Traversable, *, needs_photos: bool) -> bool:
    try:
        with _peek_tables(source, file, PIXEL_ROW_ROLES) as tables:
            photo_tables = [table for table in tables if _names_photos(table)]
            return all(map(_describes_photos, photo_tables)) and (bool(photo_tables) or not needs_photos)
    except ColumnQuestionError as error:
        return error.role != FILE.name and not needs_photos


def _names_photos(table: MappedTable) -> bool:
    cells = (cell for _, cells in table.table.sample_rows for cell in cells if "." in cell)
    has_layers = BOTTOM.name in table.indices
    return FILE.name in table.indices or (
        not has_layers and any(sources.is_image(PurePosixPath(cell)) for cell in cells)
    )


def _describes_photos(table: MappedTable) -> bool:
    return BOTTOM.name in table.indices and not table_layouts.has_any_role(table, PIXEL_ROW_ROLES)


def _has_several_layers(source: ImportSource, file: Traversable) -> bool:
    """A question about the ID is asked by the importer of profiles, if the table has the depths of layers."""
    try:
        with _peek_tables(source, file) as tables:
            return any(map(table_layouts.has_several_layers, tables))
    except ColumnQuestionError as error:
        if error.role != roles.PROFILE_ID.name:
            return False
    with _peek_tables(source, file, without=roles.PROFILE_ID) as tables:
        return any({TOP.name, BOTTOM.name} <= table.indices.keys() for table in tables)


@contextmanager
def _peek_tables(
    source: ImportSource, file: Traversable, extra_roles: Sequence[Role] = (), without: Role | None = None
) -> Iterator[list[MappedTable]]:
    """Open `file` without leaving an account, unless it cannot be read."""
    account_count = len(source.accounts)
    schema = Schema([role for role in (*_LAYOUT_ROLES, *extra_roles) if role != without], recognise=SCHEMA.recognise)
    try:
        with source.open_tables(file, schema) as tables:
            yield tables
    except ColumnQuestionError:
        del source.accounts[account_count:]
        raise
    del source.accounts[account_count:]
