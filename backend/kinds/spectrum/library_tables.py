"""Reads a table of scans, such as a spectral library, with its metadata and lab values."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from importlib.resources.abc import Traversable
from operator import itemgetter
from pathlib import PurePosixPath

from backend.kinds.imports.items import ImportItem, ImportSourceError
from backend.kinds.imports.rows import iter_positions
from backend.kinds.imports.source import ImportSource
from backend.kinds.spectrum.files import get_units
from backend.kinds.spectrum.lab_layers import Layer, find_site_codes, list_layer_codes
from backend.kinds.spectrum.labels import NOT_SOIL
from backend.kinds.spectrum.library_rows import ROLES, SOIL_STATE, LibraryRowReader
from backend.kinds.spectrum.library_scans import ScanSpool
from ml.io.cells.numbers import parse_number_array
from ml.io.columns import Schema
from ml.io.errors import CellError
from ml.io.mapped_tables import MappedTable
from ml.io.sheets import Row
from ml.metadata import ObservationMetadata
from ml.spectra.readers.bands import BandRange, find_band_ranges
from ml.spectra.readers.scans import MAX_REPLICATES
from ml.spectra.readers.tables import SEPARATORS, check_band_columns, get_wide_units, read_long_table, score_header

SCHEMA = Schema(ROLES, score_header=score_header)
BAND_ROLE = "band"


def get_stem(file: Traversable) -> str:
    return PurePosixPath(file.name.removesuffix(".gz")).stem


def read_library_table(source: ImportSource, file: Traversable, defaults: ObservationMetadata) -> list[ImportItem]:
    """Return an item for each spectral range of each set of replicates, or none if `file` is a single scan."""
    items = []
    with source.open_tables(file, SCHEMA, separators=SEPARATORS) as tables:
        for table in tables:
            if band_ranges := find_band_ranges(tuple(table.header)):
                stem = get_stem(file) if table is tables[0] else f"{get_stem(file)}-{table.name}"
                items += _read_wide_table(source, file.name, stem, table, band_ranges, defaults)
            elif table is tables[0] and not any(find_band_ranges(tuple(other.header)) for other in tables):
                items += _read_long_table(source, file.name, table, defaults)
            else:
                table.account.skip("it has no wavelengths in its header")
    if not items:
        source.accounts.pop()
    return items


def _read_wide_table(
    source: ImportSource,
    file_name: str,
    stem: str,
    table: MappedTable,
    band_ranges: Sequence[BandRange],
    defaults: ObservationMetadata,
) -> list[ImportItem]:
    check_band_columns(table.table, band_ranges)
    reader = LibraryRowReader(
        source, file_name, stem, table, {index for bands in band_ranges for index in bands.columns}
    )
    band_ranges = _select_ranges(table, band_ranges)
    spools = [
        ScanSpool(bands.axis_values, get_wide_units(table.table, bands).with_defaults(get_units(defaults)))
        for bands in band_ranges
    ]
    rows = iter_positions(table, source.options.get("crs") or "", rows=_iter_scan_rows(reader))
    reader.select_attributes()
    band_getters = [itemgetter(*bands.columns) for bands in band_ranges]
    row_items = []
    states = []
    for row, position in rows:
        for spool, get_bands in zip(spools, band_getters, strict=True):
            try:
                spool.append(parse_number_array(get_bands(row[1])))
            except CellError as error:
                raise CellError(f"{table.locate(row[0])}: {error}.") from None
        row_items.append(reader.read(row, position))
        states.append(table.get_text(row, SOIL_STATE.name))
    if not row_items:
        raise ImportSourceError("It has a header, but no rows.")
    reader.lab_columns.check_impossible_values()
    return _merge_rows(_separate_layers(row_items), states, spools, defaults)


def _read_long_table(
    source: ImportSource, file_name: str, table: MappedTable, defaults: ObservationMetadata
) -> list[ImportItem]:
    """Read a table that has a row for each band, and a column for each scan, which its heading names."""
    scan_table = read_long_table(table.table)
    rows = list(scan_table.rows)
    if len(rows) == 1:
        return []
    spool = ScanSpool(scan_table.axis_values, scan_table.units.with_defaults(get_units(defaults)))
    row_items = []
    for number, row in enumerate(rows, 1):
        if not row.details[0]:
            raise ImportSourceError(f"The scan in column {number + 1} has no sample code above it.")
        spool.append(row.values)
        sample = (source.options.get("prefix") or "") + row.details[0]
        row_items.append(ImportItem(f'{file_name}, column "{row.details[0]}"', "", metadata={"sample": sample}))
    table.account.row_count = len(scan_table.axis_values)
    for index in range(len(table.header)):
        table.account.read_column(index, BAND_ROLE, "the wavelengths, or one scan")
    return _merge_rows(row_items, [""] * len(rows), [spool], defaults)


def _select_ranges(table: MappedTable, band_ranges: Sequence[BandRange]) -> list[BandRange]:
    """Return the ranges to read. A second series at the same wavelengths is something else, such as deviations."""
    selected: list[BandRange] = []
    for bands in band_ranges:
        is_repetition = any(
            set(bands.axis_values) <= set(other.axis_values) and bands.units.axis == other.units.axis
            for other in selected
        )
        detail = f"bands from {min(bands.axis_values):g} to {max(bands.axis_values):g}"
        for index in bands.columns:
            if is_repetition:
                table.account.skip_column(index, "other columns have these wavelengths")
            else:
                table.account.read_column(index, BAND_ROLE, detail)
        if not is_repetition:
            selected.append(bands)
    return selected


def _iter_scan_rows(reader: LibraryRowReader) -> Iterator[Row]:
    for row in reader.table.iter_rows():
        if not any(row[1][1:]):
            reader.table.account.skip_row(row[0], "it has only a first cell")
        elif not reader.lab_columns.skip_subheader(row):
            yield row


def _separate_layers(items: Sequence[ImportItem]) -> list[ImportItem]:
    """Where one code has several depths, make it the place, and give each depth its own sample code."""
    layers = [Layer(item.metadata.get("top_cm"), item.metadata.get("bottom_cm")) for item in items]
    layers_by_code: dict[str, set[Layer]] = defaultdict(set)
    for item, layer in zip(items, layers, strict=True):
        layers_by_code[str(item.metadata["sample"])].add(layer)
    layer_codes = {code: list_layer_codes(code, layers_by_code[code]) for code in find_site_codes(layers_by_code)}
    separated_items = []
    for item, layer in zip(items, layers, strict=True):
        code = str(item.metadata["sample"])
        if code not in layer_codes:
            separated_items.append(item)
            continue
        sample = layer_codes[code][layer]
        metadata = item.metadata | {"sample": sample, "place": item.metadata.get("place") or code}
        measurements = [replace(measurement, sample=sample) for measurement in item.measurements]
        separated_items.append(replace(item, metadata=metadata, measurements=measurements))
    return separated_items


def _merge_rows(
    row_items: Sequence[ImportItem], states: Sequence[str], spools: Sequence[ScanSpool], defaults: ObservationMetadata
) -> list[ImportItem]:
    """Return an item for each range of each set of replicates. `row_items` and `states` are indexed like `spools`.

    Rows with one sample, state, instrument, time and label are replicates, unless they are not soil.
    """
    for spool in [spool for spool in spools if spool.filled_indices] or spools[:1]:
        spool.resolve_units()
    indices_by_key: dict[tuple[object, ...], list[int]] = defaultdict(list)
    for index, (item, state) in enumerate(zip(row_items, states, strict=True)):
        conditions = (state, item.metadata.get("instrument"), item.metadata.get("observed_at"), str(item.labels))
        unique_index = index if item.labels == [{"label": NOT_SOIL}] else None
        indices_by_key[str(item.metadata["sample"]).upper(), *conditions, unique_index].append(index)
    items = []
    for indices in indices_by_key.values():
        item = _merge_replicates([row_items[index] for index in indices], defaults)
        stem = str(item.metadata["sample"]).replace("/", "-")
        for spool, rows in _select_scans(spools, indices):
            suffix = "" if spool is spools[0] else f".{spool.axis_values.min():g}-{spool.axis_values.max():g}"
            items.append(replace(item, file_name=f"{stem}{suffix}.json"[-255:], read=partial(spool.serialize, rows)))
    return items


def _select_scans(spools: Sequence[ScanSpool], indices: list[int]) -> list[tuple[ScanSpool, list[int]]]:
    """Return each range that the rows `indices` have, with those rows. An empty scan is left for validation to name."""
    filled = [(spool, [index for index in indices if index in spool.filled_indices]) for spool in spools]
    selected = [(spool, rows) for spool, rows in filled if rows]
    return selected if selected and len(spools) > 1 else [(spools[0], indices)]


def _merge_replicates(items: Sequence[ImportItem], defaults: ObservationMetadata) -> ImportItem:
    first_item = items[0]
    sample = first_item.metadata["sample"]
    for item in items[1:]:
        has_same_origin = all(item.metadata.get(key) == first_item.metadata.get(key) for key in ("place", "top_cm"))
        if not has_same_origin or item.split != first_item.split:
            raise ImportSourceError(
                f"{item.source} has the sample code of {first_item.source}, but another place, depth or split."
            )
    if len(items) > MAX_REPLICATES:
        message = f'{len(items)} rows share the code "{sample}". Which column names the sample?'
        raise ImportSourceError(message, option="column")
    metadata = defaults | first_item.metadata
    metadata.pop("axis_unit", None)  # the serialized file specifies its units
    metadata.pop("quantity", None)
    return replace(
        first_item,
        metadata=metadata,
        measurements=[measurement for item in items for measurement in item.measurements],
    )
