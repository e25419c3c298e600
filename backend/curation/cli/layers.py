"""Storing the layers that a command's options name."""

import re
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, NamedTuple

from django.core.management.base import CommandError

from backend.campaigns.models import Campaign
from backend.soilmaps import files
from backend.soilmaps.models import POINT_ROLES, Layer
from ml.io.raster_sidecars import apply_sidecar
from ml.io.rasters import GEOTIFF_SUFFIXES
from ml.io.vectors import SHAPEFILE_SUFFIXES
from ml.soilmaps.data.point_tables import TableOptions

ROLES_WITH_CRS = (*POINT_ROLES, Layer.Role.POLYGONS)
# [NAME[ (UNIT)]=]PATH[:SUFFIX]
LAYER_ARGUMENT_PATTERN = re.compile(
    r"(?:(?P<name>[^=/(]+?)\s*(?:\((?P<unit>[^)]*)\))?=)?(?P<path>.+?)(?::(?P<suffix>[^:]+))?", re.DOTALL
)


class LayerArgument(NamedTuple):
    path: Path
    name: str = ""
    unit: str = ""
    column: str = ""
    legend_path: Path | None = None


def parse_layer_argument(text: str) -> LayerArgument:
    """Parse `[NAME[ (UNIT)]=]PATH[:SUFFIX]`. SUFFIX is the legend file of a GeoTIFF, and otherwise a column name.

    If `text` is the path of an existing file, it is taken literally.
    """
    match = LAYER_ARGUMENT_PATTERN.fullmatch(text)
    if not match or Path(text).exists():
        return LayerArgument(Path(text).expanduser())
    parts = match.groupdict("")
    path = Path(parts["path"]).expanduser()
    if parts["suffix"] and path.suffix.lower() in GEOTIFF_SUFFIXES:
        return LayerArgument(path, parts["name"], parts["unit"], legend_path=Path(parts["suffix"]).expanduser())
    return LayerArgument(path, parts["name"], parts["unit"], column=parts["suffix"])


def store_layer(campaign: Campaign, role: str, argument: LayerArgument, crs: str, table_options: TableOptions) -> Layer:
    """Store the file of `argument` as a layer. `crs` and `table_options` apply only to points and polygons."""
    path = argument.path
    with ExitStack() as stack:
        legend = stack.enter_context(_open_input(argument.legend_path)) if argument.legend_path else None
        return files.add_layer(
            campaign,
            role,
            stack.enter_context(_open_input(path)),
            path.resolve().name if path.is_dir() else path.name,
            legend,
            name=argument.name,
            unit=argument.unit,
            column=argument.column,
            crs=crs if role in ROLES_WITH_CRS else "",
            encoding=table_options.encoding if role in ROLES_WITH_CRS else "",
            column_mapping=table_options.columns if role in POINT_ROLES else {},
        )


@contextmanager
def _open_input(path: Path) -> Iterator[IO[bytes]]:
    """Open `path`. A directory of scenes, or a shapefile with its sidecar files, is packed into a temporary zip."""
    if not path.exists():
        raise CommandError(f"There is no file {path}.")
    if path.is_dir():
        root = path
        entries = [entry for entry in path.rglob("*") if entry.suffix.lower() in GEOTIFF_SUFFIXES]
    elif path.suffix.lower() == ".shp":
        root = path.parent
        entries = [
            entry for entry in root.iterdir() if entry.stem == path.stem and entry.suffix.lower() in SHAPEFILE_SUFFIXES
        ]
    else:
        with apply_sidecar(path) as complete_path, complete_path.open("rb") as file:
            yield file
        return
    with tempfile.TemporaryFile() as zip_file:
        with zipfile.ZipFile(zip_file, "w", strict_timestamps=False) as archive:
            for entry in sorted(entries):
                with apply_sidecar(entry) as complete_path:
                    archive.write(complete_path, entry.relative_to(root))
        yield zip_file
