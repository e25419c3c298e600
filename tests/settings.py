"""Settings for code that runs inside pytest. Fixtures supply the services' addresses."""

import gc
import os
import tempfile

# Imports, migrations, numba and the ONNX exporter allocate millions of objects that each collection would traverse.
gc.set_threshold(200_000)

_home = tempfile.TemporaryDirectory(prefix="spadework-tests-")

# Tests must never reach a developer's own installation.
for _name in list(os.environ):
    is_address = _name.startswith(("SPADEWORK_", "LABEL_STUDIO_", "CELERY_", "DATABASE_URL"))
    if is_address and _name not in ("SPADEWORK_CACHE", "SPADEWORK_WEIGHTS"):
        del os.environ[_name]
os.environ["SPADEWORK_HOME"] = _home.name

from backend.settings import *  # noqa: E402, F403

SECRET_KEY = "for tests only"
CELERY_BROKER_URL = "memory://"
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
