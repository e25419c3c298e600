"""Covariates on a common grid: terrain attributes, raster and polygon layers, and a bare-soil composite."""
