"""The stock of soil organic carbon between two depths."""

from collections.abc import Collection, Mapping, Sequence
from enum import StrEnum

from ml.io.errors import InputError
from ml.soilmaps.depths.splines import DepthLayer, fit_spline, merge_overlaps

CARBON_STOCK = "carbon_stock"  # the name of the map target
CARBON_STOCK_UNIT = "t/ha"


class StockInput(StrEnum):
    """In these units, a layer of 1 cm holds carbon * bulk density * (1 - coarse fragments / 100) t/ha."""

    ORGANIC_CARBON = "organic carbon"  # % of the fine earth's mass
    BULK_DENSITY = "bulk density"  # of the fine earth, in g/cm3
    COARSE_FRAGMENTS = "coarse fragments"  # % of the volume


type StockLayers = Mapping[str, Sequence[DepthLayer]]  # by StockInput


def check_inputs_present(names: Collection[str]) -> None:
    """Raise InputError unless `names`, the inputs that any profile has, are all that are needed."""
    if absent_names := [name for name in StockInput if name not in names]:
        raise InputError(
            f"Carbon stock needs {', '.join(StockInput)} (by volume), and no profile has {' or '.join(absent_names)}. "
            "No value is assumed. For a layer without stones, give coarse fragments as 0."
        )


def find_missing_inputs(layers: StockLayers, top_cm: float, bottom_cm: float) -> list[StockInput]:
    """Return the inputs that were not measured throughout the interval."""
    return [
        name
        for name in StockInput
        if fit_spline(layers.get(name, ()), max_gap_cm=0).compute_mean(top_cm, bottom_cm) is None
    ]


def compute_carbon_stock(layers: StockLayers, top_cm: float, bottom_cm: float) -> float | None:
    """Return the stock in t/ha, or None unless every input was measured throughout the interval.

    The spline is fitted to the layers' stocks, not to each input, so adjacent intervals add up to the measured total.
    """
    spline = fit_spline(_compute_carbon_densities(layers), max_gap_cm=0)
    mean_density = spline.compute_mean(top_cm, bottom_cm)
    return None if mean_density is None else mean_density * (bottom_cm - top_cm)


def _compute_carbon_densities(layers: StockLayers) -> list[DepthLayer]:
    """Return the stock in t/ha for each cm of depth, wherever all inputs were measured."""
    carbon, bulk_density, coarse_fragments = (merge_overlaps(layers.get(name, ())) for name in StockInput)
    fine_earth = [layer._replace(value=1 - layer.value / 100) for layer in coarse_fragments]
    return _multiply_layers(_multiply_layers(carbon, bulk_density), fine_earth)


def _multiply_layers(first: Sequence[DepthLayer], second: Sequence[DepthLayer]) -> list[DepthLayer]:
    """Return the product of two step functions, where both are defined."""
    products = [
        DepthLayer(max(left.top_cm, right.top_cm), min(left.bottom_cm, right.bottom_cm), left.value * right.value)
        for left in first
        for right in second
    ]
    return [layer for layer in products if layer.top_cm < layer.bottom_cm]
