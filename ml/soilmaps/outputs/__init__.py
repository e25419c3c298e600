"""Prediction over a grid, and the rasters, polygons, legends and report of a finished map."""
