"""Encoding of an observation's scan files as one spectrum on the common bands."""

from collections.abc import Iterator, Sequence
from hashlib import sha256
from pathlib import Path
from typing import IO

import numpy as np

from ml.contract import Features, StoredFile, UnreadableFileError
from ml.spectra import grid
from ml.spectra.batch import SpectrumBatch
from ml.spectra.prediction import PredictionBuilder
from ml.spectra.preprocessing.replicates import merge_replicates
from ml.spectra.readers.scans import read_scans
from ml.spectra.readers.units import Units
from ml.types.predictions import SpectrumPrediction

STEP_CORRECTION_KEY = "is_step_corrected"


class SpectrumEncoder:
    """Implements `ml.contract.Encoder`. It has no backbone, so it ignores the constructor's arguments."""

    name = "scans/common-bands-2"
    corrects_steps = True

    def __init__(self, cache: Path | None = None, weights: Path | None = None, threads: int = 1) -> None:
        pass

    def prepare(self) -> None:
        pass

    def encode(self, observations: Sequence[Sequence[IO[bytes]]]) -> list[Features | UnreadableFileError]:
        results: list[Features | UnreadableFileError] = []
        for files in observations:
            try:
                results.append(_encode_files(files, corrects_steps=self.corrects_steps))
            except UnreadableFileError as error:
                results.append(error)
        return results

    def propose_prediction(self, features: Features) -> SpectrumPrediction:
        """Return the stages that need no model: standardisation and screening by rules."""
        return PredictionBuilder(SpectrumBatch.from_features([features]), row=0).build_prediction()

    def compute_compact_features(self, features: Features) -> Features:
        digest = sha256(features["reflectance"].round(3).tobytes()).digest()
        return {"digest": np.frombuffer(digest, np.uint8)}

    def find_near_duplicates(self, compact_features: Sequence[Features]) -> Iterator[tuple[int, int]]:
        """Yield pairs of equal spectra only, since different soils can have very similar ones."""
        first_index_by_digest: dict[bytes, int] = {}
        for index, features in enumerate(compact_features):
            first_index = first_index_by_digest.setdefault(features["digest"].tobytes(), index)
            if first_index != index:
                yield first_index, index


class UncorrectedSpectrumEncoder(SpectrumEncoder):
    """Keeps the steps between detectors, for the stored models that were trained with them."""

    name = "scans/common-bands-1"
    corrects_steps = False


ENCODER_CLASSES = (SpectrumEncoder, UncorrectedSpectrumEncoder)


def get_encoder_name(features: Features) -> str:
    """Return the name of the encoder that made `features`."""
    return SpectrumEncoder.name if STEP_CORRECTION_KEY in features else UncorrectedSpectrumEncoder.name


def _encode_files(files: Sequence[IO[bytes]], *, corrects_steps: bool) -> Features:
    replicates = []
    for file in files:
        metadata = file.metadata if isinstance(file, StoredFile) else {}
        if metadata.get("is_witness"):  # a context photo
            continue
        units = Units(metadata.get("axis_unit", ""), metadata.get("quantity", ""))
        scans = read_scans(file.read(), units, corrects_steps=corrects_steps)
        replicates += [grid.resample_spectrum(scans.wavelengths_nm, scan) for scan in scans.reflectance]
    if not replicates:
        raise UnreadableFileError("None of its files is a scan.")
    features = merge_replicates(np.stack(replicates))
    if np.isfinite(features["reflectance"]).sum() < grid.MIN_BAND_COUNT:
        raise UnreadableFileError("A scan needs at least 40 nm of bands between 340 and 25,000 nm.")
    if corrects_steps:
        features[STEP_CORRECTION_KEY] = np.array([True])
    return features
