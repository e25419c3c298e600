"""Nutrient deficiencies from leaf photos: a frozen backbone, and a calibrated linear head for each campaign."""
