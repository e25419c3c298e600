"""The equal-area quadratic spline of Bishop, McBratney and Laslett (1999), Geoderma 91, 27-45.

The spline is quadratic in each layer and linear in each gap. Its slope is continuous, and 0 at both ends.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_banded

MAX_GAP_CM = 50  # a longer gap between two layers is not interpolated
DEPTH_TOLERANCE_CM = 1e-6


class DepthLayer(NamedTuple):
    """The mean of a property between two depths."""

    top_cm: float
    bottom_cm: float
    value: float


class _Segment(NamedTuple):
    """A quadratic in the distance below `top_cm`."""

    top_cm: float
    bottom_cm: float
    intercept: float
    slope: float
    curvature: float = 0  # the coefficient of the squared distance

    def evaluate(self, depth_cm: float) -> float:
        distance_cm = depth_cm - self.top_cm
        return self.intercept + (self.slope + self.curvature * distance_cm) * distance_cm

    def integrate(self, top_cm: float, bottom_cm: float) -> float:
        """Integrate by Simpson's rule, which is exact for a quadratic."""
        middle_value = self.evaluate((top_cm + bottom_cm) / 2)
        return (bottom_cm - top_cm) * (self.evaluate(top_cm) + 4 * middle_value + self.evaluate(bottom_cm)) / 6


@dataclass(frozen=True)
class DepthSpline:
    segments: Sequence[_Segment]  # from the top

    def compute_mean(self, top_cm: float, bottom_cm: float) -> float | None:
        """Return the mean between the depths, or None unless the spline covers the whole interval."""
        covered_cm = 0.0
        integral = 0.0
        for segment in self.segments:
            start_cm = max(top_cm, segment.top_cm)
            end_cm = min(bottom_cm, segment.bottom_cm)
            if start_cm < end_cm:
                covered_cm += end_cm - start_cm
                integral += segment.integrate(start_cm, end_cm)
        if not covered_cm or covered_cm < bottom_cm - top_cm - DEPTH_TOLERANCE_CM:
            return None
        return integral / covered_cm

    def evaluate(self, depth_cm: float) -> float | None:
        """Return the value at `depth_cm`, or None where the spline is undefined."""
        segments = (segment for segment in self.segments if segment.top_cm <= depth_cm <= segment.bottom_cm)
        return next((segment.evaluate(depth_cm) for segment in segments), None)


def fit_spline(
    layers: Iterable[DepthLayer], smoothing: float = 0, *, max_gap_cm: float = MAX_GAP_CM, upper_bound: float = math.inf
) -> DepthSpline:
    """Fit a spline that preserves the thickness-weighted mean of `layers`, and is undefined above and below them.

    With `smoothing` (the paper's lambda) at 0, it also preserves each layer's mean. Overlapping layers are averaged
    where they overlap. The spline stays between 0 and `upper_bound` if all values do.
    """
    segments = []
    for run in _split_at_gaps(merge_overlaps(layers), max_gap_cm):
        values = [layer.value for layer in run]
        minimum = 0 if min(values) >= 0 else -math.inf
        maximum = upper_bound if max(values) <= upper_bound else math.inf
        quadratics = [_limit_segment(segment, minimum, maximum) for segment in _fit_quadratics(run, smoothing)]
        segments += _interpolate_gaps(quadratics)
    return DepthSpline(segments)


def merge_overlaps(layers: Iterable[DepthLayer]) -> list[DepthLayer]:
    """Return disjoint layers from the top, each with the mean of those of `layers` that cover it."""
    pending = sorted((layer for layer in layers if layer.top_cm < layer.bottom_cm), reverse=True)
    depths_cm = sorted({depth_cm for layer in pending for depth_cm in (layer.top_cm, layer.bottom_cm)})
    covering: list[DepthLayer] = []
    merged = []
    for top_cm, bottom_cm in pairwise(depths_cm):
        covering = [layer for layer in covering if layer.bottom_cm > top_cm]
        while pending and pending[-1].top_cm == top_cm:
            covering.append(pending.pop())
        if covering:
            merged.append(DepthLayer(top_cm, bottom_cm, fmean(layer.value for layer in covering)))
    return merged


