"""Holds a library's band values on disk, so that memory does not grow with the number of bands."""

import os
import tempfile
import weakref
from collections.abc import Sequence

import numpy as np

from ml.spectra.readers.scans import serialize_scans
from ml.spectra.readers.units import MIN_POINT_COUNT, Units, resolve_units

UNIT_SAMPLE_SIZE = 500  # the scans from which the units are inferred


class ScanSpool:
    """The scans of one spectral range, in a temporary file that lasts as long as the object.

    Attributes:
        filled_indices: The scans that have enough values. In a library with two ranges, a row may have only one.
    """

    def __init__(self, axis_values: Sequence[float] | np.ndarray, units: Units) -> None:
        self.axis_values = np.array(axis_values, float)
        self.units = units
        self.filled_indices: set[int] = set()
        self._count = 0
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def append(self, values: np.ndarray) -> None:
        """Add a scan `(bands,)` of float64. Scans are indexed from 0, in this order."""
        self._file.write(values.tobytes())
        if np.count_nonzero(np.isfinite(values)) >= MIN_POINT_COUNT:
            self.filled_indices.add(self._count)
        self._count += 1

    def resolve_units(self) -> None:
        """Infer the units that are unknown, after the last scan. Raise UnreadableFileError if they are ambiguous."""
        indices = sorted(self.filled_indices) or [0]
        self.units = resolve_units(
            self.axis_values, self._read(indices[:: 1 + len(indices) // UNIT_SAMPLE_SIZE]), self.units
        )

    def serialize(self, indices: Sequence[int]) -> bytes:
        """Return the file that holds the scans `indices` as replicates."""
        return serialize_scans(self.axis_values, self._read(indices), self.units)

    def _read(self, indices: Sequence[int]) -> np.ndarray:
        size = self.axis_values.nbytes
        content = b"".join(os.pread(self._file.fileno(), size, index * size) for index in indices)
        return np.frombuffer(content).reshape(len(indices), -1)
