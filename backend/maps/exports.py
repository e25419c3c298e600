"""Streams pages of rows as CSV, and a feature table as GeoJSON."""

import codecs
import csv
import io
from collections.abc import Iterable, Iterator, Mapping

import orjson

from backend.maps.features import FeatureTable, build_geojson_feature
from backend.maps.selection import Selection
from ml.contract import Json
from ml.io.tables import escape_formula

ColumnTypes = Mapping[str, str]  # JSON Schema type names, by column name
Pages = Iterable[list[Json]]

# The media type of each format, by file extension.
MEDIA_TYPES = {
    "csv": "text/csv; charset=utf-8",
    "geojson": "application/geo+json",
    "gpkg": "application/geopackage+sqlite3",
}


def stream_csv(column_types: ColumnTypes, pages: Pages) -> Iterator[bytes]:
    yield codecs.BOM_UTF8 + encode_csv_rows([column_types])  # Excel needs the BOM to detect UTF-8
    for page in pages:
        yield encode_csv_rows(row.values() for row in page)


def stream_geojson(table: FeatureTable, selection: Selection) -> Iterator[bytes]:
    yield b'{"type": "FeatureCollection", "features": ['
    separator = b""
    for records in table.iter_record_pages(selection):
        feature_array = orjson.dumps([build_geojson_feature(table.build_row(record)) for record in records])
        yield separator + feature_array[1:-1]  # without the array's brackets
        separator = b",\n"
    yield b"]}\n"


def encode_csv_rows(rows: Iterable[Iterable[object]]) -> bytes:
    return encode_escaped_rows([escape_formula(cell) for cell in row] for row in rows)


def encode_escaped_rows(rows: Iterable[Iterable[object]]) -> bytes:
    """Encode `rows`, whose texts have passed through `escape_formula`."""
    buffer = io.StringIO()
    csv.writer(buffer).writerows(rows)
    return buffer.getvalue().encode()