def _split_at_gaps(layers: Sequence[DepthLayer], max_gap_cm: float) -> list[list[DepthLayer]]:
    runs: list[list[DepthLayer]] = []
    for layer in layers:
        if not runs or layer.top_cm - runs[-1][-1].bottom_cm > max_gap_cm + DEPTH_TOLERANCE_CM:
            runs.append([])
        runs[-1].append(layer)
    return runs


def _fit_quadratics(layers: Sequence[DepthLayer], smoothing: float) -> list[_Segment]:
    """Return the spline's segment in each of the disjoint `layers`."""
    tops_cm, bottoms_cm, values = np.array(layers, float).T
    thicknesses_cm = bottoms_cm - tops_cm
    penalty = len(layers) * smoothing
    slopes = _solve_slopes(thicknesses_cm, tops_cm[1:] - bottoms_cm[:-1], values, penalty)
    means = values + penalty * np.diff(slopes)
    # Smoothing preserves only the unweighted mean of the layers.
    means += np.average(values - means, weights=thicknesses_cm)
    curvatures = np.diff(slopes) / (2 * thicknesses_cm)
    intercepts = means - slopes[:-1] * thicknesses_cm / 2 - curvatures * thicknesses_cm**2 / 3
    rows = np.column_stack([tops_cm, bottoms_cm, intercepts, slopes[:-1], curvatures])
    return [_Segment(*row) for row in rows.tolist()]


def _solve_slopes(thicknesses_cm: np.ndarray, gaps_cm: np.ndarray, values: np.ndarray, penalty: float) -> np.ndarray:
    """Return the slope at the top of each layer and at the last bottom, from the tridiagonal continuity equations."""
    if len(values) == 1:
        return np.zeros(2)
    upper_diagonal = thicknesses_cm[:-1] / 6 - penalty
    main_diagonal = (thicknesses_cm[:-1] + thicknesses_cm[1:]) / 3 + gaps_cm + 2 * penalty
    lower_diagonal = thicknesses_cm[1:] / 6 - penalty
    bands = np.array([upper_diagonal, main_diagonal, lower_diagonal])
    return np.pad(solve_banded((1, 1), bands, np.diff(values)), 1)


def _limit_segment(segment: _Segment, minimum: float, maximum: float) -> _Segment:
    """Scale `segment` about its mean until it lies within the bounds. Clipping it would change the mean."""
    depths_cm = [segment.top_cm, segment.bottom_cm]
    if segment.curvature:
        vertex_cm = segment.top_cm - segment.slope / (2 * segment.curvature)
        depths_cm.append(min(max(vertex_cm, segment.top_cm), segment.bottom_cm))
    extremes = [segment.evaluate(depth_cm) for depth_cm in depths_cm]
    mean = segment.integrate(segment.top_cm, segment.bottom_cm) / (segment.bottom_cm - segment.top_cm)
    if not minimum < mean < maximum:
        return _Segment(segment.top_cm, segment.bottom_cm, min(max(mean, minimum), maximum), 0)
    factor = 1.0
    if min(extremes) < minimum:
        factor = (mean - minimum) / (mean - min(extremes))
    if max(extremes) > maximum:
        factor = min(factor, (maximum - mean) / (max(extremes) - mean))
    intercept = mean + factor * (segment.intercept - mean)
    return segment._replace(intercept=intercept, slope=factor * segment.slope, curvature=factor * segment.curvature)


def _interpolate_gaps(quadratics: Sequence[_Segment]) -> list[_Segment]:
    """Return `quadratics` with a straight line in each gap between them."""
    segments = [quadratics[0]]
    for upper, lower in pairwise(quadratics):
        if gap_cm := lower.top_cm - upper.bottom_cm:
            start_value = upper.evaluate(upper.bottom_cm)
            slope = (lower.intercept - start_value) / gap_cm
            segments.append(_Segment(upper.bottom_cm, lower.top_cm, start_value, slope))
        segments.append(lower)
    return segments
