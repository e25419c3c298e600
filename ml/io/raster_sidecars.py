"""The band metadata that QGIS and ArcGIS save beside a GeoTIFF, in a .aux.xml file."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree.ElementTree import ParseError

import rasterio
from defusedxml import ElementTree

from ml.io.errors import InputError
from ml.io.rasters import GEOTIFF_SUFFIXES, open_raster

_FIELDS = ("NoDataValue", "Scale", "Offset", "UnitType")


@contextmanager
def apply_sidecar(path: Path) -> Iterator[Path]:
    """Yield `path`, or a temporary copy that has the nodata value, scales, offsets and units of its sidecar file.

    GDAL itself is kept from reading sidecar files, because they can refer to any other file.
    """
    sidecar = path.with_name(f"{path.name}.aux.xml")
    invalid_error = InputError(f"{sidecar.name} is damaged. Repair or remove it.")
    try:
        fields_by_band = (
            _read_band_fields(sidecar) if path.suffix.lower() in GEOTIFF_SUFFIXES and sidecar.is_file() else {}
        )
    except (ParseError, ValueError) as error:
        raise invalid_error from error
    if not fields_by_band:
        yield path
        return
    with TemporaryDirectory() as directory:
        copy = Path(directory, path.name)
        with open_raster(path):  # validates the file, and configures GDAL
            shutil.copyfile(path, copy)
            try:
                _write_band_fields(copy, fields_by_band)
            except (IndexError, ValueError) as error:
                raise invalid_error from error
        yield copy


def _read_band_fields(sidecar: Path) -> dict[int, dict[str, str]]:
    fields_by_band = {}
    for band in ElementTree.parse(sidecar).iterfind("PAMRasterBand"):
        if fields := {name: text for name in _FIELDS if (text := band.findtext(name))}:
            fields_by_band[int(band.get("band", "1"))] = fields
    return fields_by_band


def _write_band_fields(path: Path, fields_by_band: dict[int, dict[str, str]]) -> None:
    with rasterio.open(path, "r+", driver="GTiff", IGNORE_COG_LAYOUT_BREAK="YES") as raster:
        scales = list(raster.scales)
        offsets = list(raster.offsets)
        for band, fields in fields_by_band.items():
            scales[band - 1] = float(fields.get("Scale", scales[band - 1]))
            offsets[band - 1] = float(fields.get("Offset", offsets[band - 1]))
            if "UnitType" in fields:
                raster.set_band_unit(band, fields["UnitType"])
            if "NoDataValue" in fields:
                raster.nodata = float(fields["NoDataValue"])  # a GeoTIFF has one for all bands
        raster.scales = scales
        raster.offsets = offsets
