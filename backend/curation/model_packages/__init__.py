"""Exporting and importing model packages. Only `requests` may be imported by the web process."""
