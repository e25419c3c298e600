"""Holds the items of a source between its validation and its storage, without holding them all in memory."""

import io
import pickle
from collections.abc import Iterable, Iterator
from itertools import batched
from typing import IO

from backend.kinds.imports.items import ImportItem

CHUNK_SIZE = 1000


class ItemSpool:
    """A collection of items, in their order. Those without files are written to `file`, an anonymous temporary one.

    Items with files stay in memory, because they refer to open archives. Their content is read on demand.
    """

    def __init__(self, items: Iterable[ImportItem], file: IO[bytes]) -> None:
        self._file = file
        self._chunks: list[tuple[ImportItem, ...] | int] = []  # the items, or their offset in the file
        self._length = 0
        for chunk in batched(items, CHUNK_SIZE, strict=False):
            self._length += len(chunk)
            if any(item.has_file or item.extra_files for item in chunk):
                self._chunks.append(chunk)
            else:
                self._chunks.append(file.seek(0, io.SEEK_END))
                pickle.dump(chunk, file)

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[ImportItem]:
        for chunk in self._chunks:
            if isinstance(chunk, int):
                self._file.seek(chunk)
                yield from pickle.load(self._file)
            else:
                yield from chunk

    def __contains__(self, value: object) -> bool:
        return any(item == value for item in self)
