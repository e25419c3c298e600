"""The base class of the encoders of photos."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

import numpy as np

from ml.contract import Features
from ml.io.files import write_atomically
from ml.near_duplicates import find_similar_pairs
from ml.networks.runtime import Runtime, select_runtime


class PhotoEncoder(ABC):
    """Exports one graph on first use, and finds near duplicates by the perceptual hashes under `signatures`."""

    name: str  # stored models and cached features refer to it, so a change to the features needs a new name
    graph_name: str  # of the file in the cache directory, so a change to the graph needs a new name

    def __init__(
        self, cache: Path, weights: Path | None = None, threads: int = 1, runtime: Runtime | None = None
    ) -> None:
        """Configure the encoder. Nothing is loaded yet.

        Args:
            cache: The directory of the exported graph.
            weights: A directory that holds BACKBONE/model.safetensors, in place of a download.
            threads: The number of CPU threads for ONNX Runtime.
            runtime: By default CUDA if it is available, and otherwise ONNX Runtime.
        """
        self._graph_path = cache / f"{self.graph_name}.onnx"
        self._weights_directory = weights
        self._thread_count = threads
        self._runtime = runtime
        self._graph: bytes | None = None

    @classmethod
    def from_graph(cls, content: bytes, threads: int = 1) -> Self:
        """Return an encoder that runs the result of `load_graph` on the CPU, with no cache, download or PyTorch."""
        encoder = cls(Path(), threads=threads, runtime=Runtime.ONNX_RUNTIME)
        encoder._graph = content
        return encoder

    @property
    def runtime(self) -> Runtime:
        return self._runtime or select_runtime()

    @abstractmethod
    def export_graph(self, weights_directory: Path | None) -> bytes:
        """Return the graph in ONNX. Import its module here, since a CPU with a cached graph needs no PyTorch."""

    def load_graph(self) -> bytes:
        """Return the graph in ONNX. It is exported once, and then read from the cache directory."""
        if self._graph is not None:
            return self._graph
        if not self._graph_path.exists():
            content = self.export_graph(self._weights_directory)
            with write_atomically(self._graph_path) as file:
                file.write(content)
        return self._graph_path.read_bytes()

    def find_near_duplicates(self, compact_features: Sequence[Features]) -> Iterator[tuple[int, int]]:
        if not compact_features:
            return
        hashes_by_observation = [features["signatures"] for features in compact_features]
        observation_indices = [index for index, hashes in enumerate(hashes_by_observation) for _ in hashes]
        for first, second in find_similar_pairs(np.concatenate(hashes_by_observation)):
            yield observation_indices[first], observation_indices[second]
