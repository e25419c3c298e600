"""Reading untrusted files of polygons or points: GeoJSON, a GeoPackage or a shapefile."""

import json
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np
import shapely
from rasterio.crs import CRS

from ml.io.errors import InputError
from ml.io.grid import parse_crs, reproject_points
from ml.io.text import detect_encoding

MAX_BYTES = 500 * 2**20
MAX_SHAPES = 500_000
MAX_POINTS = 2_000_000
ROW_BATCH_SIZE = 10_000
GEOPACKAGE_MAGIC = b"SQLite format 3\0"
SHAPEFILE_MAGIC = b"\0\0\x27\x0a"
ZIP_MAGIC = b"PK"
SHAPEFILE_SUFFIXES = (".shp", ".shx", ".dbf", ".prj", ".cpg")


@dataclass(frozen=True)
class Polygons:
    shapes: np.ndarray  # of shapely geometries
    columns: dict[str, np.ndarray]
    crs: CRS

    def get_column(self, name: str) -> np.ndarray:
        """Return the column `name`. Without an exact match, ignore case."""
        if name in self.columns:
            return self.columns[name]
        lowercase_columns = {column_name.lower(): values for column_name, values in self.columns.items()}
        if name.lower() not in lowercase_columns:
            raise InputError(f'There is no column "{name}", only: {", ".join(self.columns) or "shapes"}.')
        return lowercase_columns[name.lower()]

    def get_text_column_names(self) -> list[str]:
        return [name for name, values in self.columns.items() if values.dtype == object]

    def reproject_shapes(self, crs: CRS) -> np.ndarray:
        def reproject_vertices(vertices: np.ndarray) -> np.ndarray:
            return np.column_stack(reproject_points(vertices[:, 0], vertices[:, 1], self.crs, crs))

        return shapely.transform(self.shapes, reproject_vertices)


@dataclass(frozen=True)
class Layer:
    name: str  # empty for the only layer of a file
    shapes: np.ndarray  # of shapely geometries, or None
    columns: dict[str, np.ndarray]
    crs: CRS | None
    encoding: str

    @property
    def has_points(self) -> bool:
        """Whether it has shapes, and each is one point or is missing."""
        point_counts = shapely.get_num_coordinates(self.shapes)
        return bool(point_counts.any() and (point_counts <= 1).all())

    def iter_cells(self) -> Iterator[list[str]]:
        """Yield each point's x, y and attributes as text."""
        points = shapely.get_geometry(self.shapes, 0)
        columns = [*shapely.bounds(points).T[:2], *self.columns.values()]
        for start in range(0, len(points), ROW_BATCH_SIZE):
            batch = [_format_values(values[start : start + ROW_BATCH_SIZE]) for values in columns]
            yield from map(list, zip(*batch, strict=True))


def read_polygons(
    path: Path, crs: str = "", max_bytes: int = MAX_BYTES, max_shapes: int = MAX_SHAPES, encoding: str = ""
) -> Polygons:
    """Read the file's only geometry layer, without its empty shapes. `crs` applies if the file declares none."""
    layers = _read_layers(path, encoding, max_bytes, max_shapes)
    if len(layers) != 1:
        names = ", ".join(layer.name for layer in layers)
        raise InputError(f"The file must have one layer of shapes, and has: {names or 'none'}.")
    layer = layers[0]
    shapes = layer.shapes
    if not 0 < len(shapes) <= max_shapes:
        raise InputError(f"Expected 1 to {max_shapes:,} polygons, got {'more' if len(shapes) else 'none'}.")
    if not layer.crs and not crs:
        raise InputError("The file has no coordinate system. Name it, or add the shapefile's .prj.", option="crs")
    is_present = ~shapely.is_missing(shapes) & ~shapely.is_empty(shapes)
    is_point_or_line = is_present & (shapely.get_dimensions(shapes) != 2)
    if is_point_or_line.any() or not is_present.any():
        raise InputError(f"Shape {is_point_or_line.argmax() + 1} is no polygon.")
    columns = {name: values[is_present] for name, values in layer.columns.items()}
    return Polygons(shapes[is_present], columns, layer.crs or parse_crs(crs))


def read_point_layers(path: Path, encoding: str = "", max_bytes: int = MAX_BYTES) -> list[Layer]:
    """Read every geometry layer of a file in which at least one `has_points`."""
    layers = _read_layers(path, encoding, min(max_bytes, MAX_BYTES), MAX_POINTS)
    if any(len(layer.shapes) > MAX_POINTS for layer in layers):
        raise InputError(f"The file is over the limit of {MAX_POINTS:,} points.")
    if not any(layer.has_points for layer in layers):
        raise InputError("The file has no layer in which every shape is a single point.")
    return layers


