"""Predictions, cached features, datasets, model versions and promotion."""
