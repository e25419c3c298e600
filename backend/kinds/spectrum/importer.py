"""Imports scans from a table such as a spectral library, an instrument's file, or a directory or zip of those."""

from collections.abc import Iterable
from dataclasses import replace
from importlib.resources.abc import Traversable
from pathlib import Path, PurePosixPath
from typing import cast

from backend.kinds.imports import sources
from backend.kinds.imports.items import ImportItem, ImportOptions, ImportSourceError
from backend.kinds.imports.source import ImportSource
from backend.kinds.spectrum.labels import NOT_SOIL
from backend.kinds.spectrum.library_tables import get_stem, read_library_table
from backend.kinds.spectrum.splits import assign_splits
from ml.contract import UnreadableFileError
from ml.io.errors import prefix_errors
from ml.metadata import ObservationMetadata
from ml.spectra.readers.scans import MAX_SCAN_BYTES
from ml.spectra.readers.vendor_files import find_vendor_reader

TABLE_SUFFIXES = {".csv", ".tsv", ".gz", ".xlsx"}
DOCUMENT_SUFFIXES = {".md", ".pdf"}
METADATA_OPTIONS = ("instrument", "soil_state", "axis_unit", "quantity")


def read_spectrum_items(source: ImportSource) -> Iterable[ImportItem]:
    options = source.options
    directory, single_file = sources.open_source(source.path, source.classes)
    files = [(PurePosixPath(single_file.name), single_file)] if single_file else list(sources.walk_files(directory))
    defaults = cast(ObservationMetadata, {name: options.get(name) for name in METADATA_OPTIONS if options.get(name)})
    items: list[ImportItem] = []
    for relative_path, file in files:
        suffix = relative_path.suffix.lower()
        if suffix in DOCUMENT_SUFFIXES or sources.is_image(relative_path):
            source.skip_file(relative_path, "not a scan")
            continue
        table_items = []
        if single_file or suffix in TABLE_SUFFIXES:
            with prefix_errors(Path(relative_path)):
                table_items = _read_table(source, file, defaults)
        items += table_items or [_build_file_item(relative_path, file, defaults, options)]
    if label := options.get("label"):
        items = [replace(item, labels=[{"label": label}]) for item in items]
    items = [item if _is_soil_sample(item) else _remove_sample(item) for item in items]
    split_method = options.get("split")
    return assign_splits(items, split_method) if split_method else items


def _read_table(source: ImportSource, file: Traversable, defaults: ObservationMetadata) -> list[ImportItem]:
    """Return the items of a table of several scans, or none if `file` is a single scan."""
    try:
        start = sources.read_bytes(file, MAX_SCAN_BYTES)
        is_instrument_file = find_vendor_reader(start) or start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{")
        return [] if is_instrument_file else read_library_table(source, file, defaults)
    except UnreadableFileError as error:
        raise ImportSourceError(str(error)) from error


def _build_file_item(
    relative_path: PurePosixPath, file: Traversable, defaults: ObservationMetadata, options: ImportOptions
) -> ImportItem:
    """Return the item for a file that holds one scan. Its stem is the sample code."""
    sample_code = options.get("prefix", "") + get_stem(file)
    return replace(sources.build_item(relative_path, file), metadata=defaults | {"sample": sample_code})


def _is_soil_sample(item: ImportItem) -> bool:
    return item.labels != [{"label": NOT_SOIL}] and "may_contain_soil" not in item.attributes


def _remove_sample(item: ImportItem) -> ImportItem:
    """Move the sample code to the attribute `name`, so that the item creates no sample."""
    metadata = item.metadata.copy()
    name = metadata.pop("sample", "")
    return replace(item, metadata=metadata, attributes=item.attributes | {"name": name})
