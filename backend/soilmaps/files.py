"""Storing and deleting the files of layers and runs."""

import hashlib
from functools import partial
from pathlib import Path
from typing import IO

from django.core.files import File
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import Q

from backend.campaigns.models import Campaign
from backend.core import storage
from backend.soilmaps.models import Layer, Run


def add_layer(
    campaign: Campaign,
    role: str,
    file: IO[bytes],
    file_name: str,
    legend: IO[bytes] | None = None,
    **attributes: object,
) -> Layer:
    """Store `file` as a layer, or return the existing layer with the same content and attributes.

    `attributes` are any of the fields `name`, `unit`, `column`, `crs`, `encoding` and `column_mapping`.
    """
    file_name = Path(file_name.encode(errors="replace").decode()).name[-200:]
    field_values = {
        "encoding": "",
        "column_mapping": {},
        **attributes,
        "name": attributes.get("name") or Path(file_name).stem[:100],
        "file_name": file_name,
        "role": role,
        "path": _store_file(campaign, file),
        "legend_path": _store_file(campaign, legend) if legend else "",
    }
    if existing_layer := campaign.layers.filter(**field_values).first():
        return existing_layer
    layer = Layer(campaign=campaign, **field_values)
    layer.full_clean()
    layer.save()
    return layer


def _store_file(campaign: Campaign, file: IO[bytes]) -> str:
    """Save `file` under its SHA-256 digest, and return its storage path."""
    content = File(file)
    digest = hashlib.sha256()
    for chunk in content.chunks():
        digest.update(chunk)
    content.seek(0)
    return default_storage.save(f"layers/{campaign.pk}/{digest.hexdigest()}", content)


def delete_layer(layer: Layer) -> None:
    """Delete `layer` and, on commit, those of its files that no other layer refers to."""
    layer.delete()
    for path in (layer.path, layer.legend_path):
        if path and not Layer.objects.filter(Q(path=path) | Q(legend_path=path)).exists():
            transaction.on_commit(partial(default_storage.delete, path))


def delete_run(run: Run) -> None:
    """Delete `run` and, on commit, its output files."""
    run.delete()
    transaction.on_commit(partial(storage.delete_directory, run.get_storage_path("")))
