"""Draws a profile as a column of horizons, beside a bar chart by depth for each property."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from django.template.loader import render_to_string
from django.utils.formats import number_format
from django.utils.safestring import SafeString
from django.utils.translation import gettext

from backend.kinds.profile.depths import REPORTED
from backend.kinds.profile.munsell import parse_munsell
from backend.profiles.records import Profile, ProfileHorizon

# In pixels.
PLOT_TOP = 44
PLOT_HEIGHT = 330
BOTTOM_MARGIN = 22
COLUMN_LEFT = 44
COLUMN_WIDTH = 60
CAPTION_WIDTH = 170
PANEL_WIDTH = 92
MAX_BAR_WIDTH = 48
LINE_HEIGHT = 12

MAX_PANEL_COUNT = 6
MAX_CAPTION_LENGTH = 32
MAX_TITLE_LENGTH = 15
OPEN_HORIZON_CM = 15  # the drawn thickness of a last horizon that has no bottom


class _Band(NamedTuple):
    """A horizon or a bar."""

    y: float
    height: float
    text: str
    tooltip: str
    fill: str = "none"
    width: float = COLUMN_WIDTH
    is_estimated: bool = False

    @property
    def middle(self) -> float:
        return round(self.y + self.height / 2, 1)


class _Panel(NamedTuple):
    x: int
    title: str
    unit: str
    bars: list[_Band]


@dataclass(frozen=True)
class _DepthAxis:
    top_cm: float
    bottom_cm: float

    def to_pixel(self, depth_cm: float) -> float:
        return round(PLOT_TOP + PLOT_HEIGHT * (depth_cm - self.top_cm) / ((self.bottom_cm - self.top_cm) or 1), 1)

    def to_span(self, top_cm: float, bottom_cm: float) -> tuple[float, float]:
        """Return the y coordinate and the height, which is at least one pixel."""
        y = self.to_pixel(top_cm)
        return y, round(max(self.to_pixel(bottom_cm) - y, 1), 1)


def render_profile_column(profile: Profile, property_codes: Sequence[str] | None = None) -> SafeString:
    """Return an inline SVG that needs no style sheet, or an empty string if `profile` has no depths.

    It has a panel for each of `property_codes` that was measured, by default for the first MAX_PANEL_COUNT properties.
    """
    depths_cm = [depth_cm for layer in profile.layers for depth_cm in (layer.top_cm, layer.bottom_cm)]
    depths_cm += [horizon["top_cm"] for horizon in profile.horizons]
    depths_cm += [horizon["bottom_cm"] for horizon in profile.horizons if "bottom_cm" in horizon]
    if not depths_cm:
        return SafeString()
    bottoms_cm = _list_drawn_bottoms(profile.horizons)
    axis = _DepthAxis(min(0, *depths_cm), max(*depths_cm, *bottoms_cm))
    if property_codes is None:
        property_codes = list(profile.property_names)[:MAX_PANEL_COUNT]
    codes = [code for code in property_codes if code in profile.property_names]
    panels_left = COLUMN_LEFT + COLUMN_WIDTH + CAPTION_WIDTH
    pairs = zip(profile.horizons, bottoms_cm, strict=True)
    ticks = [_Band(axis.to_pixel(depth_cm), 0, _format_number(depth_cm), "") for depth_cm in sorted(set(depths_cm))]
    context = {
        "title": profile.soil_class or gettext("Soil profile"),
        "width": panels_left + PANEL_WIDTH * len(codes),
        "height": PLOT_TOP + PLOT_HEIGHT + BOTTOM_MARGIN,
        "top": PLOT_TOP,
        "bottom": PLOT_TOP + PLOT_HEIGHT,
        "column_left": COLUMN_LEFT,
        "ticks": _hide_overlapping_text(ticks),
        "horizons": _hide_overlapping_text(_build_band(horizon, bottom_cm, axis) for horizon, bottom_cm in pairs),
        "panels": [
            _build_panel(profile, code, panels_left + PANEL_WIDTH * index, axis) for index, code in enumerate(codes)
        ],
        "has_estimates": any(map(_is_estimated, profile.horizons)),
    }
    return SafeString(render_to_string("profiles/column.html", context))


def _list_drawn_bottoms(horizons: Sequence[ProfileHorizon]) -> list[float]:
    """A horizon without a bottom is drawn down to the next one."""
    if not horizons:
        return []
    next_tops_cm = [horizon["top_cm"] for horizon in horizons[1:]] + [horizons[-1]["top_cm"] + OPEN_HORIZON_CM]
    return [horizon.get("bottom_cm", next_top_cm) for horizon, next_top_cm in zip(horizons, next_tops_cm, strict=True)]


def _is_estimated(horizon: ProfileHorizon) -> bool:
    return horizon["top_source"] != REPORTED or horizon.get("bottom_source", REPORTED) != REPORTED


def _build_band(horizon: ProfileHorizon, bottom_cm: float, axis: _DepthAxis) -> _Band:
    colour = horizon.get("colour") or horizon.get("colour_dry") or ""
    name = horizon.get("designation") or horizon.get("name") or horizon.get("label")
    caption = ", ".join(filter(None, [name, colour, horizon.get("texture"), horizon.get("structure")]))
    y, height = axis.to_span(horizon["top_cm"], bottom_cm)
    text = _truncate_text(caption, MAX_CAPTION_LENGTH)
    return _Band(y, height, text, caption, _convert_to_fill(colour), is_estimated=_is_estimated(horizon))


def _build_panel(profile: Profile, code: str, x: int, axis: _DepthAxis) -> _Panel:
    layers = [layer for layer in profile.layers if code in layer.values]
    largest_value = max(abs(layer.values[code]["value"]) for layer in layers) or 1
    bars = []
    for layer in layers:
        value = layer.values[code]
        y, height = axis.to_span(layer.top_cm, layer.bottom_cm)
        text = value["qualifier"] + _format_number(value["value"])
        tooltip = f"{layer.top_cm:g}\N{EN DASH}{layer.bottom_cm:g} cm: {text} {value['unit']}"
        bars.append(
            _Band(y, height, text, tooltip, width=round(MAX_BAR_WIDTH * abs(value["value"]) / largest_value, 1))
        )
    title = _truncate_text(gettext(profile.property_names[code]), MAX_TITLE_LENGTH)
    return _Panel(x, title, layers[0].values[code]["unit"], _hide_overlapping_text(bars))


def _hide_overlapping_text(bands: Iterable[_Band]) -> list[_Band]:
    """Remove the text of each band that is too near the previous text. Its tooltip remains."""
    result = []
    free_y = 0.0
    for band in bands:
        if band.middle < free_y:
            result.append(band._replace(text=""))
            continue
        result.append(band)
        if band.text:
            free_y = band.middle + LINE_HEIGHT
    return result


def _truncate_text(text: str, max_length: int) -> str:
    return text if len(text) <= max_length else text[: max_length - 1] + "\N{HORIZONTAL ELLIPSIS}"


def _format_number(number: float) -> str:
    """Return four significant digits, with the active language's decimal mark."""
    return number_format(f"{float(f'{number:.4g}'):g}")


@lru_cache(maxsize=1024)
def _convert_to_fill(colour: str) -> str:
    """Return the sRGB colour of a Munsell notation, or "none" if it denotes no real colour."""
    munsell = parse_munsell(colour)
    if not munsell:
        return "none"
    from ml.horizons.colours import convert_munsell_to_rgb  # its import takes a second

    try:
        rgb = convert_munsell_to_rgb(str(munsell) if munsell.chroma else f"N{munsell.value:g}")
    except ValueError:
        return "none"
    return "#" + bytes(round(channel) for channel in rgb.tolist()).hex()
