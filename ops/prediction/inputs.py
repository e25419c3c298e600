"""Listing the photos or scans of a directory or a table, through the readers that imports use."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath

from backend.kinds.base import MAX_FILE_BYTES
from backend.kinds.imports import manifests, sources
from backend.kinds.imports.items import ImportOptions
from backend.kinds.imports.source import ImportSource
from backend.kinds.spectrum import SPECTRUM
from backend.kinds.vocabulary import Property
from ml.contract import StoredFile, UnreadableFileError
from ml.io.columns import Schema
from ml.io.errors import InputError
from ml.metadata import ObservationMetadata


@dataclass(frozen=True)
class PredictionInput:
    file_name: str  # as the table gives it, or relative to the directory
    read: Callable[[], bytes]
    metadata: ObservationMetadata = field(default_factory=ObservationMetadata)

    def open(self) -> StoredFile:
        """Return the content, or raise UnreadableFileError."""
        content = self.read()
        if len(content) > MAX_FILE_BYTES:
            raise UnreadableFileError(f"The file is over the limit of {MAX_FILE_BYTES // 2**20} MB.")
        return StoredFile(content, self.metadata)


class _EmptyVocabulary:
    """The `ClassResolver` of a source whose labels are not used."""

    properties: Mapping[str, Property] = {}

    def has_class(self, name: str) -> bool:
        return False

    def resolve_code(self, name: str) -> str:
        return name


def list_photos(path: Path, options: ImportOptions) -> Iterator[PredictionInput]:
    """Yield the photos below a directory, those that a table's column of files names, or the one photo at `path`."""
    if not sources.get_table_stem(path.name) or path.is_dir():
        for relative_path, file in _walk_files(path):
            if sources.is_image(relative_path):
                yield PredictionInput(str(relative_path), partial(sources.read_bytes, file))
        return
    schema = Schema([manifests.FILE], required=[manifests.FILE.name])
    with ImportSource(path, _EmptyVocabulary(), options).open_tables(path, schema) as tables:
        for table in tables:
            for row in table.iter_rows():
                file_name = table.get_text(row, manifests.FILE.name)
                yield PredictionInput(file_name, partial(_read_listed_file, path.parent, file_name))


def list_scans(path: Path, options: ImportOptions) -> Iterator[PredictionInput]:
    """Yield the scans of a table or an instrument's file, or of each below a directory. Replicates are one input."""
    for relative_path, file in _walk_files(path):
        try:
            items = list(SPECTRUM.importer.read_items(ImportSource(file, _EmptyVocabulary(), options)))
        except (InputError, UnreadableFileError, OSError) as error:
            yield PredictionInput(str(relative_path), partial(_raise_unreadable, str(error)))
            continue
        for item in items:
            metadata = item.metadata.copy()
            metadata.setdefault(
                "sample", item.attributes.get("name", "")
            )  # an import keeps the code of a non-soil there
            yield PredictionInput(str(relative_path), item.read, metadata)


def _walk_files(path: Path) -> Iterator[tuple[PurePosixPath, Path]]:
    if not path.is_dir():
        yield PurePosixPath(path.name), path
        return
    for relative_path, _ in sources.walk_files(path):
        yield relative_path, path / relative_path


def _read_listed_file(directory: Path, file_name: str) -> bytes:
    if not file_name:
        raise UnreadableFileError("The row's file cell is empty.")
    file = manifests.find_file(directory, file_name)
    if not file:
        raise UnreadableFileError("There is no such file beside the table.")
    return sources.read_bytes(file)


def _raise_unreadable(message: str) -> bytes:
    raise UnreadableFileError(message)
