"""Features in a temporary file, so that a dataset's memory does not grow with the size of its arrays."""

import os
import tempfile
import weakref
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np

from ml.contract import Features


class _ArrayLocation(NamedTuple):
    offset: int
    dtype: np.dtype
    shape: tuple[int, ...]


class FeatureSpool:
    """An unnamed file in `directory`, which is closed once the spool and all its features are unreferenced."""

    def __init__(self, directory: Path) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self._file = tempfile.TemporaryFile(dir=directory)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def write_features(self, features: Features) -> Features:
        """Return a read-only equivalent of `features` that reads an array from the file at each access."""
        locations = {}
        for name, array in features.items():
            locations[name] = _ArrayLocation(self._file.tell(), array.dtype, array.shape)
            self._file.write(array.tobytes())
        self._file.flush()
        return cast(Features, _SpooledFeatures(self, locations))

    def read_array(self, location: _ArrayLocation) -> np.ndarray:
        """Unlike a memory map, a read leaves nothing in the process's resident memory."""
        array = np.empty(location.shape, location.dtype)
        os.preadv(self._file.fileno(), [array.data], location.offset)
        return array


class _SpooledFeatures(Mapping[str, np.ndarray]):
    __slots__ = ("_locations", "_spool")

    def __init__(self, spool: FeatureSpool, locations: dict[str, _ArrayLocation]) -> None:
        self._spool = spool
        self._locations = locations

    def __getitem__(self, name: str) -> np.ndarray:
        return self._spool.read_array(self._locations[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._locations)

    def __len__(self) -> int:
        return len(self._locations)

    def __or__(self, other: Features) -> Features:
        return {**self, **other}
