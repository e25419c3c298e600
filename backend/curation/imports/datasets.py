"""Reading an exported dataset, which `backend.curation.exports.dataset_format` describes."""

import hashlib
import json
from functools import partial
from importlib.resources.abc import Traversable
from pathlib import Path, PurePosixPath

from backend.curation.exports.dataset_format import (
    FILES_DIRECTORY,
    FORMAT_VERSION,
    MANIFEST_NAME,
    Manifest,
    ManifestItem,
)
from backend.kinds import KINDS
from backend.kinds.imports import sources
from backend.kinds.imports.items import ClassResolver, ImportItem, ImportSourceError, Measurement
from backend.kinds.vocabulary import Property
from ml.contract import UnreadableFileError

MAX_MANIFEST_BYTES = 2**30
LAB_LABEL_KEYS = ("properties", "is_library")  # imported as lab results, from which the label is derived again
MALFORMED_MANIFEST_ERRORS = (
    AttributeError,
    LookupError,
    RecursionError,
    TypeError,
    json.JSONDecodeError,
    UnicodeError,
    UnreadableFileError,
)


def find_dataset(path: Path, kind: str, classes: ClassResolver) -> Traversable | None:
    """Return the directory of the manifest for `kind`, or None if `path` is not an exported dataset.

    `path` may be the manifest, its directory, the dataset's root directory, or a zip of either directory.
    """
    if path.is_file() and path.suffix.lower() != ".zip":
        return path.parent if path.name == MANIFEST_NAME else None
    root, _ = sources.open_source(path, classes)
    for directory in (root / kind, root):
        if (directory / MANIFEST_NAME).is_file():
            return directory
    return None


def read_dataset(directory: Traversable, kind: str, classes: ClassResolver) -> list[ImportItem]:
    """Return the items of the manifest in `directory`. Their files are read, and verified, on demand."""
    try:
        manifest: Manifest = json.loads(sources.read_bytes(directory / MANIFEST_NAME, MAX_MANIFEST_BYTES))
        if manifest["format"] != FORMAT_VERSION or manifest["kind"] != kind:
            raise ImportSourceError(
                f"{MANIFEST_NAME}: expected the kind {kind} in format {FORMAT_VERSION}, "
                f"got the kind {manifest['kind']} in format {manifest['format']}."
            )
        return [
            _build_item(directory, manifest, entry, number, classes)
            for number, entry in enumerate(manifest["items"], start=1)
        ]
    except MALFORMED_MANIFEST_ERRORS as error:
        raise ImportSourceError(f"{MANIFEST_NAME} is damaged, or is not that of an exported dataset.") from error


def _build_item(
    directory: Traversable, manifest: Manifest, entry: ManifestItem, number: int, classes: ClassResolver
) -> ImportItem:
    # Only the base name is used, so that a manifest cannot name a file outside its directory.
    checksums = {PurePosixPath(path).name: checksum for path, checksum in entry["files"].items()}
    readers = [(name, partial(_read_verified_file, directory, name, checksum)) for name, checksum in checksums.items()]
    file_name, read_file = readers[0]
    label = {key: value for key, value in entry["label"].items() if key not in LAB_LABEL_KEYS}
    for code in KINDS[manifest["kind"]].labels.list_term_codes(label):
        classes.resolve_code(code)  # records the code if the campaign lacks it
    return ImportItem(
        f"{MANIFEST_NAME}, item {number}",
        file_name,
        read_file,
        labels=[label] if label else [],
        group=entry["group"] or "",
        split=sources.SPLITS[entry["side"]] if entry["side"] else "",
        metadata=entry["stated"],
        attributes=entry["attributes"],
        measurements=_build_measurements(manifest, entry, number, classes),
        extra_files=readers[1:],
    )


def _build_measurements(
    manifest: Manifest, entry: ManifestItem, number: int, classes: ClassResolver
) -> list[Measurement]:
    """Return the lab values in the label of `entry`. Their units must be those of the campaign's properties."""
    measurements = []
    for code, result in entry["label"].get("properties", {}).items():
        unit = result["unit"]
        campaign_property = classes.properties.get(code)
        if campaign_property and campaign_property.unit != unit:
            raise ImportSourceError(
                f'{MANIFEST_NAME}: expected {code} in the campaign\'s unit "{campaign_property.unit}", got "{unit}".'
            )
        measurement = Measurement(
            line=number,
            sample=entry["stated"]["sample"] or "",
            heading=code,
            property=Property(code, manifest["terms"][code]["name"], unit),
            value=result["value"],
            stated_value=result["value"],
            stated_unit=unit,
            qualifier=result["qualifier"],
            method=result["method"],
        )
        measurements.append(measurement)
    return measurements


def _read_verified_file(directory: Traversable, name: str, expected_checksum: str) -> bytes:
    content = sources.read_bytes(directory / FILES_DIRECTORY / name)
    if hashlib.sha256(content).hexdigest() != expected_checksum:
        raise UnreadableFileError(f"{name} does not match its checksum.")
    return content
