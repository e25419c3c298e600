"""Classifiers and regressors, with their preprocessing, cross-validation and calibration."""
