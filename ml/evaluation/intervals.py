"""The Wilson interval. Unlike `ml.evaluation.statistics`, this needs no SciPy, so the web process may import it."""

import math

Z_95 = 1.959963984540054

Interval = tuple[float, float]


def compute_wilson_interval(proportion: float, sample_size: float) -> Interval:
    """Return the 95% interval of a proportion of `sample_size` independent trials."""
    correction = Z_95**2 / sample_size
    centre = (proportion + correction / 2) / (1 + correction)
    half_width = math.sqrt(correction * proportion * (1 - proportion) + correction**2 / 4) / (1 + correction)
    return max(0, centre - half_width), min(1, centre + half_width)
