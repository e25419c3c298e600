"""Reads lab results that have a row each: the long layout of a sheet, and the API's JSON."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from backend.kinds.imports.items import ImportSourceError, Measurement
from backend.kinds.spectrum.headings import Heading, parse_heading
from backend.kinds.spectrum.lab_columns import apply_texture_unit
from backend.kinds.spectrum.measurements import ResultCell, ResultParser, infer_texture_unit
from backend.kinds.vocabulary import Property
from ml.io.cells.missing import MISSING_VALUES


class ResultRow(NamedTuple):
    cell: ResultCell
    unit: str
    method: str


def parse_result_rows(
    rows: Iterable[ResultRow], properties: Mapping[str, Property], parser: ResultParser
) -> list[Measurement]:
    """Return the measurements of `rows`. `properties` are the campaign's, by code."""
    filled_rows = []
    for row in rows:
        if row.cell.text in MISSING_VALUES:
            parser.account.skip_row(row.cell.line, "it holds no result")
        else:
            filled_rows.append(row)
    headings = _parse_headings(filled_rows, properties, parser)
    measurements = (parser.parse(cell, headings[cell.name, unit, method]) for cell, unit, method in filled_rows)
    return list(filter(None, measurements))


def _parse_headings(
    rows: Sequence[ResultRow], properties: Mapping[str, Property], parser: ResultParser
) -> dict[tuple[str, str, str], Heading]:
    """Parse each distinct name, unit and method. A new property takes the unit of its first row."""
    properties = dict(properties)
    headings = {}
    for cell, unit, method in rows:
        if (cell.name, unit, method) in headings:
            continue
        heading = parse_heading(cell.name, properties, method, unit)
        if not heading:
            raise ImportSourceError(
                f'{parser.locate(cell.line)}: "{cell.name[:40]}" is no property of the campaign, and has no unit.'
            )
        headings[cell.name, unit, method] = heading
        properties.setdefault(heading.property.code, heading.property)
    texture_unit = infer_texture_unit(
        ((cell.sample, cell.location), heading.property.code, cell.text)
        for cell, unit, method in rows
        if not (heading := headings[cell.name, unit, method]).unit
    )
    return {key: apply_texture_unit(heading, texture_unit) for key, heading in headings.items()}
