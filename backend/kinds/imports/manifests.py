"""Manifests: tables with a row for each photo, which name its file and give its class, position and time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from importlib.resources.abc import Traversable
from pathlib import PurePosixPath
from typing import NamedTuple
from unicodedata import normalize

from backend.kinds.base import MAX_FILE_BYTES
from backend.kinds.imports import rows, sources
from backend.kinds.imports.form_exports import Attachments, add_submission_details
from backend.kinds.imports.items import ImportItem, ImportSourceError
from backend.kinds.imports.source import ImportSource
from ml.io.columns import Schema
from ml.io.form_exports.tables import SubmissionTable
from ml.io.mapped_tables import MappedTable
from ml.io.roles import (
    ACCURACY,
    FILE,
    FILE_ROLES,
    GROUP,
    OBSERVED_AT,
    PLACE,
    POSITION_ROLES,
    SPLIT,
    TIME_OF_DAY,
    Role,
    X,
    Y,
)
from ml.io.sheets import Row

MANIFEST_STEM = "manifest"
CLASS = Role("class", "Class", ("class label", "class_name diagnosis deficiency"))
MANIFEST_ROLES = (FILE, CLASS, GROUP, SPLIT, PLACE, *POSITION_ROLES, ACCURACY, OBSERVED_AT, TIME_OF_DAY)


class ManifestRow(NamedTuple):
    paths: list[PurePosixPath]  # of the photos, relative to the manifest
    item: ImportItem  # unlabelled
    table: MappedTable
    row: Row

    @property
    def path(self) -> PurePosixPath:
        return self.paths[0]


def find_table(directory: Traversable, stem: str) -> Traversable | None:
    """Return the table in `directory` that is called `stem`, in any letter case and format."""
    tables = [entry for entry in sources.list_entries(directory) if sources.get_table_stem(entry.name) == stem]
    if len(tables) > 1:
        raise ImportSourceError(f"There are both {tables[0].name} and {tables[1].name}. Keep one.")
    return tables[0] if tables else None


def read_manifest(
    source: ImportSource, manifest: Traversable, directory: Traversable, roles: Sequence[Role] = MANIFEST_ROLES
) -> Iterator[ManifestRow]:
    """Yield the rows of every sheet that has a column of files, which are looked up in `directory`."""
    crs = source.options.get("crs") or ""
    photos = _PhotoIndex(directory)
    with source.open_tables(manifest, Schema(roles, required=[FILE.name]), max_bytes=MAX_FILE_BYTES) as tables:
        for table in tables:
            if not crs and not table.crs:  # x and y may be pixels
                table.release_role(X.name)
                table.release_role(Y.name)
            attachments = Attachments(directory, table) if isinstance(table, SubmissionTable) else None
            for row, position in rows.iter_positions(table, crs):
                location = rows.locate_row(manifest.name, table, row)
                names = [name for role in FILE_ROLES if (name := table.get_text(row, role.name))]
                files = attachments.find_files(row, names) if attachments else photos.find_files(names, location)
                if not files:
                    continue
                (path, file), *extra_files = files.items()
                attributes = table.get_attributes(row)
                item = replace(
                    sources.build_item(path, file),
                    source=location,
                    extra_files=[(extra.name, partial(sources.read_bytes, extra)) for _, extra in extra_files],
                    group=table.get_text(row, GROUP.name),
                    split=rows.read_split(table, row),
                    metadata=rows.read_metadata(table, row) | position,
                    attributes=attributes,
                    blank_attributes=rows.list_blank_attributes(table, attributes),
                )
                yield ManifestRow(list(files), add_submission_details(item, table, row), table, row)


def skip_unread_files(
    source: ImportSource, paths: Iterable[PurePosixPath], read_paths: Iterable[PurePosixPath]
) -> None:
    """Account for each of the source's `paths` that is not among `read_paths`."""
    read_names = {normalize("NFC", str(path)) for path in read_paths}
    for path in paths:
        if normalize("NFC", str(path)) in read_names or path.name in source.export_file_names:
            continue
        if sources.is_image(path):
            source.skip_file(path, "not listed in the table")
        elif sources.get_table_stem(path.name):
            source.skip_file(path, f"a table beside the photos is read only if it is called {MANIFEST_STEM}")
        else:
            source.skip_file(path, "not a photo")


class _PhotoIndex:
    """Finds the photos that a manifest names: by path in any letter case, or by a unique name in any subdirectory."""

    def __init__(self, directory: Traversable) -> None:
        self._directory = directory

    def find_files(self, names: Sequence[str], location: str) -> dict[PurePosixPath, Traversable]:
        return dict(self._find_file(name, location) for name in names or [""])

    def _find_file(self, name: str, location: str) -> tuple[PurePosixPath, Traversable]:
        path = PurePosixPath(name.replace("\\", "/"))
        if file := find_file(self._directory, name):
            return path, file
        candidates = self._photos_by_key.get(_build_path_key(str(path)), {})
        if not candidates:
            raise ImportSourceError(f'{location}: there is no file "{name}" beside the table.')
        if len(candidates) > 1:
            first_path, second_path, *_ = candidates
            raise ImportSourceError(f'{location}: "{name}" could be {first_path} or {second_path}. Give its path.')
        return next(iter(candidates.items()))

    @cached_property
    def _photos_by_key(self) -> dict[str, dict[PurePosixPath, Traversable]]:
        photos: dict[str, dict[PurePosixPath, Traversable]] = defaultdict(dict)
        for path, file in sources.walk_files(self._directory):
            if sources.is_image(path):
                photos[_build_path_key(str(path))][path] = file
                photos[_build_path_key(path.name)][path] = file
        return photos


def _build_path_key(path: str) -> str:
    return normalize("NFC", path).casefold()


def find_file(directory: Traversable, name: str) -> Traversable | None:
    """Return the file that a table's cell names, however its system writes separators and accents."""
    name = str(PurePosixPath(name.replace("\\", "/")))
    for spelling in (name, normalize("NFC", name), normalize("NFD", name)):  # macOS stores accents decomposed
        if (directory / spelling).is_file():
            return directory / spelling
    return None
