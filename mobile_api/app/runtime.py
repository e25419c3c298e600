"""ONNX Runtime's WebAssembly build, which ops/build_hook.py puts in the package as gzip files."""

from functools import cache
from pathlib import Path

from backend.learning.phone_copies import PhoneFile, describe_file

RUNTIME_DIRECTORY = Path(__file__).with_name("vendor")


def get_runtime_path(name: str) -> Path:
    return RUNTIME_DIRECTORY / f"{name}.gz"


@cache
def list_runtime_files() -> list[PhoneFile]:
    """Return the runtime's files. A package that was built without npm has none."""
    return [describe_file(path.stem, path.read_bytes()) for path in sorted(RUNTIME_DIRECTORY.glob("*.gz"))]
