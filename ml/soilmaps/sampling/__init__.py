"""Sampling design: the choice of new sampling points."""
