"""The layer in front of Django: static files, `Prefer: wait`, and limits on request bodies and on concurrency."""
