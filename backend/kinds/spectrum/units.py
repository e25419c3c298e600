"""Converts a lab value to the unit of its property."""

from backend.kinds.spectrum.analytes import CHARGE_UNITS
from backend.kinds.spectrum.catalogue import MG_PER_CMOL
from backend.kinds.vocabulary import Property
from ml.io.cells.units import can_convert, convert_value


def convert_to_property_unit(value: float, unit: str, soil_property: Property) -> float | None:
    """Return `value`, which is in `unit`, in the unit of `soil_property`, or None if that is impossible.

    An extracted cation converts between mass and charge, except from a percentage, which is one of the CEC.
    """
    target_unit = soil_property.unit
    if can_convert(unit, target_unit):
        return convert_value(value, unit, target_unit)
    words = soil_property.code.split("_")
    masses = [MG_PER_CMOL[word] for word in (words[0], words[-1]) if word in MG_PER_CMOL]
    if len(masses) != 1 or "%" in (unit, target_unit):  # a plain element is both words
        return None
    if target_unit in CHARGE_UNITS and can_convert(unit, "mg/kg"):
        charge = convert_value(value, unit, "mg/kg") / masses[0]
        return convert_value(float(f"{charge:.5g}"), "cmol/kg", target_unit)
    if unit in CHARGE_UNITS and can_convert("mg/kg", target_unit):
        mass = convert_value(value, unit, "cmol/kg") * masses[0]
        return convert_value(float(f"{mass:.5g}"), "mg/kg", target_unit)
    return None


def accepts_unit(soil_property: Property, unit: str) -> bool:
    """Return whether values in `unit`, which is empty if it is not known yet, can be stored as `soil_property`."""
    return not unit or convert_to_property_unit(1, unit, soil_property) is not None
