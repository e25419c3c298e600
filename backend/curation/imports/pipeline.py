"""The entry to the import pipeline for commands, pages and jobs: read, map columns, validate, preview or store."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from backend.curation.imports.importer import import_items
from backend.curation.imports.lab_sheets import import_lab_sheet
from backend.curation.imports.point_layers import import_point_layer
from backend.curation.imports.requests import LAB_SHEET, ImportRequest, ImportSummary
from backend.soilmaps.models import POINT_ROLES

GARBAGE_COLLECTION_THRESHOLD = 200_000  # allocations


def run_import(request: ImportRequest) -> ImportSummary:
    """Import or preview `request`. An InputError or a ValidationError means that nothing was stored."""
    if request.is_preview:
        return _call_importer(request)
    with _collect_garbage_seldom():
        summary = _call_importer(request)
    if not summary.error:
        remember_columns(request)
    return summary


def _call_importer(request: ImportRequest) -> ImportSummary:
    if request.kind == LAB_SHEET:
        return import_lab_sheet(request, request.source)
    if request.kind in POINT_ROLES:
        return import_point_layer(request)
    return import_items(request).summarise()


@contextmanager
def _collect_garbage_seldom() -> Iterator[None]:
    """A batch is many objects without cycles. By default, traversing them takes a tenth of an import's time."""
    thresholds = gc.get_threshold()
    gc.set_threshold(GARBAGE_COLLECTION_THRESHOLD)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


def remember_columns(request: ImportRequest) -> None:
    mappings = request.campaign.column_mappings
    for digest, columns in request.source.applied_columns.items():
        if columns:
            mappings.update_or_create(kind=request.kind, headings_digest=digest, defaults={"columns": columns})
        else:
            mappings.filter(kind=request.kind, headings_digest=digest).delete()
