"""The REST and OGC views. The docstring of an action is its description in the OpenAPI schema."""
