"""A map's report: one self-contained HTML page without scripts."""

import base64
import difflib
import io
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2
import numpy as np
import rasterio
from PIL import Image

from ml.soilmaps.metrics import Legend, LegendStop, MapMetrics
from ml.soilmaps.outputs import colours, summary
from ml.soilmaps.outputs.tree_layout import NodeLayout
from ml.soilmaps.rules.chains import group_chains

MAX_IMAGE_PX = 800
EXTRAPOLATION_LEGEND: Legend = {"stops": [{"value": 0, "colour": "#e4e6e1"}, {"value": 1, "colour": "#d62728"}]}


class MapImage(NamedTuple):
    caption: str
    data_url: str
    colour_bar: Sequence[LegendStop]


def write_report(
    output_directory: Path, title: str, metrics: MapMetrics, tree_nodes: Sequence[NodeLayout], style_sheet: str
) -> None:
    """Write report.html from `metrics` and the rasters in `output_directory`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ml.soilmaps.outputs", "."), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    chains = [chain for chain in metrics.get("chains", []) if chain["conditions"] or chain["points"]]
    html = environment.get_template("report.html").render(
        metrics,
        title=title,
        style_sheet=style_sheet,
        metric_titles=summary.METRIC_TITLES,
        format_metric=summary.format_metric,
        summary_lines=summary.build_summary_lines(metrics),
        comparison=summary.build_comparison_table(metrics),
        images=_render_images(output_directory, metrics),
        tree_nodes=tree_nodes,
        chains_by_soil=group_chains(chains),
        diff_lines=_diff_rules(metrics["earlier_rules"], metrics["rules"]) if "changes" in metrics else [],
    )
    (output_directory / "report.html").write_text(html, encoding="utf-8")


def _render_images(directory: Path, metrics: MapMetrics) -> list[MapImage]:
    grid_shape = metrics["grid"]["shape"]
    scale = min(1, MAX_IMAGE_PX / max(grid_shape))
    image_shape = tuple(max(1, round(length * scale)) for length in grid_shape)

    def read_band(file_name: str, band: int = 1) -> np.ndarray:
        with rasterio.open(directory / file_name) as raster:
            values = raster.read(band, out_shape=image_shape, masked=True)
        return values.astype(float).filled(np.nan)

    legend = metrics["legend"]
    images = [_render_image("The map", read_band("map.tif"), legend)]
    if "classes" in legend:
        caption = "Probability that the mapped soil is right"
        images.append(_render_image(caption, read_band("probability.tif"), colours.build_value_legend(0, 1)))
    else:
        widths = read_band("interval.tif", 2) - read_band("interval.tif", 1)
        width_legend = colours.build_value_legend(*np.nanquantile(widths, [0.01, 0.99]))
        images.append(_render_image("Width of the 90% interval", widths, width_legend))
    extrapolated_fraction = metrics["outside_range_km2"] / metrics["mapped_km2"]
    caption = f"Red, {extrapolated_fraction:.1%}: a covariate is outside its training range"
    images.append(_render_image(caption, read_band("extrapolation.tif"), EXTRAPOLATION_LEGEND, has_colour_bar=False))
    if "changes" in metrics:
        caption = "What the edit changed, in the new soil's colour"
        images.append(_render_image(caption, read_band("changes.tif"), legend))
    return images


def _render_image(caption: str, values: np.ndarray, legend: Legend, *, has_colour_bar: bool = True) -> MapImage:
    png = io.BytesIO()
    Image.fromarray(colours.render_rgba(values, legend)).quantize(256).save(png, "PNG")
    data_url = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
    return MapImage(caption, data_url, legend.get("stops", []) if has_colour_bar else [])


def _diff_rules(previous_text: str, text: str) -> list[str]:
    """Return the removed and the added lines, prefixed with - and +."""
    diff = list(difflib.unified_diff(previous_text.splitlines(), text.splitlines(), n=0))
    return [line for line in diff[2:] if not line.startswith("@@")]  # without the file and hunk headers
