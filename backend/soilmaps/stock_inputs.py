"""Which soil properties are the inputs of carbon stock."""

from backend.kinds.spectrum.properties import express_as_standard
from backend.kinds.vocabulary import Property
from ml.soilmaps.depths.carbon_stock import StockInput

# The standard properties' units are those that `StockInput` states.
_INPUTS_BY_STANDARD_CODE = {
    "soc": StockInput.ORGANIC_CARBON,
    "bulk_density": StockInput.BULK_DENSITY,
    "coarse_fragments": StockInput.COARSE_FRAGMENTS,
}


def find_stock_input(soil_property: Property) -> tuple[StockInput, float] | None:
    """Return the input that `soil_property` is, with the factor from its unit to the input's, or None."""
    code, factor = express_as_standard(soil_property, 1) or ("", 1)
    return (_INPUTS_BY_STANDARD_CODE[code], factor) if code in _INPUTS_BY_STANDARD_CODE else None