def _read_layers(path: Path, encoding: str, max_bytes: int, max_shapes: int) -> list[Layer]:
    """Read up to `max_shapes` + 1 features of each layer. `encoding` overrides that of a shapefile."""
    import pyogrio.errors
    import pyogrio.raw

    if not path.is_file():
        raise InputError(f"There is no file {path.name}.")
    _check_size(path.stat().st_size, max_bytes)
    layers = []
    try:
        with tempfile.TemporaryDirectory() as directory:
            source = _prepare_source(path, Path(directory), max_bytes)
            encoding = (encoding or _detect_dbf_encoding(Path(source))) if source.endswith(".shp") else ""
            # QGIS stores styles in a layer without geometry.
            names = [name for name, geometry_type in pyogrio.list_layers(source) if geometry_type]
            for name in names:
                metadata, _, wkb, columns = pyogrio.raw.read(
                    source, name, encoding or None, force_2d=True, max_features=max_shapes + 1, datetime_as_string=True
                )
                has_crs = metadata["crs"] and not re.search("Undefined|ENGCRS|LOCAL_CS", metadata["crs"])
                layer = Layer(
                    name=name if len(names) > 1 else "",
                    shapes=shapely.from_wkb([] if wkb is None else wkb, on_invalid="fix"),
                    columns={
                        field: _format_booleans(values) if dtype == "bool" else values
                        for field, dtype, values in zip(metadata["fields"], metadata["dtypes"], columns, strict=True)
                    },
                    crs=parse_crs(metadata["crs"]) if has_crs else None,
                    encoding=encoding or metadata["encoding"],
                )
                layers.append(layer)
    except (
        pyogrio.errors.DataLayerError,
        EOFError,
        RuntimeError,
        UnicodeError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise InputError("The file is not readable as GeoJSON, a GeoPackage or a zipped shapefile.") from error
    return layers


def _detect_dbf_encoding(shapefile: Path) -> str:
    """Return the encoding of the attributes, or an empty string if a .cpg file declares it."""
    table = shapefile.with_suffix(".dbf")
    if shapefile.with_suffix(".cpg").exists() or not table.exists():
        return ""
    content = table.read_bytes()
    records = content[int.from_bytes(content[8:10], "little") :].rstrip(b"\x1a")
    if records.isascii():
        return ""
    values = re.sub(rb"[ \0]{2,}", b"\n", records)  # fields are padded to a fixed width
    return detect_encoding(b"\n".join(value for value in values.splitlines() if not value.isascii()))


def _format_booleans(values: np.ndarray) -> np.ndarray:
    """Return "true", "false" or None for each value. pyogrio gives floats if any is null."""
    return np.where(np.isnan(values), np.array(None), np.where(values == 1, "true", "false"))


def _format_values(values: np.ndarray) -> list[str]:
    if values.dtype.kind == "f":  # also integers, if some are null
        return ["" if text == "nan" else text.removesuffix(".0") for text in values.astype(str).tolist()]
    return list(map(_format_value, values.tolist()))


def _format_value(value: object) -> str:
    if isinstance(value, np.ndarray):  # a list in GeoJSON, which str() would abbreviate
        return json.dumps(value.tolist(), ensure_ascii=False)
    return "" if value is None else str(value).strip()


def _prepare_source(path: Path, directory: Path, max_bytes: int) -> str:
    """Copy or extract `path` into `directory`, and return a GDAL source name that determines the driver.

    With automatic detection, GDAL would also open formats that refer to other files.
    """
    with path.open("rb") as file:
        header = file.read(len(GEOPACKAGE_MAGIC))
    if header == GEOPACKAGE_MAGIC:
        return str(shutil.copy(path, directory / "shapes.gpkg"))  # the plain SQLite driver skips this suffix
    if header.startswith(SHAPEFILE_MAGIC):
        return str(_copy_shapefile(path, directory, max_bytes))
    if header.startswith(ZIP_MAGIC):
        return str(_extract_shapefile(path, directory, max_bytes))
    if re.search(rb'(?i)"type"\s*:\s*"(link|url)', _decode_ascii_escapes(path.read_bytes())):
        raise InputError("The file's coordinate system is a link. Save it in WGS 84.")
    return f"GeoJSON:{shutil.copy(path, directory / 'shapes.geojson')}"


def _copy_shapefile(path: Path, directory: Path, max_bytes: int) -> Path:
    siblings = {file.suffix.lower(): file for file in path.parent.iterdir() if file.stem == path.stem}
    if not {".shp", ".shx", ".dbf"} <= siblings.keys():
        raise InputError("Zip the shapefile together with its .shx, .dbf and .prj.")
    for suffix in siblings.keys() & SHAPEFILE_SUFFIXES:
        _check_size(siblings[suffix].stat().st_size, max_bytes)
        shutil.copy(path if suffix == ".shp" else siblings[suffix], directory / f"shapes{suffix}")
    return directory / "shapes.shp"


def _extract_shapefile(path: Path, directory: Path, max_bytes: int) -> Path:
    with zipfile.ZipFile(path) as archive:
        members = {
            PurePosixPath(member.filename.lower()): member
            for member in archive.infolist()
            if "__macosx" not in member.filename.lower()
        }
        shapefile_names = [name for name in members if name.suffix == ".shp"]
        if len(shapefile_names) != 1:
            raise InputError(f"The zip must hold one shapefile, and holds {len(shapefile_names)}.")
        for suffix in SHAPEFILE_SUFFIXES:
            if member := members.get(shapefile_names[0].with_suffix(suffix)):
                _check_size(member.file_size, max_bytes)
                (directory / f"shapes{suffix}").write_bytes(archive.read(member))
    shapefile = directory / "shapes.shp"
    if not shapefile.read_bytes().startswith(SHAPEFILE_MAGIC):
        raise InputError(f"{shapefile_names[0].name} in the zip is not a shapefile.")
    return shapefile


def _decode_ascii_escapes(content: bytes) -> bytes:
    """Replace JSON's Unicode escapes of ASCII characters by those characters."""
    return re.sub(rb"\\u00([0-7][0-9a-fA-F])", lambda match: bytes([int(match[1], 16)]), content)


def _check_size(byte_count: int, max_bytes: int) -> None:
    if byte_count > max_bytes:
        raise InputError(
            f"The file has {byte_count / 2**20:,.1f} MB unpacked, which is over the limit of {max_bytes // 2**20} MB."
        )
