"""Exporting a campaign to files."""
