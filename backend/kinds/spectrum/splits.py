"""Selects a test split when a spectral library is imported."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from backend.kinds.imports.items import ImportItem, ImportSourceError
from backend.kinds.spectrum.files import get_units
from ml.contract import UnreadableFileError
from ml.spectra import grid, selection
from ml.spectra.grouping import ScanMetadata, infer_groups
from ml.spectra.readers.scans import read_scans

TRAIN_FRACTION = 0.7


def assign_splits(items: Sequence[ImportItem], method: str) -> Iterator[ImportItem]:
    """Put whole groups in the test split: at random, or those that Kennard-Stone leaves if `method` names it."""
    if not items:
        return
    is_kennard_stone = method == "kennard-stone"
    spectra = np.stack([_read_spectrum(item, is_required=is_kennard_stone) for item in items])
    group_keys, groups = np.unique(_get_group_keys(items, spectra), return_inverse=True)
    if is_kennard_stone:
        rows, points = selection.embed_spectra(spectra)
        comparable_groups, first_rows = np.unique(groups[rows], return_index=True)
        train_count = round(len(comparable_groups) * TRAIN_FRACTION)
        selected = selection.select_kennard_stone(points[first_rows], train_count, points[:0])
        test_groups = set(comparable_groups) - set(comparable_groups[selected])
    else:
        train_count = round(len(group_keys) * TRAIN_FRACTION)
        test_groups = set(np.random.default_rng(0).permutation(len(group_keys))[train_count:])
    for item, group in zip(items, groups, strict=True):
        yield replace(item, split="test" if group in test_groups else "train")


def _read_spectrum(item: ImportItem, *, is_required: bool) -> np.ndarray:
    """Return the first replicate on the common bands, or NaN for an unreadable file unless `is_required`."""
    try:
        scans = read_scans(item.read(), get_units(item.metadata))
    except UnreadableFileError as error:
        if is_required:
            raise ImportSourceError(f"Kennard-Stone needs every file to be a scan. {error}") from error
        return np.full(len(grid.BANDS_NM), np.nan, np.float32)
    return grid.resample_spectrum(scans.wavelengths_nm, scans.reflectance[0])


def _get_group_keys(items: Sequence[ImportItem], spectra: np.ndarray) -> list[str]:
    """Return each item's place, else its named group, else the first key of its inferred group."""
    names = [item.metadata.get("place") or item.group for item in items]
    keys = [
        str(name or item.metadata.get("sample", item.source)).upper() for name, item in zip(names, items, strict=True)
    ]
    rows = [row for row, item in enumerate(items) if "sample" in item.metadata and not names[row]]
    roots = infer_groups(spectra[rows], [_get_metadata(items[row]) for row in rows])
    keys_by_root: dict[int, str] = {}
    for row, root in zip(rows, roots.tolist(), strict=True):
        keys[row] = keys_by_root.setdefault(root, keys[row])
    return keys


def _get_metadata(item: ImportItem) -> ScanMetadata:
    longitude = item.metadata.get("longitude")
    latitude = item.metadata.get("latitude")
    position = None if longitude is None or latitude is None else (longitude, latitude)
    lab_values = {measurement.property.code: measurement.value for measurement in item.measurements}
    return ScanMetadata(
        str(item.metadata["sample"]).upper(), position, item.metadata.get("top_cm"), item.attributes, lab_values
    )
