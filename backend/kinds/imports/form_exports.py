"""Finds the export of KoboToolbox or ODK Central in an import source, and the photos that its rows name."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from importlib.resources.abc import Traversable
from pathlib import Path, PurePosixPath
from unicodedata import normalize

from backend.kinds.imports import sources
from backend.kinds.imports.items import ImportItem, ImportSourceError
from backend.kinds.imports.source import ImportSource
from ml.io.form_exports.tables import SubmissionTable
from ml.io.mapped_tables import MappedTable
from ml.io.sheets import Row

MAX_EXPORT_DEPTH = 2  # of the table's path in the source
MAX_INSPECTED_TABLES = 50
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def find_form_export(source: ImportSource, files: Mapping[PurePosixPath, Traversable]) -> Traversable | None:
    """Return the one of `files` that holds an export's submissions."""
    paths = [path for path in files if len(path.parts) <= MAX_EXPORT_DEPTH and sources.get_table_stem(path.name)]
    exports = [path for path in paths[:MAX_INSPECTED_TABLES] if source.is_form_export(files[path])]
    if len(exports) > 1:
        raise ImportSourceError(f"There are two exports, {exports[0]} and {exports[1]}. Import each on its own.")
    return files[exports[0]] if exports else None


def add_submission_details(item: ImportItem, table: MappedTable, row: Row) -> ImportItem:
    """If `row` is of an export, give `item` the submission's ID and submitter. Its answers cannot be rejected."""
    if not isinstance(table, SubmissionTable):
        return item
    return replace(item, key=table.get_record_id(row), submitter=table.get_submitter(row), is_final=True)


class Attachments:
    """The photos below a directory, and in its zips: Kobo's attachments are a download of their own."""

    def __init__(self, directory: Traversable, table: SubmissionTable) -> None:
        self._table = table
        self._files: dict[str, dict[PurePosixPath, Traversable]] = defaultdict(dict)  # by normalised name
        for path, file in _walk_photos(directory):
            self._files[_normalise_name(path.name)][path] = file
        if not self._files:
            raise ImportSourceError(
                "There are no photos beside the export. Download its media too, and put both in one directory or zip."
            )

    def find_files(self, row: Row, names: Sequence[str]) -> dict[PurePosixPath, Traversable]:
        """Return the row's photos by path. Those that never reached the server are entered in the account."""
        submission_ids = self._table.list_submission_ids(row)
        matches = [self._find_file(name, submission_ids) for name in names]
        if not any(matches):
            self._table.account.skip_row(row[0], "its photo is not among the files" if names else "it has no photo")
        elif not all(matches):
            self._table.account.skip_cell(row[0], "one of its photos is not among the files")
        return dict(filter(None, matches))

    def _find_file(self, name: str, submission_ids: list[str]) -> tuple[PurePosixPath, Traversable] | None:
        """Kobo keeps each submission's files in a directory that is named after it, and their names repeat."""
        candidates = self._files.get(_normalise_name(name), {})
        paths = [path for path in candidates if path.parent.name in submission_ids]
        if not paths and len(candidates) == 1:
            paths = [path for path in candidates if not _UUID.fullmatch(path.parent.name) or _has_timestamp(name)]
        return (paths[0], candidates[paths[0]]) if paths else None


def _walk_photos(directory: Traversable) -> Iterator[tuple[PurePosixPath, Traversable]]:
    for path, file in sources.walk_files(directory):
        if sources.is_image(path):
            yield path, file
        elif path.suffix.lower() == ".zip" and len(path.parts) == 1 and isinstance(file, Path):
            members = sources.walk_files(sources.open_zip(file))
            yield from (
                (path / member_path, member) for member_path, member in members if sources.is_image(member_path)
            )


def _normalise_name(name: str) -> str:
    """Kobo stores a file under its name with underscores for spaces, and without other punctuation."""
    return re.sub(r"[^\w.-]", "", normalize("NFC", name).replace(" ", "_")).casefold()


def _has_timestamp(name: str) -> bool:
    """Collect names a photo after its time in milliseconds. That identifies it even if an edit changed the IDs."""
    return bool(re.search(r"\d{13}", name))
