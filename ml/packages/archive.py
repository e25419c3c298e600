"""The zip of a package.

| Member | Content |
|---|---|
| `card.json`, `README.md` | the model card |
| `model/` | the files of `Model.save`, which an installation serves with its own encoder |
| `runtime/` | the encoder's graph and whatever else predicts without an installation |
"""

import io
import re
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Self

from ml.packages.card import ModelCard
from ml.packages.errors import PackageError

CARD_NAME = "card.json"
README_NAME = "README.md"
MAX_MEMBER_COUNT = 32
MAX_UNPACKED_BYTES = 512 * 2**20
MAX_JSON_BYTES = 8 * 2**20
MAX_INDEX_BYTES = 2**17  # of the zip's central directory

_DATA_MEMBER = re.compile(r"(model|runtime)/[a-z0-9_-]{1,50}\.(json|safetensors|onnx)")
_COMPRESSION_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # zipfile does not bound the output of the others

type Files = dict[str, bytes]


@dataclass(frozen=True)
class ModelPackage:
    card: ModelCard
    model_files: Files
    runtime_files: Files

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read the zip within the limits, or raise PackageError. Only the card is parsed."""
        with _IndexLimitedFile(io.FileIO(path)) as file:
            try:
                archive = zipfile.ZipFile(file)
                file.is_limited = False
                contents = {name: _read_member(archive, member) for name, member in _list_members(archive).items()}
            except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, UnicodeError) as error:
                raise PackageError("The package is not a zip, or is damaged, encrypted or cut short.") from error
        card = ModelCard.from_json(contents[CARD_NAME])
        return cls(card, _select_directory(contents, "model/"), _select_directory(contents, "runtime/"))

    def write(self, file: IO[bytes]) -> None:
        """Write the zip, or raise PackageError if `read` would refuse its size."""
        contents = {
            CARD_NAME: self.card.model_dump_json(indent=1).encode(),
            README_NAME: self.card.render_markdown().encode(),
            **self.data_files,
        }
        _check_sizes({name: len(content) for name, content in contents.items()})
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for name, content in contents.items():
                archive.writestr(name, content)

    @property
    def data_files(self) -> Files:
        """The model's and the runtime's files, by member name."""
        directories = {"model": self.model_files, "runtime": self.runtime_files}
        return {f"{prefix}/{name}": content for prefix, files in directories.items() for name, content in files.items()}


class _IndexLimitedFile(io.BufferedReader):
    """Refuses a large read while a zip is opened: zipfile parses the whole index before its size can be checked."""

    is_limited = True

    def read(self, size: int | None = -1) -> bytes:
        if self.is_limited and size and size > MAX_INDEX_BYTES:
            raise PackageError(f"The zip has too many files for a model package: expected at most {MAX_MEMBER_COUNT}.")
        return super().read(size)


def _list_members(archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    """Return the files by name. A package that was unpacked and zipped again has a root directory and hidden files."""
    members = {
        member.filename: member
        for member in archive.infolist()
        if not member.is_dir() and not PurePosixPath(member.filename).name.startswith(".")
    }
    card_paths = [name for name in members if PurePosixPath(name).name == CARD_NAME]
    if len(card_paths) != 1:
        raise PackageError(f"This is not a model package: expected one {CARD_NAME}, got {len(card_paths)}.")
    if len(members) > MAX_MEMBER_COUNT:
        raise PackageError(f"The package has {len(members)} files, expected at most {MAX_MEMBER_COUNT}.")
    root = card_paths[0].removesuffix(CARD_NAME)
    members = {name.removeprefix(root): member for name, member in members.items()}
    for name, member in members.items():
        if name not in (CARD_NAME, README_NAME) and not _DATA_MEMBER.fullmatch(name):
            raise PackageError(
                f"The package holds {name[:100]!r}. Expected only its card, and JSON, safetensors and ONNX files in "
                "model/ and runtime/."
            )
        if member.compress_type not in _COMPRESSION_METHODS:
            raise PackageError(f"{name}: expected Deflate or no compression, got method {member.compress_type}.")
    _check_sizes({name: member.file_size for name, member in members.items()})
    return members


def _check_sizes(sizes_by_name: dict[str, int]) -> None:
    if (total_size := sum(sizes_by_name.values())) > MAX_UNPACKED_BYTES:
        raise PackageError(
            f"The package unpacks to {total_size // 2**20} MB, expected at most {MAX_UNPACKED_BYTES // 2**20} MB."
        )
    for name, size in sizes_by_name.items():
        if name.endswith(".json") and size > MAX_JSON_BYTES:
            raise PackageError(f"{name} has {size // 2**20} MB, expected at most {MAX_JSON_BYTES // 2**20} MB.")


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    with archive.open(member) as file:
        return file.read(member.file_size)  # `archive.read` would first inflate beyond the declared size


def _select_directory(contents: Files, prefix: str) -> Files:
    return {name.removeprefix(prefix): content for name, content in contents.items() if name.startswith(prefix)}
