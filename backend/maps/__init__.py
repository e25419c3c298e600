"""Spatial queries: filters, tiles, rollups, summaries, feature exports, and the map page."""
