"""The stored copies of the current models for phones. The inference worker writes them, and the web process reads them.

A copy is derived from its version's files. It has no row and is in no backup, since a missing one is written again.
Pruning deletes it with the version's directory.
"""

import gzip
import hashlib
import json
import logging
from typing import TypedDict
from uuid import UUID

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import InterfaceError, OperationalError

from backend.core import storage
from backend.kinds import KINDS
from backend.learning import serving
from backend.learning.feature_cache import get_encoder
from backend.learning.models import ModelVersion

logger = logging.getLogger(__name__)

DIRECTORY_NAME = "phone-1"  # a change to the stages or to the manifest needs a new name
MANIFEST_NAME = "manifest.json"

_failed_keys: set[UUID] = set()  # of the versions whose export this process does not attempt again


class PhoneFile(TypedDict):
    """A gzip file. `sha256` and `size` are of its compressed bytes."""

    name: str
    sha256: str
    size: int


class PhoneManifest(TypedDict):
    files: list[PhoneFile]  # empty if a phone cannot run the model
    classes: list[str]
    flags: list[str]
    top_class_count: int


def describe_file(name: str, content: bytes) -> PhoneFile:
    return {"name": name, "sha256": hashlib.sha256(content).hexdigest(), "size": len(content)}


def get_file_path(version: ModelVersion, name: str) -> str:
    return version.get_storage_path(f"{DIRECTORY_NAME}/{name}")


def read_manifest(version: ModelVersion) -> PhoneManifest | None:
    """Return the manifest of the version's copy, or None if it has not been written yet."""
    try:
        return json.loads(storage.read_bytes(get_file_path(version, MANIFEST_NAME)))
    except FileNotFoundError:
        return None


def write_missing_copies() -> None:
    """Write the copy of each current version that has none, whether it was trained, imported or restored."""
    kind_names = [name for name, kind in KINDS.items() if kind.phone_exporter]
    versions = ModelVersion.objects.filter(current__kind__in=kind_names).exclude(key__in=_failed_keys)
    for version in versions.defer("metrics"):
        try:
            if not read_manifest(version):
                _write_copy(version)
        except (OSError, OperationalError, InterfaceError) as error:
            logger.warning("Could not write the phone copy of model %s: %s", version.key, error)
        except Exception:
            logger.exception("Could not export the phone copy of model %s", version.key)
            _failed_keys.add(version.key)


def _write_copy(version: ModelVersion) -> None:
    export_copy = KINDS[version.kind].phone_exporter
    assert export_copy
    model = serving.load_model(version)
    manifest: PhoneManifest = {"files": [], "classes": [], "flags": [], "top_class_count": 0}
    if copy := export_copy(model, get_encoder(version.kind, model.encoder)):
        manifest = {
            "files": [_write_file(version, name, content) for name, content in copy.stages.items()],
            "classes": list(copy.classes),
            "flags": list(copy.flags),
            "top_class_count": copy.top_class_count,
        }
    default_storage.save(get_file_path(version, MANIFEST_NAME), ContentFile(json.dumps(manifest).encode()))


def _write_file(version: ModelVersion, name: str, content: bytes) -> PhoneFile:
    """Store `content` under its hash, so that two workers with different exports cannot mix their files."""
    compressed = gzip.compress(content, compresslevel=6, mtime=0)
    file = describe_file(name, compressed)
    default_storage.save(get_file_path(version, file["sha256"]), ContentFile(compressed))
    return file
