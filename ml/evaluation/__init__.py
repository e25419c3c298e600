"""Cross-validation folds, metrics, calibration and confidence intervals, shared by all models."""
