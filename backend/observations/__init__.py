"""Observations and their files, places and samples: submission, metadata, state and visibility."""
