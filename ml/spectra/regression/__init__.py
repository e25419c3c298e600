"""Regression of soil properties on spectra, with prediction intervals."""
