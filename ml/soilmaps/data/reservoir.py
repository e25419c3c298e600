import numpy as np


class Reservoir:
    """A uniform random sample of at most `size` items, from a stream of batches that may not fit in memory.

    Each item gets a random key, and the items with the lowest keys are kept.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._rng = np.random.default_rng(0)
        self._max_key = 1.0
        self._key_batches: list[np.ndarray] = []
        self._item_batches: list[np.ndarray] = []

    def add_items(self, items: np.ndarray) -> None:
        keys = self._rng.random(len(items))
        is_candidate = keys < self._max_key
        self._key_batches.append(keys[is_candidate])
        self._item_batches.append(items[is_candidate])
        if sum(map(len, self._key_batches)) > 2 * self._size:
            self._compact_batches()
            self._max_key = self._key_batches[0][-1]

    def get_sample(self) -> np.ndarray:
        """Return the sampled items, in random order."""
        self._compact_batches()
        return self._item_batches[0]

    def _compact_batches(self) -> None:
        keys = np.concatenate(self._key_batches)
        kept_indices = np.argsort(keys)[: self._size]
        self._key_batches = [keys[kept_indices]]
        self._item_batches = [np.concatenate(self._item_batches)[kept_indices]]
