"""Readers of scan files: vendor formats, JSON and tables, and the units of their values."""
