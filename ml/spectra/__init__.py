"""Soil spectra: every stage from a spectrometer's file to soil properties."""
