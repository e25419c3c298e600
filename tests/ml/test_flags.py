import json
import re
from pathlib import Path

from ml.flags import INVALIDATING_LEAF_FLAGS

LEAF_SCRIPT = Path(__file__).parents[2] / "mobile_api/app/files/kind-leaf.js"


def test_field_app_has_same_invalidating_leaf_flags():
    match = re.search(r"(?s)invalidatingFlags: (\[.*?\])", LEAF_SCRIPT.read_text())

    assert set(json.loads(match[1])) == INVALIDATING_LEAF_FLAGS
