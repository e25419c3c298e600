"""Fetches the browser libraries from npm when the package is built, so that the wheel contains them."""

import gzip
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

MAP_DIRECTORY = "backend/maps/static/maps/vendor"
MAP_FILES = ("dist/maplibre-gl.mjs", "dist/maplibre-gl-worker.mjs", "dist/maplibre-gl.css", "LICENSE.txt")
RUNTIME_DIRECTORY = "mobile_api/app/vendor"
# The smallest build of onnxruntime-web, by the names that the field app uses. The script has the licence notice.
RUNTIME_FILES = {"runtime.mjs": "dist/ort.wasm.bundle.min.mjs", "runtime.wasm": "dist/ort-wasm-simd-threaded.wasm"}


class FetchBrowserLibraries(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if not shutil.which("npm"):
            self.app.display_warning("npm is not on PATH, so this build has no map page and no offline diagnosis.")
            return
        # A temporary directory, because `npm ci` would empty a developer's node_modules.
        with tempfile.TemporaryDirectory() as directory:
            for name in ("package.json", "package-lock.json", "ops/build_outline.mjs"):
                shutil.copy(Path(self.root, name), directory)
            command = ["npm", "ci", "--omit=dev", "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund"]
            subprocess.run(command, cwd=directory, check=True)
            _copy_map_files(Path(directory), _create_empty_directory(Path(self.root, MAP_DIRECTORY)))
            _compress_runtime_files(Path(directory), _create_empty_directory(Path(self.root, RUNTIME_DIRECTORY)))


def _create_empty_directory(directory: Path) -> Path:
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir()
    return directory


def _copy_map_files(npm_directory: Path, output_directory: Path) -> None:
    for name in MAP_FILES:
        shutil.copy(npm_directory / "node_modules/maplibre-gl" / name, output_directory)
    subprocess.run(["node", "build_outline.mjs", output_directory / "outline"], cwd=npm_directory, check=True)


def _compress_runtime_files(npm_directory: Path, output_directory: Path) -> None:
    """The files have no timestamp, so a phone keeps its copy until the library changes."""
    for name, source_name in RUNTIME_FILES.items():
        content = (npm_directory / "node_modules/onnxruntime-web" / source_name).read_bytes()
        (output_directory / f"{name}.gz").write_bytes(gzip.compress(content, mtime=0))
