"""Covariates, the input layers that they come from, and the terrain attributes that every map has."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ml.soilmaps.metrics import StoredCovariate

RELIEF_EDGES_PERCENT = (4, 8, 20, 45, 75)
NO_CATEGORY = "none"  # outside a layer's polygons, or where it has no data
RESERVED_NAMES = ("if", "and", "in", "not", "otherwise")


@dataclass(frozen=True)
class Covariate:
    name: str
    unit: str = ""
    categories: Sequence[str] = ()  # the values of a categorical covariate are indices into these

    @property
    def is_categorical(self) -> bool:
        return bool(self.categories)

    def serialize(self) -> StoredCovariate:
        return {"name": self.name, "unit": self.unit, "categories": list(self.categories)}

    @classmethod
    def deserialize(cls, stored: StoredCovariate) -> Self:
        return cls(stored["name"], stored["unit"], stored["categories"])


@dataclass(frozen=True)
class Layer:
    """An input file of covariates: a GeoTIFF or polygons."""

    path: Path
    name: str = ""  # by default the file's stem
    unit: str = ""
    is_categorical: bool = False
    column: str = ""  # the attribute to read from polygons
    legend: Path | None = None  # a table of a raster's codes and their names
    crs: str = ""  # of polygons whose file declares none


TERRAIN_COVARIATES = {
    covariate.name: covariate
    for covariate in (
        Covariate("elevation", "m"),
        Covariate("smoothed_elevation", "m"),
        Covariate("slope", "%"),
        Covariate("relief", categories=("level", "gentle", "undulating", "steep", "very steep", "precipitous")),
        Covariate("profile_curvature", "1/hm"),
        Covariate("plan_curvature", "1/hm"),
        Covariate("flow_direction", categories=("E", "SE", "S", "SW", "W", "NW", "N", "NE")),
        Covariate("flow_accumulation", "ha"),
        Covariate("wetness"),
        Covariate("drainage_distance", "m"),
        Covariate("drainage_slope_distance", "m%"),
    )
}


def normalise_covariate_name(text: str) -> str:
    """Return `text` as an identifier that rules can refer to."""
    name = re.sub(r"\W+", "_", text.lower()).strip("_")
    return name if name[:1].isalpha() and name not in RESERVED_NAMES else f"layer_{name}"
