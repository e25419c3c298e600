"""Form fields for positions and areas, as text. Django's map widget would load scripts and tiles from other servers."""

import re
from typing import Any

from django import forms
from django.contrib.gis.forms import GeometryField
from django.contrib.gis.geos import GEOSGeometry, Point
from django.core.exceptions import ValidationError
from django.utils.text import capfirst

from backend.campaigns.areas import parse_bounding_box

DEGREES_PATTERN = re.compile(r"\s*([-+]?\d+(?:\.\d*)?)\s*[,;\s]\s*([-+]?\d+(?:\.\d*)?)\s*")


class GeometryTextField(GeometryField):
    """A geometry in degrees, as WKT or GeoJSON."""

    widget: Any = forms.Textarea(attrs={"rows": 2})

    def clean(self, value: Any) -> GEOSGeometry | None:
        geometry = super().clean(value)
        if geometry is None or geometry.empty:
            return None
        west, south, east, north = geometry.extent
        for name, limit, values in (("latitude", 90, (south, north)), ("longitude", 180, (west, east))):
            for degrees in values:
                if not abs(degrees) <= limit:
                    raise ValidationError(f"Expected a {name} from -{limit} to {limit}, got {degrees:g}.")
        return geometry


class PositionField(GeometryTextField):
    """A point as "latitude, longitude". WKT and GeoJSON are accepted too."""

    widget = forms.TextInput
    default_error_messages = {"invalid_geom": "Expected a latitude and a longitude in degrees, such as 15.67, 120.89."}

    def __init__(self, **kwargs: Any) -> None:
        kwargs["label"] = "Latitude, longitude"
        kwargs["help_text"] = f"In degrees, such as 15.67, 120.89. {kwargs.get('help_text', '')}"
        super().__init__(**kwargs)

    def prepare_value(self, value: Any) -> Any:
        return f"{value.y}, {value.x}" if isinstance(value, Point) else value

    def to_python(self, value: Any) -> GEOSGeometry | None:
        if isinstance(value, str) and (match := DEGREES_PATTERN.fullmatch(value)):
            return Point(float(match[2]), float(match[1]), srid=4326)
        return super().to_python(value)


class AreaField(GeometryTextField):
    """A polygon, or a box as "west, south, east, north"."""

    def __init__(self, **kwargs: Any) -> None:
        kwargs["help_text"] = (
            "West, south, east and north in degrees, such as 119.7, 13, 122.5, 18.7, or a polygon as GeoJSON or WKT. "
            "Positions outside it are flagged."
        )
        super().__init__(**kwargs)

    def to_python(self, value: Any) -> GEOSGeometry | None:
        if isinstance(value, str) and re.match(r"\s*[-+\d]", value):
            try:
                return parse_bounding_box(value)
            except ValueError as error:
                raise ValidationError(f"{capfirst(str(error))}.") from error
        area = super().to_python(value)
        if area is not None and area.dims != 2:
            raise ValidationError(f"Expected a polygon, got a {area.geom_type}.")
        return area
