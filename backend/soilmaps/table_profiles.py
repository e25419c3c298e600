"""A table of points with depth columns, grouped into profiles for the depth splines."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from backend.kinds.profile.roles import DEPTH_ROLES, PROFILE_ID
from backend.kinds.spectrum.headings import parse_heading
from backend.soilmaps.selection import DepthInterval
from backend.soilmaps.stock_inputs import find_stock_input
from backend.soilmaps.targets import is_stock_target
from ml.io.errors import InputError
from ml.soilmaps.data.labelled_points import LabelledPoints, read_labelled_points
from ml.soilmaps.data.point_tables import TableOptions, open_point_tables
from ml.soilmaps.depths.carbon_stock import check_inputs_present
from ml.soilmaps.depths.interval_points import LayeredProfile, ProfileSet
from ml.soilmaps.depths.splines import DepthLayer
from ml.soilmaps.settings import Settings


class _RowKey(NamedTuple):
    profile_id: str
    depth_cm: DepthInterval | None


def _has_different_layers(layers: Sequence[DepthLayer]) -> bool:
    return len({layer.top_cm for layer in layers}) > 1 and len({layer.value for layer in layers}) > 1


@dataclass(frozen=True)
class LayerTable:
    """A points file, in which the rows at one position may be the layers of a profile."""

    path: Path
    crs: str
    options: TableOptions

    def load_points(self, target: str, depth_cm: DepthInterval, smoothing: float) -> LabelledPoints:
        """Return a point for each profile, with its `target` over the interval `depth_cm`."""
        if not self.has_layers():
            raise InputError(f"{self.path.name} has no depth intervals. Expected the columns top_cm and bottom_cm.")
        if is_stock_target(target):
            return self._group_rows(self._read_stock_inputs()).build_stock_points(*depth_cm)
        rows = self._read_column(self._find_heading(target))
        points = self._group_rows({target: rows}).build_mean_points(target, rows.unit, *depth_cm, smoothing)
        return replace(points, notes=rows.notes)

    def has_layers(self) -> bool:
        return any(key.depth_cm for key in self._row_keys)

    def has_column(self, name: str) -> bool:
        return name.casefold() in map(str.casefold, self._headings)

    def varies_with_depth(self, target: str) -> bool:
        """Return whether any position has layers with different values of `target`. An unreadable table has none."""
        with suppress(InputError):
            if self.has_layers():
                profiles = self._group_rows({target: self._read_column(target)}).profiles
                return any(_has_different_layers(profile.layers[target]) for profile in profiles)
        return False

    @cached_property
    def _headings(self) -> list[str]:
        with open_point_tables(self.path, self.options) as tables:
            names = (table.get_attribute_name(index) for table in tables for index in table.attribute_indices)
            return list(dict.fromkeys(names))

    @cached_property
    def _row_keys(self) -> list[_RowKey]:
        """The key of each row, in the order of `read_labelled_points`. It is empty without depth columns."""
        keys = []
        with open_point_tables(self.path, self.options, (PROFILE_ID, *DEPTH_ROLES)) as tables:
            if not any(role.name in table.indices for table in tables for role in DEPTH_ROLES):
                return []
            for table in tables:
                for row in table.iter_rows():
                    top_cm, bottom_cm = table.get_depths(row)
                    depth_cm = None
                    if top_cm is not None and bottom_cm is not None and top_cm < bottom_cm:
                        depth_cm = (top_cm, bottom_cm)
                    keys.append(_RowKey(table.get_text(row, PROFILE_ID.name), depth_cm))
        return keys

    def _find_heading(self, target: str) -> str:
        """Return the only heading that names the same property as `target`, or else `target`."""
        parsed_target = parse_heading(target, {})
        if self.has_column(target) or not parsed_target:
            return target
        parsed_headings = {heading: parse_heading(heading, {}) for heading in self._headings}
        matches = [
            heading
            for heading, parsed in parsed_headings.items()
            if parsed and parsed.property == parsed_target.property
        ]
        return matches[0] if len(matches) == 1 else target

    def _read_column(self, heading: str) -> LabelledPoints:
        return read_labelled_points(self.path, self.crs, Settings(heading, target_is="values"), self.options)

    def _read_stock_inputs(self) -> dict[str, LabelledPoints]:
        """Return the rows' values of each input that has a column, in the input's unit."""
        columns: dict[str, LabelledPoints] = {}
        for heading in self._headings:
            parsed = parse_heading(heading, {})
            if not parsed or not find_stock_input(parsed.property):
                continue
            rows = self._read_column(heading)
            conversion = rows.unit and find_stock_input(replace(parsed.property, unit=rows.unit))
            if not conversion:
                example = f"{heading} ({parsed.property.unit})"
                raise InputError(f'{self.path.name}: "{heading}" has no usable unit. Name it, as in "{example}".')
            name, factor = conversion
            if name in columns:
                raise InputError(f'{self.path.name}: "{heading}" is a second column of {name}. Keep one.')
            columns[name] = replace(rows, targets=rows.targets * factor)
        check_inputs_present(columns)
        return columns

    def _group_rows(self, columns: Mapping[str, LabelledPoints]) -> ProfileSet:
        """Group the rows by position. A row without one takes that of an earlier row with its profile ID."""
        rows = next(iter(columns.values()))
        profiles: dict[tuple[float, float], LayeredProfile] = {}
        profiles_by_id: dict[str, LayeredProfile | None] = {}
        excluded_counts = Counter[str]()
        for index, (key, x, y) in enumerate(zip(self._row_keys, rows.x.tolist(), rows.y.tolist(), strict=True)):
            profile = profiles_by_id.get(key.profile_id)
            if not math.isnan(x + y):
                profile = profiles.setdefault((x, y), LayeredProfile(x, y, int(rows.roles[index])))
                profiles_by_id[key.profile_id] = profile if key.profile_id else None
            if not profile:
                excluded_counts["layers without a position"] += 1
            elif not key.depth_cm:
                excluded_counts["layers without a depth interval"] += 1
            else:
                for name, column in columns.items():
                    if not math.isnan(column.targets[index]):
                        profile.layers[name].append(DepthLayer(*key.depth_cm, float(column.targets[index])))
        return ProfileSet(list(profiles.values()), rows.crs, excluded_counts)
