"""Nothing reports home."""

import subprocess
import sys
from pathlib import Path

import ml


def test_onnx_runtime_stores_no_device_id(tmp_path):
    checkout = Path(ml.__file__).parents[1]

    subprocess.run([sys.executable, "-c", "import ml, onnxruntime"], cwd=checkout, env={"HOME": tmp_path}, check=True)

    assert not list(tmp_path.iterdir())
