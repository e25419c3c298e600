"""Screening of scans that are not of soil, by fixed rules and by a trained classifier."""
