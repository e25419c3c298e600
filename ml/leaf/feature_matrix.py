"""The heads' input: one row for each example, which is converted to float32 a few rows at a time."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ml.contract import Features
from ml.leaf.textures import BLOCK_VARIANCES, BLOCK_WIDTHS

CHUNK_ROW_COUNT = 256


@dataclass(frozen=True)
class FeatureMatrix:
    """Reads each observation's `textures` on demand. A float32 copy of 50,000 rows would take 1.5 GB."""

    features: Sequence[Features]
    extra_columns: np.ndarray  # (observations, width), which follow the textures; only the recipe "large" has any
    block_widths: Sequence[int] = BLOCK_WIDTHS
    block_variances: Sequence[float] = BLOCK_VARIANCES  # each block's relative variance after standardisation

    def __len__(self) -> int:
        return len(self.features)

    def select_rows(self, indices: np.ndarray) -> Self:
        features = [self.features[index] for index in indices.tolist()]
        return replace(self, features=features, extra_columns=self.extra_columns[indices])

    def read_rows(self, selection: slice) -> np.ndarray:
        textures = np.array([observation["textures"] for observation in self.features[selection]])
        return np.hstack([textures, self.extra_columns[selection]], dtype=np.float32)

    def sample_rows(self, max_count: int) -> np.ndarray:
        """Return at most `max_count` evenly spaced rows."""
        return self.read_rows(slice(None, None, math.ceil(len(self) / max_count)))

    def transform_rows(self, transform: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Apply `transform` to each chunk of rows, and concatenate its results."""
        result = None
        for chunk in iter_chunks(len(self)):
            transformed = transform(self.read_rows(chunk))
            if result is None:
                result = np.empty((len(self), *transformed.shape[1:]), transformed.dtype)
            result[chunk] = transformed
        assert result is not None
        return result


def iter_chunks(row_count: int) -> Iterator[slice]:
    return (slice(start, start + CHUNK_ROW_COUNT) for start in range(0, row_count, CHUNK_ROW_COUNT))
