"""The trial run of an untrusted package, in a subprocess with time and memory limits.

The parent encodes synthetic observations with the installation's own encoder, as the inference worker would. The
subprocess is `python -m ml.packages.trial PACKAGE FEATURES_DIRECTORY`, and prints the reason for a refusal.
"""

import io
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from ml.contract import Encoder, Features
from ml.packages.archive import ModelPackage
from ml.packages.errors import PackageError
from ml.packages.graphs import check_graphs
from ml.packages.kinds import get_package_kind

TIMEOUT_SECONDS = 180
MAX_CPU_SECONDS = 60
MAX_CPU_SECONDS_PER_OBSERVATION = 3  # a batch must finish within the inference worker's lease
MAX_MEMORY_BYTES = 3 * 2**30
MAX_MESSAGE_LENGTH = 500

_ENVIRONMENT = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
_INHERITED_VARIABLES = ("PYTHONPATH", "LD_LIBRARY_PATH")  # the others hold the installation's secrets


def run_trial(package_path: Path, kind: str, encoder: Encoder) -> None:
    """Raise PackageError unless the package's graphs are allowed, and its model predicts within the limits."""
    inputs = [[io.BytesIO(content)] for content in get_package_kind(kind).generate_trial_inputs()]
    environment = _ENVIRONMENT | {name: os.environ[name] for name in _INHERITED_VARIABLES if name in os.environ}
    with tempfile.TemporaryDirectory() as directory:
        for index, features in enumerate(encoder.encode(inputs)):
            assert isinstance(features, dict), features
            np.savez(Path(directory, f"{index}.npz"), allow_pickle=False, **features)
        command = [sys.executable, "-P", "-m", __name__, str(package_path), directory]
        try:
            result = subprocess.run(command, capture_output=True, env=environment, timeout=TIMEOUT_SECONDS, check=False)
        except subprocess.TimeoutExpired:
            raise PackageError(f"The trial run did not finish within {TIMEOUT_SECONDS} seconds.") from None
    if result.returncode:
        limits = f"{MAX_CPU_SECONDS} seconds of CPU time or {MAX_MEMORY_BYTES // 2**30} GB of memory"
        message = result.stdout.decode(errors="replace").strip()[:MAX_MESSAGE_LENGTH]
        raise PackageError(message or f"The trial run crashed, or needed over {limits}.")


def try_package(package: ModelPackage, features: list[Features]) -> None:
    """Check `package` and run its model in this process, or raise PackageError."""
    check_graphs(package.data_files)
    kind = get_package_kind(package.card.kind)
    try:
        model = kind.load_model(package)
        kind.check_model(model)
        codes = [term.code for term in package.card.vocabulary]
        model.predict(features[:1], codes)  # loads the graphs
        for observation_features in features:
            start_time = time.process_time()
            json.dumps(model.predict([observation_features], codes), allow_nan=False)
            _check_duration(time.process_time() - start_time)
    except PackageError:
        raise
    except Exception as error:  # malformed weights can raise any type
        raise PackageError(f"The trial run failed with {type(error).__name__}: {error}") from error


def _check_duration(seconds: float) -> None:
    if seconds > MAX_CPU_SECONDS_PER_OBSERVATION:
        raise PackageError(
            f"A prediction took {seconds:.1f} seconds of CPU time, expected at most {MAX_CPU_SECONDS_PER_OBSERVATION}."
        )


def _main(package_path: Path, features_directory: Path) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (MAX_CPU_SECONDS, MAX_CPU_SECONDS))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    features = [dict(np.load(path)) for path in sorted(features_directory.iterdir())]
    try:
        try_package(ModelPackage.read(package_path), features)
    except PackageError as error:
        sys.stdout.write(str(error))
        sys.exit(1)


if __name__ == "__main__":
    _main(*map(Path, sys.argv[1:]))
