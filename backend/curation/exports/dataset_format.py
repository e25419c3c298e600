"""The format of an exported dataset. Released exports use these names, so none of them may change.

The directory has `SHA256SUMS`, a data card `README.md`, and for each kind `KIND/dataset.json` and `KIND/files/`.
"""

from typing import TypedDict

from backend.learning.models import Split
from ml.contract import Json
from ml.metadata import ObservationMetadata

FORMAT_VERSION = 1
MANIFEST_NAME = "dataset.json"
FILES_DIRECTORY = "files"
STORED_SPLIT_NAMES: dict[str, str] = {Split.TRAIN: "train", Split.VALIDATION: "held_out", Split.TEST: "test"}


class ManifestTerm(TypedDict):
    name: str
    unit: str


class ManifestItem(TypedDict):
    """An observation. One that is not a training example, such as a scan of a standard, has no split or group."""

    files: dict[str, str]  # SHA-256 digests, by path relative to the manifest
    label: Json  # of the manifest's kind
    side: str  # the split: a value of `STORED_SPLIT_NAMES`, or ""
    group: str | None
    stated: ObservationMetadata  # the metadata, with amendments applied
    attributes: Json


class Manifest(TypedDict):
    format: int
    kind: str
    terms: dict[str, ManifestTerm]  # by code
    items: list[ManifestItem]
