"""The operator's tiles, which the map page draws over the built-in outline."""

import zlib
from functools import partial
from typing import IO, NamedTuple
from urllib.parse import urlsplit

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.files import File
from django.core.files.storage import default_storage
from django.core.validators import URLValidator
from django.db import transaction
from django.utils.html import escape
from pmtiles.reader import Reader
from pmtiles.tile import Compression, MagicNumberNotFound, SpecVersionUnsupported, TileType

from backend.core import storage
from backend.maps.models import BaseMap, TileSet

PLACEHOLDERS = ("{z}", "{x}", "{y}")
PROVIDER_TILE_SET: TileSet = {"vector_layers": [], "minzoom": 0, "maxzoom": 19, "bounds": [-180, -90, 180, 90]}
MEDIA_TYPES = {
    TileType.MVT: "application/vnd.mapbox-vector-tile",
    TileType.PNG: "image/png",
    TileType.JPEG: "image/jpeg",
    TileType.WEBP: "image/webp",
    TileType.AVIF: "image/avif",
}
UNITS_PER_DEGREE = 1e7  # of the coordinates in a PMTiles header
# What the reader raises for a file that is not PMTiles version 3, or is corrupt.
READ_ERRORS = (MagicNumberNotFound, SpecVersionUnsupported, EOFError, LookupError, OSError, ValueError, zlib.error)


class TileSource(TileSet):
    """`BaseMap` in static/maps/types.d.ts."""

    url: str
    credit: str  # HTML


class Tile(NamedTuple):
    content: bytes
    headers: dict[str, str]


def get_tile_source() -> TileSource | None:
    """Return the base map that was saved in the console, or else that of the settings."""
    if base_map := BaseMap.objects.first():
        url = base_map.url or f"/api/v1/base-maps/{base_map.key}/{'/'.join(PLACEHOLDERS)}"
        tile_set: TileSet = base_map.tile_set
        return {"url": url, "credit": escape(base_map.credit), **tile_set}
    if settings.BASE_MAP:
        return {"url": settings.BASE_MAP, "credit": settings.BASE_MAP_CREDIT, **PROVIDER_TILE_SET}
    return None


def validate_provider_url(url: str) -> None:
    if missing_placeholders := [placeholder for placeholder in PLACEHOLDERS if placeholder not in url]:
        raise ValidationError(f"Expected {{z}}, {{x}} and {{y}} in the address. It lacks {missing_placeholders[0]}.")
    message = "Expected an address such as https://tiles.example.org/{z}/{x}/{y}.png, with no {s} and no user name."
    URLValidator(["http", "https"], message=message)(url)
    parts = urlsplit(url)
    if "@" in parts.netloc:  # the host is copied into the content security policy
        raise ValidationError(message)
    if parts.path.endswith((".pbf", ".mvt")):
        raise ValidationError("Expected raster tiles, got vector tiles. Those work as a PMTiles file.")


def read_tile_set(file: File) -> TileSet:
    """Describe a PMTiles file, or raise ValidationError if the map page cannot draw it."""
    reader = _create_reader(file)
    try:
        header = reader.header()
        if header["tile_data_offset"] + header["tile_data_length"] > file.size:
            raise ValidationError(f"{file.name} is truncated. Download it again.")
        if {header["internal_compression"], header["tile_compression"]} & {Compression.BROTLI, Compression.ZSTD}:
            raise ValidationError(f"{file.name} is compressed with Brotli or Zstandard. Expected gzip.")
        reader.get(0, 0, 0)  # parses the root directory
        is_vector = header["tile_type"] == TileType.MVT
        layer_names = [str(layer["id"]) for layer in reader.metadata()["vector_layers"]] if is_vector else []
    except READ_ERRORS as error:
        raise ValidationError(f"{file.name} is not a readable PMTiles file of version 3.") from error
    if header["tile_type"] not in MEDIA_TYPES or (is_vector and not layer_names):
        raise ValidationError(f"{file.name}: expected MVT tiles with named layers, or PNG, JPEG, WebP or AVIF tiles.")
    bounds = (header["min_lon_e7"], header["min_lat_e7"], header["max_lon_e7"], header["max_lat_e7"])
    return {
        "vector_layers": layer_names,
        "minzoom": header["min_zoom"],
        "maxzoom": header["max_zoom"],
        "bounds": [coordinate / UNITS_PER_DEGREE for coordinate in bounds],
    }


def read_tile(base_map: BaseMap, z: int, x: int, y: int) -> Tile | None:
    """Return a tile of the uploaded file, or None if it has none there."""
    with storage.get_local_path(base_map.path).open("rb") as file:
        reader = _create_reader(file)
        header = reader.header()
        content = reader.get(z, x, y)
    if content is None:
        return None
    headers = {"Content-Type": MEDIA_TYPES[header["tile_type"]]}
    if header["tile_compression"] == Compression.GZIP:
        headers["Content-Encoding"] = "gzip"
    return Tile(content, headers)


@transaction.atomic
def set_provider(url: str, credit: str) -> None:
    remove_base_map()
    BaseMap.objects.create(url=url, credit=credit, tile_set=PROVIDER_TILE_SET)


@transaction.atomic
def set_file(file: File, credit: str) -> None:
    base_map = BaseMap(file_name=file.name or "", credit=credit, tile_set=read_tile_set(file))
    base_map.path = default_storage.save(f"base-maps/{base_map.key}.pmtiles", file)
    remove_base_map()
    base_map.save()


@transaction.atomic
def remove_base_map() -> None:
    """Delete the saved base map and, on commit, its file."""
    for path in BaseMap.objects.exclude(path="").values_list("path", flat=True):
        transaction.on_commit(partial(default_storage.delete, path))
    BaseMap.objects.all().delete()


def _create_reader(file: IO[bytes]) -> Reader:
    def read_range(offset: int, length: int) -> bytes:
        file.seek(offset)
        return file.read(length)

    return Reader(read_range)
