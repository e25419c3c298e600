"""Exporting a sampling plan for a GPS receiver or a GIS."""

import json
from collections.abc import Callable
from typing import NamedTuple, TypedDict
from xml.etree.ElementTree import Element, SubElement, tostring

from backend.soilmaps.models import SamplingPlan


class PlanPoint(TypedDict):
    code: str
    longitude: float
    latitude: float


class ExportFormat(NamedTuple):
    media_type: str
    render: Callable[[SamplingPlan], bytes]


def list_plan_points(plan: SamplingPlan) -> list[PlanPoint]:
    positions = plan.points.coords if plan.points else ()
    return [
        {"code": f"P{plan.pk}-{number}", "longitude": longitude, "latitude": latitude}
        for number, (longitude, latitude) in enumerate(positions, 1)
    ]


def render_geojson(plan: SamplingPlan) -> bytes:
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Point", "coordinates": [point["longitude"], point["latitude"]]},
            "properties": {"code": point["code"]},
        }
        for point in list_plan_points(plan)
    ]
    return json.dumps({"type": "FeatureCollection", "features": features}).encode()


def render_gpx(plan: SamplingPlan) -> bytes:
    root = Element("gpx", version="1.1", creator="Spadework", xmlns="http://www.topografix.com/GPX/1/1")
    for point in list_plan_points(plan):
        waypoint = SubElement(root, "wpt", lat=f"{point['latitude']:.6f}", lon=f"{point['longitude']:.6f}")
        SubElement(waypoint, "name").text = point["code"]
    return tostring(root, "utf-8", xml_declaration=True)


EXPORT_FORMATS = {
    "geojson": ExportFormat("application/geo+json", render_geojson),
    "gpx": ExportFormat("application/gpx+xml", render_gpx),
}
