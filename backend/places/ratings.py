"""Rates a soil value as low, adequate or high, by the campaign's range for its property and method."""

import math
from collections import defaultdict
from dataclasses import dataclass
from enum import StrEnum

from backend.campaigns.models import Campaign
from backend.kinds.spectrum.headings import find_standard_code
from backend.kinds.spectrum.units import convert_to_property_unit
from backend.kinds.vocabulary import Property
from backend.places.models import SoilRange
from backend.spectra.sample_values import SampleValue


class Level(StrEnum):
    LOW = "low"
    ADEQUATE = "adequate"
    HIGH = "high"


@dataclass(frozen=True)
class SoilValue:
    """A sample's value of one property, with the range that applies to it."""

    code: str
    standard_code: str  # differs from `code` for a property that predates the standard one
    measurement: SampleValue
    range: SoilRange | None

    @property
    def level(self) -> Level | None:
        """None without a range, or if the value is a limit that allows several levels."""
        levels = self.list_possible_levels()
        if self.measurement["source"] == "model":
            value = self._convert(self.measurement["value"], self.range.unit) if self.range else None
            return None if value is None else self._list_levels(value, value)[0]
        return levels[0] if len(levels) == 1 else None

    def list_possible_levels(self) -> list[Level]:
        """Return the levels that `get_bounds` allows, or none without a range."""
        bounds = self.get_bounds(self.range.unit) if self.range else None
        return self._list_levels(*bounds) if bounds else []

    def get_bounds(self, unit: str) -> tuple[float, float] | None:
        """Return the least and the greatest true value in `unit`, or None if the value cannot be converted.

        They differ for a prediction, which has an interval, and for a lab's limit such as <0.1.
        """
        measurement = self.measurement
        low = self._convert(measurement["value"] if measurement["low"] is None else measurement["low"], unit)
        high = self._convert(measurement["value"] if measurement["high"] is None else measurement["high"], unit)
        if low is None or high is None:
            return None
        if measurement["qualifier"] == "<":
            return -math.inf, math.nextafter(high, -math.inf)
        if measurement["qualifier"] == ">":
            return math.nextafter(low, math.inf), math.inf
        return low, high

    def _convert(self, value: float, unit: str) -> float | None:
        return convert_to_property_unit(value, self.measurement["unit"], Property(self.standard_code, "", unit))

    def _list_levels(self, low: float, high: float) -> list[Level]:
        low_below = self.range.low_below if self.range and self.range.low_below is not None else -math.inf
        high_above = self.range.high_above if self.range and self.range.high_above is not None else math.inf
        is_possible = {
            Level.LOW: low < low_below,
            Level.ADEQUATE: low <= high_above and high >= low_below,
            Level.HIGH: high > high_above,
        }
        return [level for level in Level if is_possible[level]]


class SoilRater:
    """One campaign's ranges, loaded with one query."""

    def __init__(self, campaign: Campaign) -> None:
        self._ranges_by_code: dict[str, list[SoilRange]] = defaultdict(list)
        for soil_range in sorted(campaign.soil_ranges.all(), key=lambda soil_range: -len(soil_range.method)):
            self._ranges_by_code[soil_range.property].append(soil_range)

    def rate_value(self, code: str, measurement: SampleValue) -> SoilValue:
        """Prefer a range for the campaign's own code to a standard one, and then one that names the method."""
        standard_code = find_standard_code(Property(code, "", measurement["unit"]))
        method = measurement["method"].casefold()
        candidates = [*self._ranges_by_code[code], *self._ranges_by_code[standard_code]]
        soil_range = next((candidate for candidate in candidates if candidate.method.casefold() in method), None)
        return SoilValue(code, standard_code, measurement, soil_range)
