"""The table of stored names of a spectrum model."""

from dataclasses import fields, is_dataclass
from typing import get_args, get_type_hints

from backend.core.hashing import compute_digest
from ml.spectra import grid
from ml.spectra.model import STORED_CLASSES, SpectrumModel


def collect_dataclasses(annotation):
    """Return the dataclasses that a value of the type `annotation` may contain, at any depth."""
    if is_dataclass(annotation):
        return {annotation}.union(*map(collect_dataclasses, get_type_hints(annotation).values()))
    return set().union(*map(collect_dataclasses, get_args(annotation)))


def test_table_lists_every_reachable_dataclass_and_field():
    expected = {cls: {field.name for field in fields(cls)} for cls in collect_dataclasses(SpectrumModel)}

    assert {entry.cls: set(entry.stored_field_names) for entry in STORED_CLASSES} == expected


def test_stored_names_and_bands_are_unchanged():
    """A failure means that stored models no longer load. Add a format version, and keep reading this one."""
    stored_names = {entry.stored_name: list(entry.stored_field_names.values()) for entry in STORED_CLASSES}

    assert compute_digest([stored_names, grid.BANDS_NM.round(3).tolist()])[:12] == "01d3825633e6"
