"""Overrides of Django's date formats, which `FORMAT_MODULE_PATH` loads."""
