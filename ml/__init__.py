"""Models and numerical methods: files and arrays in, predictions and metrics out. Nothing here needs Django."""

import os

# ONNX Runtime stores a device ID and uploads events, unless this is set before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
