"""Names the samples of a table whose code, such as a site's, stands for several layers or sampling dates."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from backend.kinds.imports.items import SampleLocation

type Depths = tuple[float | None, float | None]  # the top and the bottom in cm


class Layer(NamedTuple):
    """What distinguishes the samples that share a code."""

    top_cm: float | None = None
    bottom_cm: float | None = None
    horizon: str = ""
    date: str = ""

    @classmethod
    def from_location(cls, location: SampleLocation | None) -> Layer:
        return cls(location.top_cm, location.bottom_cm, location.horizon, location.date) if location else cls()

    @property
    def depths(self) -> Depths:
        return self.top_cm, self.bottom_cm


def build_layer_code(code: str, top_cm: float | None, bottom_cm: float | None, horizon: str = "") -> str:
    """Return the sample code of one layer of the site `code`, such as "P1_0-20". Without depths, `horizon` names it."""
    depths = "-".join(dict.fromkeys(f"{depth:g}" for depth in (top_cm, bottom_cm) if depth is not None))
    return "_".join(filter(None, (code, depths or horizon)))


def list_layer_codes(code: str, layers: Collection[Layer]) -> dict[Layer, str]:
    """Return the code that each of `layers` has if `code` is a site's. A date is included if they have several."""
    has_several_dates = len({layer.date for layer in layers}) > 1
    codes = {layer: build_layer_code(code, layer.top_cm, layer.bottom_cm, layer.horizon) for layer in layers}
    if len({layer._replace(date="") for layer in layers}) == 1 and has_several_dates:
        codes = dict.fromkeys(layers, code)
    return {
        layer: f"{name}_{layer.date}" if has_several_dates and layer.date else name for layer, name in codes.items()
    }


def find_site_codes(layers_by_code: Mapping[str, Collection[Layer]]) -> Iterable[str]:
    """Return the codes that denote sites and not samples: those with several layers, or all if most have."""
    site_codes = [code for code, layers in layers_by_code.items() if len(layers) > 1]
    return layers_by_code.keys() if len(site_codes) > len(layers_by_code) / 2 else site_codes
