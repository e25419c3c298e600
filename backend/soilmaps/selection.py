"""The options that select a map's training points from a campaign."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from typing import Any, Self, TypedDict

from ml.io.errors import InputError
from ml.soilmaps.settings import ValidatedOptions, define_option

DEPTH_FIELDS = ("top_cm", "bottom_cm")
MAX_INTERVAL_COUNT = 20
MAX_MAPPED_DEPTH_CM = 10_000

type DepthInterval = tuple[float, float]  # top and bottom in cm


class StoredSelection(TypedDict):
    """The content of `SoilMap.selection`. The keys must not change."""

    top_cm: float
    bottom_cm: float
    since: str
    until: str
    with_scans: bool


@dataclass(frozen=True)
class Selection(ValidatedOptions):
    """Selects observations and lab results. The field names are public: they are options of the `soil_map` command."""

    top_cm: float = define_option(
        0.0, "the top of the depth interval, which also labels a map from points", bounds=(0, MAX_MAPPED_DEPTH_CM)
    )
    bottom_cm: float = define_option(30.0, "the bottom of the depth interval", bounds=(0, MAX_MAPPED_DEPTH_CM))
    since: str = define_option("", "the first day, as 2026-07-31")
    until: str = define_option("", "the last day")
    with_scans: bool = define_option(False, "also learn from spectrometer predictions, weighted by their intervals")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.top_cm >= self.bottom_cm:
            raise InputError(f"top_cm: expected less than bottom_cm ({self.bottom_cm:g}), got {self.top_cm:g}.")
        self.get_date_range()

    def get_date_range(self) -> tuple[date, date]:
        """Return the first and the last day. An open end is far in the past or the future."""
        return _parse_date("since", self.since or "0002-01-01"), _parse_date("until", self.until or "9998-01-01")

    def serialize(self) -> StoredSelection:
        return {
            "top_cm": self.top_cm,
            "bottom_cm": self.bottom_cm,
            "since": self.since,
            "until": self.until,
            "with_scans": self.with_scans,
        }

    @classmethod
    def deserialize(cls, stored: StoredSelection) -> Self:
        return cls(**stored)  # mypy checks each stored key against the fields


@dataclass(frozen=True)
class StandardDepths(ValidatedOptions):
    """Requests a map for each depth interval. The field names are options of the `soil_map` command."""

    depths: str = define_option(
        "", "the bounds of depth intervals in cm, as 0,5,15,30: each is mapped from a spline through every profile"
    )
    smoothing: float = define_option(
        0.0, "the spline's lambda: 0 keeps each layer's mean, and R's mpspline2 uses 0.1", bounds=(0, 100)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.get_intervals()

    def get_intervals(self) -> list[DepthInterval]:
        if not self.depths:
            return []
        try:
            intervals = list(pairwise(map(float, self.depths.split(","))))
        except ValueError:
            intervals = []
        is_increasing = all(0 <= top_cm < bottom_cm <= MAX_MAPPED_DEPTH_CM for top_cm, bottom_cm in intervals)
        if not is_increasing or not 0 < len(intervals) <= MAX_INTERVAL_COUNT:
            raise InputError(
                f"depths: expected 2 to {MAX_INTERVAL_COUNT + 1} increasing depths from 0 to "
                f'{MAX_MAPPED_DEPTH_CM:,} cm, such as 0,5,15,30, got "{self.depths}".'
            )
        return intervals


def get_explicit_depth(selection: Selection, options: Mapping[str, Any]) -> DepthInterval | None:
    """Return the depth interval of `selection`, or None if the `options` that it was built from set neither end."""
    if all(options.get(name) is None for name in DEPTH_FIELDS):
        return None
    return selection.top_cm, selection.bottom_cm


def _parse_date(option_name: str, text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise InputError(f'{option_name}: expected a date such as 2026-07-31, got "{text}".') from None
