"""Writing a map's legend as a table, and as a style that QGIS loads with map.tif."""

import csv
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement

from ml.io.tables import escape_formula
from ml.soilmaps.metrics import Legend


def write_legend_table(path: Path, legend: Legend, class_km2: Sequence[float]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        if "classes" in legend:
            writer.writerow(["code", "name", "colour", "area_km2"])
            for code, (entry, area_km2) in enumerate(zip(legend["classes"], class_km2, strict=True), 1):
                writer.writerow([code, escape_formula(entry["name"]), entry["colour"], round(area_km2, 4)])
        else:
            writer.writerow(["value", "colour"])
            writer.writerows([stop["value"], stop["colour"]] for stop in legend["stops"])


def write_qgis_style(path: Path, legend: Legend) -> None:
    root = Element("qgis", version="3.28", styleCategories="Symbology")
    renderer = SubElement(SubElement(root, "pipe"), "rasterrenderer", band="1", opacity="1")
    if "classes" in legend:
        renderer.set("type", "paletted")
        palette = SubElement(renderer, "colorPalette")
        for code, entry in enumerate(legend["classes"], 1):
            SubElement(
                palette, "paletteEntry", value=str(code), color=entry["colour"], alpha="255", label=entry["name"]
            )
    else:
        stops = legend["stops"]
        renderer.set("type", "singlebandpseudocolor")
        renderer.set("classificationMin", str(stops[0]["value"]))
        renderer.set("classificationMax", str(stops[-1]["value"]))
        ramp = SubElement(SubElement(renderer, "rastershader"), "colorrampshader", colorRampType="INTERPOLATED")
        for stop in stops:
            value = stop["value"]
            SubElement(ramp, "item", value=str(value), color=stop["colour"], alpha="255", label=f"{value:g}")
    ElementTree(root).write(path, encoding="utf-8")
