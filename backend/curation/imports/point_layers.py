"""Importing a file of points as a layer for soil maps."""

import numpy as np

from backend.curation.imports.requests import ImportRequest, ImportSummary
from backend.kinds.imports.items import ImportSourceError
from backend.soilmaps import files
from ml.soilmaps.data.point_tables import MAX_TABLE_BYTES, POINT_SCHEMA, collect_points


def import_point_layer(request: ImportRequest) -> ImportSummary:
    """Check the points, and store the file with its column mapping. `request.kind` is the layer's role."""
    source = request.source
    if source.is_form_export(source.path):
        raise ImportSourceError("This is the export of a form. Import it as sites, and map the observations.")
    crs = source.options.get("crs") or ""
    with source.open_tables(source.path, POINT_SCHEMA, max_bytes=MAX_TABLE_BYTES) as tables:
        points = collect_points(tables, crs, source.accounts[-1])
    located_count = int(np.isfinite(points.x).sum())
    lines = [f"{located_count:,} of {len(points.x):,} points have a position, in {points.crs.to_string()[:60]}."]
    if not located_count:
        return ImportSummary(lines, error="No point has a position.")
    if not request.is_preview:
        with source.path.open("rb") as file:
            layer = files.add_layer(
                request.campaign,
                request.kind,
                file,
                source.path.name,
                name=(source.options.get("name") or "")[:100],
                crs=crs,
                encoding=source.options.get("encoding") or "",
                column_mapping=get_applied_columns(request),
            )
        lines.append(f"Added the layer {layer}.")
    return ImportSummary(lines)


def get_applied_columns(request: ImportRequest) -> dict[str, str]:
    """Return the requested and remembered mappings with which the source's sheets were read."""
    return {heading: use for columns in request.source.applied_columns.values() for heading, use in columns.items()}
