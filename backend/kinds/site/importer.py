"""Imports sites from a table or a vector file of points."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from importlib.resources.abc import Traversable

from backend.kinds.imports import rows, sources
from backend.kinds.imports.form_exports import add_submission_details, find_form_export
from backend.kinds.imports.items import ImportItem, ImportSourceError
from backend.kinds.imports.source import ImportSource
from ml.io.cells.missing import is_missing_code
from ml.io.columns import Schema
from ml.io.mapped_tables import MappedTable
from ml.io.roles import OBSERVED_AT, POSITION_ROLES, SPLIT, Role
from ml.io.sheets import Row
from ml.soilmaps.class_names import normalise_class_name
from ml.soilmaps.data.point_tables import MAX_TABLE_BYTES

SOIL = Role("soil", "Soil", ("soil", "soil_class soil_group soil_type soil_name", "class label"))
SCHEMA = Schema((SOIL, *POSITION_ROLES, OBSERVED_AT, SPLIT), required=[SOIL.name], needs_position=True)
POINT_FILE_SUFFIXES = {".geojson", ".gpkg", ".json", ".shp"}

_normalise_soil_name = lru_cache(maxsize=4096)(normalise_class_name)


def read_site_items(source: ImportSource) -> Iterator[ImportItem]:
    """Yield an item for each point. Columns other than the soil, the split and the date become its attributes."""
    if target := source.options.get("target"):
        source.options = source.options | {"columns": source.options.get("columns", {}) | {target: SOIL.name}}
    crs = source.options.get("crs") or ""
    file = find_point_file(source)
    key_counts: Counter[int] = Counter()  # by the key's hash, which takes less memory
    with source.open_tables(file, SCHEMA, max_bytes=MAX_TABLE_BYTES) as tables:
        for table in tables:
            for row, position in rows.iter_positions(table, crs, rounds_degrees=True):
                metadata = rows.read_metadata(table, row) | position
                attributes = table.get_attributes(row)
                soil_name = _read_soil_name(table, row)
                key = f"{position} {metadata.get('observed_at')}"
                key_counts[hash(key)] += 1
                item = ImportItem(
                    source=rows.locate_row(file.name, table, row),
                    file_name=f"{key} {key_counts[hash(key)]}",  # gives a new site its ID; matching.py finds others
                    labels=[{"label": source.classes.resolve_code(soil_name), "second": None}] if soil_name else [],
                    split=rows.read_split(table, row),
                    metadata=metadata,
                    warning="" if position else "it has no position.",
                    attributes=attributes,
                    blank_attributes=rows.list_blank_attributes(table, attributes),
                    withdraws_label=not soil_name,
                )
                yield add_submission_details(item, table, row)


def find_point_file(source: ImportSource) -> Traversable:
    """Return the source itself, or the one table or point file in its directory or zip."""
    directory, single_file = sources.open_source(source.path, source.classes)
    if single_file:
        return single_file
    files = dict(sources.walk_files(directory))
    if form_export := find_form_export(source, files):
        return form_export
    paths = [path for path in files if sources.get_table_stem(path.name) or path.suffix.lower() in POINT_FILE_SUFFIXES]
    if source.path.is_file() and any(path.suffix.lower() == ".shp" for path in paths):
        return source.path  # a shapefile is read with the other files of its zip
    if len(paths) != 1:
        names = ", ".join(map(str, paths[:5])) or "none"
        raise ImportSourceError(f"{source.path.name}: expected one table or point file in it, got {names}.")
    return files[paths[0]]


def _read_soil_name(table: MappedTable, row: Row) -> str:
    text = table.get_text(row, SOIL.name)
    if is_missing_code(text):
        table.record_missing_cell(row, table.indices[SOIL.name])
        return ""
    if text and not any(map(str.isalnum, text)):
        table.account.skip_cell(row[0], f'"{text[:40]}" is not the name of a soil')
        return ""
    return _normalise_soil_name(text)
