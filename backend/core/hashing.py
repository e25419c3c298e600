import hashlib
import json

_ENCODER = json.JSONEncoder(sort_keys=True)


def compute_digest(value: object) -> str:
    """Return the SHA-256 of `value` as JSON with sorted keys. Rows store these digests, so it must not change."""
    return hashlib.sha256(_ENCODER.encode(value).encode()).hexdigest()
