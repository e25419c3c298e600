"""Reading a Sentinel-2 scene as reflectance, however it stores its scale and ESA's offset."""

import re
from contextlib import suppress
from datetime import date
from pathlib import Path

import numpy as np
from rasterio.io import DatasetReader
from rasterio.windows import Window

from ml.io.errors import InputError
from ml.io.grid import Grid
from ml.io.rasters import AlignedRaster

BANDS = ("B2", "B3", "B4", "B8", "B11", "B12")
REFLECTANCE_SCALE = 10_000
OFFSET_TAG = "BOA_ADD_OFFSET"
OFFSET_START = date(2022, 1, 25)  # from processing baseline 04.00, ESA adds 1,000 to the digital numbers
MIN_SHIFTED_REFLECTANCE = 0.09  # a scene with darker blue cells has had the offset removed
MAX_REFLECTANCE = 10  # a larger value is a digital number
OVERVIEW_SIZE = 256

_DATE = re.compile(r"(?<!\d)(20\d\d)[-_]?([01]\d)[-_]?([0-3]\d)(?!\d)")
_DATE_TAG = re.compile(r"(?i)(?!tifftag).*(date|time|product_uri)")


class Scene:
    def __init__(self, raster: DatasetReader, grid: Grid) -> None:
        self.name = Path(raster.name).name
        self.band_indices = {
            re.sub(r"^B0", "B", (description or "").upper()): index
            for index, description in enumerate(raster.descriptions, 1)
        }
        if missing_bands := [name for name in BANDS if name not in self.band_indices]:
            raise InputError(f"{self.name} has no band described as {', '.join(missing_bands)}.")
        self._raster = raster
        # Categorical resampling does not blend clouds into their neighbouring cells.
        self._aligned = AlignedRaster(raster, grid, is_categorical=True)
        blue = self._read_blue_overview()
        self._has_digital_numbers = "float" not in raster.dtypes[0] or bool((blue > MAX_REFLECTANCE).any())
        darkest = np.quantile(blue, 0.02) if len(blue) else 0
        self._is_shifted = darkest / (REFLECTANCE_SCALE if self._has_digital_numbers else 1) > MIN_SHIFTED_REFLECTANCE

    def read_classes(self, window: Window) -> np.ndarray:
        """Return the scene classification. A scale that was set on all bands does not apply to it."""
        return self._aligned.read_stored_values(self.band_indices["SCL"], window)

    def read_reflectance(self, name: str, window: Window) -> np.ndarray:
        band = self.band_indices[name]
        values = self._aligned.read_stored_values(band, window)
        scale = self._raster.scales[band - 1]
        offset = self._raster.offsets[band - 1]
        if self._has_digital_numbers:
            values = np.where(values == 0, np.nan, values)
        if scale == 1 and self._has_digital_numbers:
            scale /= REFLECTANCE_SCALE
        if abs(offset) > MAX_REFLECTANCE:
            offset /= REFLECTANCE_SCALE
        if not offset and (self._has_digital_numbers or self._is_shifted):  # a tag survives a conversion to reflectance
            offset = float(self._get_offset_tag(band) or 0) / REFLECTANCE_SCALE
        return values * scale + offset

    def may_lack_offset(self) -> bool:
        """Return whether no offset is declared, although the date or, without one, the values call for it."""
        blue_band = self.band_indices["B2"]
        if self._raster.offsets[blue_band - 1] or self._get_offset_tag(blue_band):
            return False
        day = self._find_date()
        return day >= OFFSET_START if day else bool(self._is_shifted)

    def _get_offset_tag(self, band: int) -> str:
        text = self._raster.tags(band).get(OFFSET_TAG) or self._raster.tags().get(OFFSET_TAG, "")
        if text and not re.fullmatch(r"-?\d+(\.\d*)?", text):
            raise InputError(f'{self.name}: expected a number as {OFFSET_TAG}, got "{text[:40]}".')
        return text

    def _find_date(self) -> date | None:
        tag_values = [value for key, value in self._raster.tags().items() if _DATE_TAG.match(key)]
        for match in _DATE.finditer(" ".join([self.name, *tag_values])):
            with suppress(ValueError):
                return date(*map(int, match.groups()))
        return None

    def _read_blue_overview(self) -> np.ndarray:
        """Return a sample of the positive values that B2 stores."""
        shape = np.minimum(self._raster.shape, OVERVIEW_SIZE)
        values = self._raster.read(self.band_indices["B2"], out_shape=tuple(shape), masked=True).compressed()
        return values[np.isfinite(values) & (values > 0)]
