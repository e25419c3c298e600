"""The soil property values of a scan: which are reported, and which may be averaged."""

from collections.abc import Mapping
from typing import Any, cast

from ml.contract import Json
from ml.spectra import limits
from ml.types.labels import LabValue
from ml.types.predictions import PropertyEstimate

# Prediction flags under which cross-validation says nothing about the model's error.
UNRELIABLE_FLAGS = frozenset({"may_not_be_soil", "not_corrected", "not_soil", "outside_range", "unfamiliar"})
LAB_SOURCE = "lab"
MODEL_SOURCE = "model"
MID_INFRARED_THRESHOLD_NM = 3000
MIN_SOIL_PH = 3
MAX_SOIL_PH = 10.5


def is_reliable(prediction: Mapping[str, Any]) -> bool:
    return UNRELIABLE_FLAGS.isdisjoint(prediction.get("flags") or ())


def get_reportable_estimates(prediction: Mapping[str, Any]) -> dict[str, PropertyEstimate]:
    """Return the prediction's `properties`, or none if it is unreliable and evidently extrapolated."""
    estimates = prediction.get("properties", {})
    if is_reliable(prediction):
        return estimates
    has_implausible_value = any(_is_implausible(code, estimate) for code, estimate in estimates.items())
    return {} if has_implausible_value or _has_other_spectral_region(prediction) else estimates


def merge_property_values(label: Mapping[str, Any], prediction: Mapping[str, Any]) -> dict[str, Json]:
    """Return, by property code, the lab's value or else the model's, each with its `source`."""
    sources: dict[str, Json] = {
        MODEL_SOURCE: get_reportable_estimates(prediction),
        LAB_SOURCE: label.get("properties", {}),
    }
    return {code: value | {"source": source} for source, values in sources.items() for code, value in values.items()}


def get_aggregable_values(label: Mapping[str, Any], prediction: Mapping[str, Any]) -> dict[str, list[float]]:
    """Return the values for means and maps by property code: [value] from a lab, or [value, low, high] from a model.

    Unreliable predictions are omitted, and censored lab values follow `limits.get_point_value`.
    """
    values = {}
    for code, value in merge_property_values(label, prediction if is_reliable(prediction) else {}).items():
        if value["source"] == MODEL_SOURCE:
            values[code] = [value["value"], value["low"], value["high"]]
            continue
        point_value = limits.get_point_value(cast(LabValue, value))
        if point_value is not None:
            values[code] = [point_value]
    return values


def _is_implausible(code: str, estimate: PropertyEstimate) -> bool:
    """The model clips its estimates to the physical bounds. Only a texture fraction is implausible at zero."""
    value = estimate["value"]
    if limits.is_ph(code):
        return not MIN_SOIL_PH <= value <= MAX_SOIL_PH
    _, maximum = limits.get_bounds(code, estimate["unit"])
    return value >= maximum or (code in limits.TEXTURE_PROPERTIES and value <= 0)


def _has_other_spectral_region(prediction: Mapping[str, Any]) -> bool:
    """Return whether a near-infrared model was applied to the short end of a mid-infrared scan."""
    stages = prediction.get("stages", {})
    if not stages.get("model_range_nm"):
        return False
    return stages["model_range_nm"][1] < MID_INFRARED_THRESHOLD_NM < stages["scan"]["range_nm"][1]
