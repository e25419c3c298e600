"""The physical limits of soil properties, and the treatment of censored lab values."""

import numpy as np

from ml.types.labels import LabValue

TEXTURE_PROPERTIES = ("clay", "silt", "sand")  # always in percent
UNIT_TOTALS = {"%": 100, "g/kg": 1000, "mg/kg": 10**6}  # the value of a pure substance
UNBOUNDED = 1e30  # JSON has no infinity


def is_ph(code: str) -> bool:
    return code == "ph" or code.startswith("ph_")


def get_point_value(lab_value: LabValue) -> float | None:
    """Return the number that represents a lab result in training, means and maps.

    `<L` lies between 0 and L, so L / 2 is wrong by at most L / 2. `>L` has no upper bound, and gives None.
    """
    qualifier = lab_value.get("qualifier", "")
    if qualifier == ">":
        return None
    return lab_value["value"] / 2 if qualifier == "<" else lab_value["value"]


def get_bounds(code: str, unit: str, values: np.ndarray | None = None) -> list[float]:
    """Return the minimum and the maximum of a property.

    In a unit outside UNIT_TOTALS it may be negative, unless `values` is given and has no negative element.
    """
    if is_ph(code):
        return [0, 14]
    allows_negative = unit not in UNIT_TOTALS and (values is None or values.min() < 0)
    return [-UNBOUNDED if allows_negative else 0, UNIT_TOTALS.get(unit, UNBOUNDED)]


def normalise_texture(estimates: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Adjust three texture fractions to sum to 100, or two to at most 100.

    `estimates` holds `(scans, 3)` for each property: value, low and high. Each fraction moves in proportion to the
    square of its interval's width, and the interval is extended to contain the result.
    """
    codes = [code for code in TEXTURE_PROPERTIES if code in estimates]
    if len(codes) < 2:
        return estimates
    values, low, high = np.stack([estimates[code] for code in codes]).transpose(2, 0, 1)
    variances = (high - low) ** 2 + 1e-9

    def get_target_sum(fractions: np.ndarray) -> np.ndarray:
        if len(codes) == 2:
            return np.minimum(fractions.sum(axis=0), 100)
        return np.full(fractions.shape[1], 100.0)

    shortfall = get_target_sum(values) - values.sum(axis=0)
    adjusted = (values + shortfall * variances / variances.sum(axis=0)).clip(1e-9)
    adjusted *= get_target_sum(adjusted) / adjusted.sum(axis=0)
    adjusted = np.where(np.isnan(adjusted), values, adjusted)  # a training row may lack one fraction
    normalised = np.stack([adjusted, np.minimum(low, adjusted), np.maximum(high, adjusted)], axis=-1)
    return estimates | dict(zip(codes, normalised, strict=True))
