"""Writing a campaign's training data as a directory. `dataset_format` describes it."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import batched
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple, cast

from django.template.loader import render_to_string
from django.utils import timezone

from backend.campaigns.models import Campaign
from backend.core import storage
from backend.curation.exports.dataset_format import (
    FILES_DIRECTORY,
    FORMAT_VERSION,
    MANIFEST_NAME,
    STORED_SPLIT_NAMES,
    Manifest,
    ManifestItem,
)
from backend.kinds import get_modelled_kinds
from backend.kinds.imports.items import ImportSourceError
from backend.learning.datasets import build_dataset
from backend.learning.models import DatasetItem, Split
from backend.observations.models import Observation
from ml.contract import ProgressCallback
from ml.metadata import ObservationMetadata

FETCH_BATCH_SIZE = 200


class KindSummary(NamedTuple):
    """A section of the data card."""

    kind: str
    item_count: int
    group_count: int
    class_rows: list[tuple[str, list[str]]]  # a class, and its count in each split


class _DirectoryWriter:
    """Writes files under `root`, and records their checksums."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.checksums: dict[str, str] = {}

    def write_file(self, relative_path: str, content: bytes) -> None:
        path = self.root / relative_path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        self.checksums[relative_path] = hashlib.sha256(content).hexdigest()

    def write_checksums(self) -> None:
        lines = [f"{checksum}  {relative_path}\n" for relative_path, checksum in self.checksums.items()]
        (self.root / "SHA256SUMS").write_text("".join(lines))


def write_dataset(campaign: Campaign, output_directory: Path, progress: ProgressCallback) -> str:
    """Write the current dataset of each kind that has one, and return a summary for the user."""
    writer = _DirectoryWriter(output_directory)
    summaries = []
    for kind in get_modelled_kinds():
        if items := build_dataset(campaign, kind, progress).items:
            _write_kind(writer, campaign, kind, items)
            summaries.append(_summarise_items(kind, items))
    if not summaries:
        raise ImportSourceError("Nothing is labelled yet, so there is no dataset.")
    context = {"campaign": campaign, "summaries": summaries, "exported_at": timezone.now()}
    writer.write_file("README.md", render_to_string("curation/data_card.md", context).encode())
    writer.write_checksums()
    counts = ", ".join(f"{summary.item_count} {summary.kind}" for summary in summaries)
    return f"Wrote {counts} observations."


def _write_kind(writer: _DirectoryWriter, campaign: Campaign, kind: str, items: Sequence[DatasetItem]) -> None:
    # Scans of standards are not training examples, but the other spectra's corrections depend on them.
    standards = campaign.observations.filter_included().filter(
        kind=kind, sample__is_standard=True, label__isnull=True, soil_state=""
    )
    standard_items = [DatasetItem(observation=observation, label={}) for observation in standards]
    terms = [term for term in campaign.get_active_terms() if term.kind == kind]
    manifest: Manifest = {
        "format": FORMAT_VERSION,
        "kind": kind,
        "terms": {term.code: {"name": term.name, "unit": term.unit} for term in terms},
        "items": [
            _write_item(writer, campaign, item, observation)
            for item, observation in _iter_with_observations([*items, *standard_items])
        ],
    }
    writer.write_file(f"{kind}/{MANIFEST_NAME}", json.dumps(manifest).encode())


def _iter_with_observations(items: Sequence[DatasetItem]) -> Iterator[tuple[DatasetItem, Observation]]:
    observations = Observation.objects.select_related("place", "sample").prefetch_related("files").defer("prediction")
    for batch in batched(items, FETCH_BATCH_SIZE, strict=False):
        observations_by_id = observations.in_bulk([item.observation_id for item in batch])
        yield from ((item, observations_by_id[item.observation_id]) for item in batch)


def _write_item(
    writer: _DirectoryWriter, campaign: Campaign, item: DatasetItem, observation: Observation
) -> ManifestItem:
    """Write the original files of `item`, and return its entry for the manifest."""
    checksums = {}
    for file in observation.files.all():
        suffix = "".join(PurePosixPath(file.path).suffixes)
        relative_path = f"{FILES_DIRECTORY}/{observation.uuid}-{file.number}{suffix}"
        writer.write_file(f"{observation.kind}/{relative_path}", storage.read_bytes(file.path))
        checksums[relative_path] = file.sha256
    return {
        "files": checksums,
        "label": item.label,
        "side": STORED_SPLIT_NAMES[item.split] if item.split else "",
        "group": f"{campaign.slug}-{item.group}" if item.group else None,
        "stated": _build_metadata(observation),
        "attributes": observation.attributes,
    }


def _build_metadata(observation: Observation) -> ObservationMetadata:
    """Return the metadata that reproduces the observation's current state, so that an import needs no amendments."""
    metadata: dict[str, Any] = dict(observation.scale)
    if observation.position:
        metadata["latitude"] = observation.position.y
        metadata["longitude"] = observation.position.x
        metadata["accuracy_m"] = observation.accuracy_m
    if observation.local_time:
        metadata["observed_at"] = observation.local_time.isoformat()
    if observation.place:
        metadata["place"] = observation.place.code
    if observation.sample:
        metadata["sample"] = observation.sample.code
        metadata["top_cm"] = observation.sample.top_cm
        metadata["bottom_cm"] = observation.sample.bottom_cm
    metadata["soil_class"] = observation.soil_class
    metadata["horizons"] = observation.described_horizons or None
    metadata["instrument"] = observation.instrument
    metadata["soil_state"] = observation.soil_state
    if spectrum_file := next((file for file in observation.files.all() if "quantity" in file.metadata), None):
        metadata["axis_unit"] = spectrum_file.metadata.get("axis_unit")
        metadata["quantity"] = spectrum_file.metadata["quantity"]
    return cast(ObservationMetadata, {name: value for name, value in metadata.items() if value not in (None, "")})


def _summarise_items(kind: str, items: Sequence[DatasetItem]) -> KindSummary:
    counts = Counter((item.current_class, item.split) for item in items)
    class_codes = sorted({item.current_class for item in items})
    class_rows = [(code, [str(counts[code, split]) for split in Split]) for code in class_codes]
    return KindSummary(kind, len(items), len({item.group for item in items}), class_rows)
