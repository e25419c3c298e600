"""Soil horizons from profile photos: proposed from colour and texture without a model, or classified by a network."""
