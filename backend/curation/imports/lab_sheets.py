"""A lab sheet in the import pipeline."""

from pathlib import Path

from backend.campaigns.models import Campaign
from backend.curation.imports.requests import LAB_SHEET, ImportRequest, ImportSummary
from backend.kinds.imports.source import ImportSource
from backend.kinds.spectrum.lab_sheets import MAX_SHEET_BYTES, LabSheet, build_schema, read_lab_tables, read_sheet
from backend.spectra import lab
from backend.spectra.lab_preview import preview_batch


def read_small_sheet(campaign: Campaign, content: bytes) -> LabSheet:
    """Parse a sheet that a request holds, with the campaign's remembered mapping for its headings."""
    source = ImportRequest(campaign, LAB_SHEET, Path()).source
    return read_sheet(content, source.classes.properties, source.get_overrides)


def import_lab_sheet(request: ImportRequest, source: ImportSource) -> ImportSummary:
    """Preview or record the sheet as a lab batch."""
    name = source.options.get("name") or source.path.stem
    replaces = str(source.options.get("replaces") or "")
    properties = source.classes.properties
    with source.open_tables(source.path, build_schema(properties), max_bytes=MAX_SHEET_BYTES) as tables:
        measurements = read_lab_tables(tables, properties, source.options.get("crs") or "")
    request.progress(0.5)
    if request.is_preview:
        preview = preview_batch(request.campaign, name, measurements, replaces)
        return ImportSummary(preview.format_lines(), has_effect=preview.has_effect)
    batch, preview = lab.record_batch(request.campaign, request.author, name, measurements, replaces=replaces)
    lines = preview.format_lines()
    if not preview.duplicate_of:
        lines.append(f'Recorded as the batch "{name}". Its ID is {batch.pk}.')
    return ImportSummary(lines, has_effect=preview.has_effect)
