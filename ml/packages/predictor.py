"""Predicting with a package in this process, with no services and no network."""

from collections.abc import Iterable
from itertools import batched
from os import PathLike
from pathlib import Path

from ml.contract import StoredFile, UnreadableFileError
from ml.packages.archive import ModelPackage
from ml.packages.errors import PackageError
from ml.packages.graphs import check_graphs
from ml.packages.kinds import get_package_kind
from ml.types.predictions import AnyPrediction

BATCH_SIZE = 8


class Predictor:
    """The model of the package at `path`. Raises PackageError if that is invalid."""

    def __init__(self, path: str | PathLike[str]) -> None:
        package = ModelPackage.read(Path(path))
        check_graphs(package.data_files)
        self.card = package.card
        self._kind = get_package_kind(package.card.kind)
        self._model = self._kind.load_model(package)
        try:
            self._encoder = self._kind.load_encoder(self._model, package.runtime_files)
        except KeyError as error:
            raise PackageError(f"The package lacks runtime/{error.args[0]}.") from error

    def predict(self, files: Iterable[str | PathLike[str] | StoredFile]) -> list[AnyPrediction | UnreadableFileError]:
        """Return a prediction for each photo or scan, or the error that prevented it.

        The metadata of a `StoredFile` may give a scan's `soil_state`, `axis_unit` and `quantity`.
        """
        if isinstance(files, str | PathLike):
            raise TypeError(f"files: expected a list of paths, such as [{str(files)!r}], got one path.")
        results: list[AnyPrediction | UnreadableFileError] = []
        for batch in batched(map(_open_file, files), BATCH_SIZE, strict=False):
            predictions = iter(self._predict_batch([file for file in batch if isinstance(file, StoredFile)]))
            results += [next(predictions) if isinstance(file, StoredFile) else file for file in batch]
        return results

    def _predict_batch(self, files: list[StoredFile]) -> list[AnyPrediction | UnreadableFileError]:
        if not files:
            return []
        encoded = self._encoder.encode([[file] for file in files])
        features = [
            result | self._kind.build_context(file.metadata)
            for file, result in zip(files, encoded, strict=True)
            if not isinstance(result, UnreadableFileError)
        ]
        codes = [term.code for term in self.card.vocabulary]
        predictions = iter(self._model.predict(features, codes) if features else [])
        return [result if isinstance(result, UnreadableFileError) else next(predictions) for result in encoded]


def _open_file(file: str | PathLike[str] | StoredFile) -> StoredFile | UnreadableFileError:
    if isinstance(file, StoredFile):
        return file
    try:
        return StoredFile(Path(file).read_bytes(), {})
    except OSError as error:
        return UnreadableFileError(f"{file} cannot be read: {error.strerror}.")
