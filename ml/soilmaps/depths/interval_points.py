"""Turns profiles of measured layers into labelled points for one depth interval."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from rasterio.crs import CRS

from ml.io.errors import InputError
from ml.soilmaps.data.labelled_points import TRAIN, LabelledPoints
from ml.soilmaps.depths.carbon_stock import (
    CARBON_STOCK_UNIT,
    check_inputs_present,
    compute_carbon_stock,
    find_missing_inputs,
)
from ml.soilmaps.depths.splines import DepthLayer, fit_spline


@dataclass(frozen=True)
class LayeredProfile:
    x: float
    y: float
    role: int = TRAIN
    layers: dict[str, list[DepthLayer]] = field(default_factory=lambda: defaultdict(list))  # by property


@dataclass(frozen=True)
class ProfileSet:
    profiles: Sequence[LayeredProfile]
    crs: CRS
    excluded_counts: Counter[str] = field(default_factory=Counter)  # by reason

    def build_mean_points(
        self, key: str, unit: str, top_cm: float, bottom_cm: float, smoothing: float
    ) -> LabelledPoints:
        """Return the mean of each profile's spline of the property `key`. A profile must span the whole interval."""
        upper_bound = 100 if unit == "%" else math.inf
        splines = (fit_spline(row.layers.get(key, ()), smoothing, upper_bound=upper_bound) for row in self.profiles)
        means = [spline.compute_mean(top_cm, bottom_cm) for spline in splines]
        excluded_counts = Counter(
            {f"profiles whose layers do not span {top_cm:g} to {bottom_cm:g} cm": means.count(None)}
        )
        return self._build_points(means, excluded_counts, unit)

    def build_stock_points(self, top_cm: float, bottom_cm: float) -> LabelledPoints:
        """Return each profile's carbon stock. Raise InputError if an input is missing from all profiles."""
        check_inputs_present({name for profile in self.profiles for name, layers in profile.layers.items() if layers})
        stocks = [compute_carbon_stock(row.layers, top_cm, bottom_cm) for row in self.profiles]
        excluded_counts = Counter[str]()
        for profile, stock in zip(self.profiles, stocks, strict=True):
            if stock is None:
                names = " and ".join(find_missing_inputs(profile.layers, top_cm, bottom_cm))
                excluded_counts[f"profiles that lack {names} between {top_cm:g} and {bottom_cm:g} cm"] += 1
        return self._build_points(stocks, excluded_counts, CARBON_STOCK_UNIT)

    def _build_points(self, values: Sequence[float | None], excluded_counts: Counter[str], unit: str) -> LabelledPoints:
        excluded_counts += self.excluded_counts
        pairs = zip(self.profiles, values, strict=True)
        rows = [(profile.x, profile.y, value, profile.role) for profile, value in pairs if value is not None]
        if not rows:
            reasons = [f"Left out: {count:,} {reason}." for reason, count in excluded_counts.items()]
            raise InputError(" ".join(["No profile has a value for the depth interval.", *reasons]))
        x, y, targets, roles = np.array(rows, float).T
        return LabelledPoints(
            x, y, self.crs, targets, roles.astype(int), excluded_counts=dict(excluded_counts), unit=unit
        )
