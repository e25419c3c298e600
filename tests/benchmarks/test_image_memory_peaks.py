"""Peak memory of making a 2,048-pixel copy of the largest image that each format may have."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.benchmark

WRITE_SCRIPT = """
import json, sys
from PIL import Image
path, mode, file_format, options = sys.argv[1:]
Image.new(mode, (14_100, 14_100), "#80808080" if mode == "RGBA" else 0).save(path, file_format, **json.loads(options))
"""
READ_SCRIPT = """
import sys
from ml.io import images
images.render_upright_jpeg(open(sys.argv[1], "rb"), 2048)
print(int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) // 1024)
"""


@pytest.mark.parametrize(
    ("mode", "file_format", "options", "max_peak_mb"),
    [
        ("RGBA", "PNG", '{"compress_level": 1}', 250),
        ("RGB", "JPEG", "{}", 250),
        ("RGB", "JPEG", '{"progressive": true}', 800),
        ("CMYK", "JPEG", '{"progressive": true}', 1800),
        ("RGBA", "WEBP", '{"lossless": true, "method": 0, "quality": 0}', 1800),
    ],
)
def test_peak_memory(report, tmp_path, mode, file_format, options, max_peak_mb):
    path = tmp_path / "image"
    subprocess.run([sys.executable, "-c", WRITE_SCRIPT, path, mode, file_format, options], check=True)

    peak_mb = int(subprocess.check_output([sys.executable, "-c", READ_SCRIPT, path]))

    report(f"{file_format} {mode} {options}: {peak_mb} MB")
    assert peak_mb <= max_peak_mb
