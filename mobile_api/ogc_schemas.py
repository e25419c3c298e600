"""The two JSON Schemas of an OGC collection."""

import re

from backend.campaigns.models import Campaign
from backend.maps.columns import GEOMETRY_COLUMN, Columns
from ml.contract import Json

_UCUM_CODE = re.compile(r"%|[A-Za-z]+\d?(/[A-Za-z]+\d?)?")  # the default language of `x-ogc-unit`


def build_logical_schema(campaign: Campaign, columns: Columns, url: str) -> Json:
    """Return the flat schema of OGC API Features, Part 5. QGIS reads this one, and shows each `title` as an alias."""
    properties = {
        name: {"title": name, **_describe_type(column_type), "readOnly": True, "x-ogc-propertySeq": index}
        for index, (name, column_type) in enumerate(columns.types.items(), 1)
    }
    properties["id"]["x-ogc-role"] = "id"
    for code, soil_property in campaign.get_properties().items():
        schema = properties[columns.by_property[code]["value"]]
        schema["title"] = f"{soil_property.name} ({soil_property.unit})" if soil_property.unit else soil_property.name
        if _UCUM_CODE.fullmatch(soil_property.unit):
            schema["x-ogc-unit"] = soil_property.unit
    # A geometry has no `type`: with one, QGIS would add it as a column.
    properties[GEOMETRY_COLUMN] = {"title": "position", "format": "geometry-point", "x-ogc-role": "primary-geometry"}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$id": url,
        "title": campaign.name,
        "type": "object",
        "properties": properties,
    }


def build_feature_schema(columns: Columns) -> Json:
    """Return the schema of a GeoJSON feature. GDAL reads this one, through the link `describedby`."""
    properties = {name: _describe_type(column_type) for name, column_type in columns.types.items()}
    return {
        "$schema": "https://json-schema.org/draft/2019-09/schema",
        "type": "object",
        "properties": {
            "geometry": {"$ref": "https://geojson.org/schema/Point.json"},
            "properties": {"type": "object", "properties": properties},
        },
    }


def _describe_type(column_type: str) -> Json:
    return {"type": "string", "format": column_type} if column_type == "date-time" else {"type": column_type}
