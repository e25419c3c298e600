"""Labelled points from tables and polygon maps, and datasets of their covariate values."""
