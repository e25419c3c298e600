"""A feature table as a GeoPackage. GDAL creates the empty layer, and SQLite takes the rows in bulk."""

import sqlite3
import struct
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from backend.maps.columns import GEOMETRY_COLUMN
from backend.maps.exports import ColumnTypes
from backend.maps.features import DETAIL_COUNT, FeatureTable, Record
from backend.maps.selection import Selection

LAYER = "observations"
CHUNK_BYTES = 2**20
CACHE_KIB = 2**16  # holds the spatial index of a million points
_NUMPY_TYPES: dict[str, DTypeLike] = {"number": float, "boolean": bool, "date-time": "datetime64[ms]"}
# The standard's header (magic, version, little-endian with no envelope, SRID), then that of a little-endian WKB point.
_POINT_PREFIX = struct.pack("<2sBBiBI", b"GP", 0, 1, 4326, 1, 1)
_COORDINATES = struct.Struct("<dd")

# What the layer's triggers would have done for each row. They call functions that only GDAL defines.
_FINISH_SQL = f"""
INSERT INTO rtree_{LAYER}_{GEOMETRY_COLUMN}
SELECT fid, longitude, longitude, latitude, latitude FROM {LAYER} WHERE {GEOMETRY_COLUMN} IS NOT NULL;
UPDATE gpkg_ogr_contents SET feature_count = (SELECT coalesce(max(fid), 0) FROM {LAYER});
UPDATE gpkg_contents SET (min_x, min_y, max_x, max_y) = (
    SELECT min(longitude), min(latitude), max(longitude), max(latitude) FROM {LAYER}
);
"""


def stream_geopackage(table: FeatureTable, selection: Selection) -> Iterator[bytes]:
    """Build the SQLite file, then yield its content. An empty chunk after each page returns control to the caller."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "export.gpkg")
        _create_empty_layer(path, table.columns.types)
        with closing(sqlite3.connect(path, check_same_thread=False)) as database:
            database.executescript(
                f"PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -{CACHE_KIB}"
            )
            trigger_query = "SELECT name, sql FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = ?"
            triggers = dict(database.execute(trigger_query, [LAYER]))
            for name in triggers:
                database.execute(f"DROP TRIGGER {_quote_name(name)}")
            yield from _insert_pages(database, table, selection)
            database.executescript(_FINISH_SQL + ";".join(triggers.values()))
        with path.open("rb") as file:
            while chunk := file.read(CHUNK_BYTES):
                yield chunk


def _create_empty_layer(path: Path, column_types: ColumnTypes) -> None:
    import pyogrio.raw  # loads a second copy of GDAL, which the web process seldom needs

    pyogrio.raw.write(
        path,
        np.array([], object),
        [np.array([], _NUMPY_TYPES.get(column_type, object)) for column_type in column_types.values()],
        list(column_types),
        layer=LAYER,
        geometry_type="Point",
        crs="EPSG:4326",
        dataset_options={"VERSION": "1.2"},
    )


def _insert_pages(database: sqlite3.Connection, table: FeatureTable, selection: Selection) -> Iterator[bytes]:
    """Insert each page on a second thread, while PostgreSQL reads the next."""
    with ThreadPoolExecutor(1) as executor:
        insertion: Future[None] | None = None
        for records in table.iter_record_pages(selection):
            if insertion:
                insertion.result()
            insertion = executor.submit(_insert_records, database, table, records)
            yield b""
        if insertion:
            insertion.result()


def _insert_records(database: sqlite3.Connection, table: FeatureTable, records: Sequence[Record]) -> None:
    """Insert `records` in order. A row names only the columns that it fills, since binding a null takes time too."""
    longitude_index = table.fixed_columns.index("longitude")
    latitude_index = table.fixed_columns.index("latitude")
    rows = []
    for record in records:
        details_json = record[1 : 1 + DETAIL_COUNT]
        details = table.parse_details(*details_json) if any(details_json) else {}
        cells = record[1 + DETAIL_COUNT :]
        longitude = cells[longitude_index]
        point = None if longitude is None else _POINT_PREFIX + _COORDINATES.pack(longitude, cells[latitude_index])
        rows.append((tuple(details), (point, *cells, *details.values())))

    statements: dict[tuple[str, ...], str] = {}
    for detail_columns, run in groupby(rows, key=lambda row: row[0]):
        if detail_columns not in statements:
            statements[detail_columns] = _build_insert_statement(table, detail_columns)
        database.executemany(statements[detail_columns], [values for _, values in run])


def _build_insert_statement(table: FeatureTable, detail_columns: Sequence[str]) -> str:
    columns = [GEOMETRY_COLUMN, *table.fixed_columns, *detail_columns]
    # The standard requires milliseconds.
    values = ["replace(?, 'Z', '.000Z')" if table.columns.types.get(name) == "date-time" else "?" for name in columns]
    return f"INSERT INTO {LAYER} ({', '.join(map(_quote_name, columns))}) VALUES ({', '.join(values)})"


def _quote_name(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))
