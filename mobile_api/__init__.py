"""The REST API that phones and instruments call."""
