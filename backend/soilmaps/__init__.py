"""Soil maps with their versions and input layers, and sampling plans. The computation is in ml.soilmaps."""
