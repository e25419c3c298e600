"""Small plots as inline SVG, which follow the admin's light or dark theme."""

import math
from collections.abc import Mapping, Sequence
from itertools import groupby

from django.template.loader import render_to_string

type Points = Sequence[Sequence[float | None]]  # (x, y) pairs

# In pixels.
LINE_PLOT_SIZE = (620, 320)
SCATTER_PLOT_SIZE = (320, 340)
LEFT_MARGIN = 52
RIGHT_MARGIN = 14
TOP_MARGIN = 44
BOTTOM_MARGIN = 40

MAX_TICK_INTERVALS = 6  # within the range of the data


class _Axis:
    """A linear scale from `values` to pixels, extended so that it starts and ends at a tick with a round value."""

    def __init__(self, values: Sequence[float], start_pixel: int, end_pixel: int) -> None:
        minimum = min(values, default=0)
        maximum = max(values, default=1)
        min_step = (maximum - minimum or 1) / MAX_TICK_INTERVALS
        magnitude = 10 ** math.floor(math.log10(min_step))
        self.step = next(factor * magnitude for factor in (1, 2, 5, 10) if factor * magnitude >= min_step)
        self.first_tick = math.floor(minimum / self.step)
        self.last_tick = max(math.ceil(maximum / self.step), self.first_tick + 1)
        self.start_pixel = start_pixel
        self.end_pixel = end_pixel

    def to_pixel(self, value: float) -> float:
        fraction = (value / self.step - self.first_tick) / (self.last_tick - self.first_tick)
        return round(self.start_pixel + fraction * (self.end_pixel - self.start_pixel), 1)

    def get_ticks(self) -> list[tuple[float, str]]:
        """Return the pixel position and the label of each tick."""
        values = [tick * self.step for tick in range(self.first_tick, self.last_tick + 1)]
        return [(self.to_pixel(value), f"{value:g}") for value in values]


def render_line_plot(title: str, x_label: str, series: Mapping[str, Points]) -> str:
    """Render a line for each of `series`. A point whose y is None leaves a gap."""
    return _render_plot(title, x_label, "", series, is_scatter=False)


def render_learning_curve(title: str, series: Mapping[str, Points]) -> str:
    """Render (label count, score) points, each with a marker."""
    return _render_plot(title, "training labels", "", series, is_scatter=False, has_markers=True)


def render_agreement_plot(title: str, series: Mapping[str, Points]) -> str:
    """Render (measured, predicted) points on equal axes, with the diagonal."""
    return _render_plot(title, "measured", "predicted", series, is_scatter=True)


def _render_plot(
    title: str, x_label: str, y_label: str, series: Mapping[str, Points], *, is_scatter: bool, has_markers: bool = False
) -> str:
    width, height = SCATTER_PLOT_SIZE if is_scatter else LINE_PLOT_SIZE
    box = {"left": LEFT_MARGIN, "right": width - RIGHT_MARGIN, "top": TOP_MARGIN, "bottom": height - BOTTOM_MARGIN}
    valid_points = [(x, y) for points in series.values() for x, y in points if x is not None and y is not None]
    x_values = [x for x, _ in valid_points]
    y_values = [y for _, y in valid_points]
    if is_scatter:
        x_values = y_values = x_values + y_values
    if has_markers:  # a few points would otherwise fill the axes, however little they differ
        x_values.append(0)
        y_values.append(0)
    x_axis = _Axis(x_values, box["left"], box["right"])
    y_axis = _Axis(y_values, box["bottom"], box["top"])
    paths = {name: _build_path(points, x_axis, y_axis, is_scatter=is_scatter) for name, points in series.items()}
    context = {
        "title": title,
        "x_label": x_label,
        "y_label": y_label,
        "width": width,
        "height": height,
        "box": box,
        "x_ticks": x_axis.get_ticks(),
        "y_ticks": y_axis.get_ticks(),
        "series": list(paths.items()),
        "is_scatter": is_scatter,
        "markers": [_build_path(points, x_axis, y_axis, is_scatter=True) for points in series.values() if has_markers],
    }
    return render_to_string("curation/plot.svg", context)


def _build_path(points: Points, x_axis: _Axis, y_axis: _Axis, *, is_scatter: bool) -> str:
    """Return SVG path data. A scatter point is a segment of zero length, which a round line cap draws as a dot."""
    commands = []
    for has_value, segment in groupby(points, lambda point: point[1] is not None):
        if not has_value:
            continue
        coordinates = [f"{x_axis.to_pixel(x or 0)},{y_axis.to_pixel(y or 0)}" for x, y in segment]
        if is_scatter:
            commands += [f"M{pair}h0" for pair in coordinates]
        else:
            commands.append(f"M{' '.join(coordinates)}")
    return " ".join(commands)
