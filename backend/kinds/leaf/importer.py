"""Imports leaf photos from a directory for each class, a zip of those, or a manifest."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath

from backend.kinds.base import Importer
from backend.kinds.imports import manifests, sources
from backend.kinds.imports.form_exports import find_form_export
from backend.kinds.imports.items import ClassResolver, ImportItem
from backend.kinds.imports.source import ImportSource
from ml.io.roles import FILE_ROLES

ROLES = (*manifests.MANIFEST_ROLES, *FILE_ROLES[1:])


class LeafImporter(Importer):
    def read_items(self, source: ImportSource) -> Iterator[ImportItem]:
        directory, single_file = sources.open_source(source.path, source.classes)
        files = {} if single_file else dict(sources.walk_files(directory))
        manifest = (
            single_file or manifests.find_table(directory, manifests.MANIFEST_STEM) or find_form_export(source, files)
        )
        if manifest:
            read_paths = [PurePosixPath(manifest.name)]
            for paths, item, table, row in manifests.read_manifest(source, manifest, directory, ROLES):
                read_paths += paths
                yield _add_label(item, table.get_text(row, manifests.CLASS.name), source.classes)
        else:
            # Photos are in CLASS/ or SPLIT/CLASS/, at any depth below it. Those outside any class are unlabelled.
            read_paths = list(filter(sources.is_image, files))
            for path in read_paths:
                item = sources.build_item(path, files[path])
                class_directories = path.parts[1:-1] if item.split else path.parts[:-1]
                yield _add_label(item, next(iter(class_directories), ""), source.classes)
        manifests.skip_unread_files(source, files, read_paths)


def _add_label(item: ImportItem, class_name: str, classes: ClassResolver) -> ImportItem:
    if not class_name:
        return item
    return replace(item, labels=[{"label": classes.resolve_code(class_name), "second": None}])
