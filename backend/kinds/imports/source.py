"""What an importer is given: a path, the options, and the means to account for what it reads."""

import zipfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from importlib.resources.abc import Traversable
from pathlib import Path, PurePath
from typing import IO, cast

from backend.core.hashing import compute_digest
from backend.kinds.imports.items import ClassResolver, ImportOptions, ImportSourceError
from ml.io.account import SourceAccount
from ml.io.columns import ATTRIBUTE, IGNORE, Schema, open_mapped_tables
from ml.io.form_exports.tables import is_submission_table, open_form_export
from ml.io.mapped_tables import MappedTable
from ml.io.tables import MAX_TABLE_BYTES, SEPARATORS

EXPORT_SUFFIXES = (".csv", ".xlsx")
MAX_NAMED_FILES = 10  # for each reason

type Columns = dict[str, str]  # as in ImportOptions


@dataclass
class ImportSource:
    """`remembered_columns` and `applied_columns` hold column mappings by the digest of a table's headings."""

    path: Path
    classes: ClassResolver
    options: ImportOptions = field(default_factory=ImportOptions)
    remembered_columns: Mapping[str, Columns] = field(default_factory=dict)
    applied_columns: dict[str, Columns] = field(default_factory=dict)
    accounts: list[SourceAccount] = field(default_factory=list)  # one for each file that was opened as a table
    is_upload: bool = False  # from a browser, so it must not name files on the server
    export_file_names: set[str] = field(default_factory=set)  # the tables that were opened as parts of an export
    _notes: list[str] = field(default_factory=list)
    _skipped_files: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # by reason

    @contextmanager
    def open_tables(
        self, file: Traversable, schema: Schema, *, separators: str = SEPARATORS, max_bytes: int = MAX_TABLE_BYTES
    ) -> Iterator[list[MappedTable]]:
        """Yield the tables of `file`, with the requested and remembered column mappings, and start its account."""
        account = SourceAccount(file.name)
        self.accounts.append(account)
        with ExitStack() as stack:
            encoding = self.options.get("encoding") or ""
            tables: list[MappedTable]
            if self.is_form_export(file):
                files = {entry.name: _open_file(entry, stack) for entry in (file, *_list_repeat_files(file))}
                self.export_file_names.update(files)
                export = open_form_export(
                    files, schema, overrides=self.get_overrides, encoding=encoding, account=account
                )
                tables = [stack.enter_context(export)]
            else:
                tables = stack.enter_context(
                    open_mapped_tables(
                        _open_file(file, stack),
                        schema,
                        name=file.name,
                        overrides=self.get_overrides,
                        encoding=encoding,
                        account=account,
                        separators=separators,
                        max_bytes=max_bytes,
                    )
                )
            for table in tables:
                self._record_mapping(table.header, account)
            yield tables

    def is_form_export(self, file: Traversable) -> bool:
        """Return whether `file` holds the submissions of an export of KoboToolbox or ODK Central."""
        if PurePath(file.name).suffix.lower() not in EXPORT_SUFFIXES or not file.is_file():
            return False
        with ExitStack() as stack:
            return is_submission_table(_open_file(file, stack), self.options.get("encoding") or "")

    def skip_file(self, relative_path: PurePath, reason: str) -> None:
        """Account for a file that is not read. `reason` must suit one file and several: "not a photo"."""
        self._skipped_files[reason].append(str(relative_path))

    def add_note(self, note: str) -> None:
        if note not in self._notes:
            self._notes.append(note)

    def list_notes(self) -> list[str]:
        """Return the notes, and a line for each reason for which files were skipped."""
        lines = list(self._notes)
        for reason, paths in self._skipped_files.items():
            suffix = " and more" if len(paths) > MAX_NAMED_FILES else ""
            lines.append(f"Files not read: {len(paths):,}, {reason} ({', '.join(paths[:MAX_NAMED_FILES])}{suffix})")
        return lines

    def reset_accounts(self) -> None:
        """Forget what has been read, before the source is read again."""
        self.accounts.clear()
        self.applied_columns.clear()
        self._notes.clear()
        self._skipped_files.clear()

    def get_overrides(self, header: Sequence[str]) -> Columns:
        """Return the requested and remembered mapping for a table with `header`."""
        columns = self._get_remembered(header) | self.options.get("columns", {})
        return {heading: use for heading, use in columns.items() if use}

    def _get_remembered(self, header: Sequence[str]) -> Columns:
        """Return the remembered mapping for `header`, without the columns and roles that the options reassign."""
        if not self.remembered_columns:
            return {}
        requested = self.options.get("columns", {})
        requested_roles = set(requested.values()) - {IGNORE, ATTRIBUTE}
        requested_headings = {heading.casefold() for heading in requested}
        return {
            heading: use
            for heading, use in self.remembered_columns.get(_digest_headings(header), {}).items()
            if heading.casefold() not in requested_headings and use not in requested_roles
        }

    def _record_mapping(self, header: Sequence[str], account: SourceAccount) -> None:
        self.applied_columns[_digest_headings(header)] = self.get_overrides(header)
        if remembered := self._get_remembered(header):
            entries = ", ".join(f'"{heading}" as {use}' for heading, use in remembered.items())
            account.add_note(f"Columns mapped as in an earlier import with these headings: {entries}.")


def _digest_headings(header: Sequence[str]) -> str:
    """The order of the columns does not matter."""
    return compute_digest(sorted(filter(None, header)))


def _list_repeat_files(file: Traversable) -> list[Traversable]:
    """Central writes each repeat of FORM.csv to FORM-REPEAT.csv."""
    siblings = cast(Path, file).parent.iterdir()  # a zipfile.Path has a parent too
    prefix = PurePath(file.name).stem + "-"
    repeat_files = [entry for entry in siblings if entry.name.startswith(prefix) and entry.name.endswith(".csv")]
    return sorted(repeat_files, key=lambda entry: entry.name)


def _open_file(file: Traversable, stack: ExitStack) -> Path | IO[bytes]:
    if isinstance(file, Path):
        return file
    try:
        return stack.enter_context(file.open("rb"))
    except (RuntimeError, zipfile.BadZipFile) as error:  # it is encrypted, or compressed by an unknown method
        raise ImportSourceError(f"{file.name} cannot be read from the zip.") from error
