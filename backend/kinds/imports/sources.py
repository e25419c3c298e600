"""Lists and reads the files of an import source: a directory, a zip or a single file."""

import zipfile
import zlib
from collections.abc import Iterator
from functools import partial
from importlib.resources.abc import Traversable
from pathlib import Path, PurePosixPath

from backend.kinds.base import MAX_FILE_BYTES
from backend.kinds.imports.items import ClassResolver, ImportItem, ImportSourceError
from ml.contract import UnreadableFileError

MAX_ZIP_MEMBERS = 100_000
MAX_ZIP_DEPTH = 20
MAX_COMPRESSION_RATIO = 20
UNPACKED_ALLOWANCE_BYTES = 2**30  # in addition to what the ratio allows
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".ods", ".csv.gz", ".tsv.gz")  # the reader names any it refuses
PHOTO_SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".heic", ".heif"}
# These are listed too, so that the import reports that it cannot read them.
UNSUPPORTED_IMAGE_SUFFIXES = {".avif", ".bmp", ".dng", ".gif", ".tif", ".tiff"}
SPLITS = {  # stored names by spelling
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["test", "testing"], "test"),
    **dict.fromkeys(["val", "valid", "validation", "held_out"], "held_out"),
}


def open_source(path: Path, classes: ClassResolver) -> tuple[Traversable, Traversable | None]:
    """Return the root of the directory or zip `path`, and None. For any other file, return its parent and the file."""
    if not path.exists():
        raise ImportSourceError(f"{path} does not exist.")
    if path.is_file() and path.suffix.lower() != ".zip":
        return path.parent, path
    try:
        root: Traversable = path if path.is_dir() else open_zip(path)
    except zipfile.BadZipFile as error:
        raise ImportSourceError(f"{path.name} is damaged or cut short.") from error
    entries = list_entries(root)
    if len(entries) == 1 and _is_wrapper_directory(entries[0], path, classes):
        return entries[0], None
    return root, None


def _is_wrapper_directory(entry: Traversable, source_path: Path, classes: ClassResolver) -> bool:
    """Return whether `entry` is the extra level that zipping a directory adds, and not a class or a split."""
    if not entry.is_dir() or classes.has_class(entry.name) or entry.name.lower() in SPLITS:
        return False
    has_structure = any(child.is_dir() or get_table_stem(child.name) for child in list_entries(entry))
    return has_structure or entry.name == source_path.stem


def open_zip(path: Path) -> zipfile.Path:
    archive = zipfile.ZipFile(path)
    members = archive.infolist()
    if len(members) > MAX_ZIP_MEMBERS or any(member.filename.count("/") > MAX_ZIP_DEPTH for member in members):
        raise ImportSourceError(
            f"{path.name} is over the limit of {MAX_ZIP_MEMBERS:,} files, {MAX_ZIP_DEPTH} directories deep."
        )
    unpacked_bytes = sum(min(member.file_size, MAX_FILE_BYTES) for member in members)
    if unpacked_bytes > UNPACKED_ALLOWANCE_BYTES + MAX_COMPRESSION_RATIO * path.stat().st_size:
        raise ImportSourceError(f"{path.name} would unpack to over {MAX_COMPRESSION_RATIO} times its size.")
    return zipfile.Path(archive)


def list_entries(directory: Traversable) -> list[Traversable]:
    """Return the entries of `directory` that are not hidden, sorted by name."""
    entries = (entry for entry in directory.iterdir() if not entry.name.startswith((".", "__MACOSX", "~$")))
    return sorted(entries, key=lambda entry: entry.name)


def walk_files(directory: Traversable) -> Iterator[tuple[PurePosixPath, Traversable]]:
    """Yield each file below `directory`, with its relative path."""
    for entry in list_entries(directory):
        if entry.is_dir():
            for relative_path, file in walk_files(entry):
                yield entry.name / relative_path, file
        else:
            yield PurePosixPath(entry.name), entry


def read_bytes(file: Traversable, limit: int = MAX_FILE_BYTES) -> bytes:
    """Read at most `limit` + 1 bytes: enough to reject a file, however far a zip member would inflate."""
    try:
        with file.open("rb") as stream:
            return stream.read(limit + 1)
    except (OSError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is damaged or encrypted in its zip"
        raise UnreadableFileError(f"{file.name} cannot be read: {cause}.") from error


def get_table_stem(file_name: str) -> str:
    """Return the lower-case name of a table's file without its suffix, or an empty string for any other file."""
    name = file_name.lower()
    return next((name.removesuffix(suffix) for suffix in TABLE_SUFFIXES if name.endswith(suffix)), "")


def is_image(path: PurePosixPath) -> bool:
    return path.suffix.lower() in PHOTO_SUFFIXES | UNSUPPORTED_IMAGE_SUFFIXES


def build_item(relative_path: PurePosixPath, file: Traversable) -> ImportItem:
    """Return an unlabelled item. It is in a split if the first directory of `relative_path` is named after one."""
    split = SPLITS.get(relative_path.parts[0].lower(), "")
    return ImportItem(str(relative_path), file.name, partial(read_bytes, file), split=split)
