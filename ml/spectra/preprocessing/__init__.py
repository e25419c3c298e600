"""Preprocessing: replicates, instrument correction, spectral transforms, projection and augmentation."""
