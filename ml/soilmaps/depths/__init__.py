"""Soil properties as functions of depth: equal-area splines and carbon stock."""
