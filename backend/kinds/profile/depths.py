"""The depths of a profile's horizons: reported by a person, or estimated from their positions in the photo."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ml.contract import Json
from ml.metadata import ProfileScale
from ml.types.horizons import Horizon
from ml.types.labels import ProfileLabel
from ml.types.predictions import ProfilePrediction

REPORTED = "stated"
ESTIMATED = "estimated from the photo"
ENDS = ("top", "bottom")
DISTINCTNESS_CLASSES = ("abrupt", "clear", "gradual", "diffuse")
DISTINCTNESS_LIMITS_CM = (2, 5, 12)


@dataclass(frozen=True)
class DepthScale:
    """Maps a position, as a fraction of the photo's height, to cm: piecewise linearly through the anchors."""

    positions: Sequence[float]
    depths_cm: Sequence[float]
    cm_per_height: float  # the slope beyond the first and last anchor

    @classmethod
    def from_profile(cls, horizons: Sequence[Mapping[str, Any]], scale: ProfileScale) -> Self | None:
        """Anchor on the reported depths, and otherwise on the observation's `scale`. Return None without a slope."""
        surface = horizons[0]["top"]
        reported_depths = {
            horizon[end]: horizon[f"{end}_cm"] for horizon in horizons for end in ENDS if f"{end}_cm" in horizon
        }
        anchors = sorted(reported_depths.items())
        marks: Sequence[Any]  # pairs of (position, depth in cm)
        if len(anchors) > 1:
            marks = anchors
        elif scale:
            marks = sorted(scale.get("tape_marks") or []) or [(surface, 0), (horizons[-1]["bottom"], scale["depth_cm"])]
        elif anchors and anchors[0][0] > surface and anchors[0][1] > 0:
            marks = [(surface, 0), *anchors]
        else:
            return None
        first_position, first_cm = marks[0]
        last_position, last_cm = marks[-1]
        cm_per_height = (last_cm - first_cm) / ((last_position - first_position) or 1)
        positions, depths_cm = zip(*(anchors or marks), strict=True)
        return cls(positions, depths_cm, cm_per_height)

    def estimate_depth(self, position: float) -> float:
        nearest = min(max(position, self.positions[0]), self.positions[-1])
        depth_cm = np.interp(nearest, self.positions, self.depths_cm) + (position - nearest) * self.cm_per_height
        return round(float(depth_cm), 1)

    def estimate_position(self, depth_cm: float) -> float:
        """Return the inverse of `estimate_depth`. It is outside 0 to 1 for a depth that the photo does not show."""
        nearest_cm = min(max(depth_cm, self.depths_cm[0]), self.depths_cm[-1])
        position = np.interp(nearest_cm, self.depths_cm, self.positions)
        return float(position + (depth_cm - nearest_cm) / self.cm_per_height)

    def add_depths(self, horizon: Horizon) -> Horizon:
        """Return `horizon` with `top_cm` and `bottom_cm`, and their `top_source` and `bottom_source`."""
        result = horizon.copy()
        result["top_cm"], result["top_source"] = self._resolve_depth(horizon.get("top_cm"), horizon["top"])
        result["bottom_cm"], result["bottom_source"] = self._resolve_depth(horizon.get("bottom_cm"), horizon["bottom"])
        return result

    def _resolve_depth(self, reported_cm: float | None, position: float) -> tuple[float, str]:
        """Return the depth in cm at `position`, and its source."""
        if reported_cm is None:
            return self.estimate_depth(position), ESTIMATED
        return reported_cm, REPORTED


def present_profile(value: ProfileLabel | ProfilePrediction, scale: ProfileScale) -> Json:
    """Return `value` without its grid, and with depths and distinctness if `scale` or reported depths allow them."""
    result: Json = {key: item for key, item in value.items() if key != "grid"}
    if not value.get("horizons"):
        return result
    depth_scale = DepthScale.from_profile(value["horizons"], scale)
    if not depth_scale:  # at most the surface's depth is available, and clients expect both ends or neither
        return result | {"horizons": [_remove_depths(horizon) for horizon in value["horizons"]]}
    horizons = map(depth_scale.add_depths, value["horizons"])
    return result | {"horizons": [_add_distinctness(horizon, depth_scale.cm_per_height) for horizon in horizons]}


def _remove_depths(horizon: Horizon) -> Horizon:
    result = horizon.copy()
    result.pop("top_cm", None)
    result.pop("bottom_cm", None)
    return result


def _add_distinctness(horizon: Horizon, cm_per_height: float) -> Horizon:
    boundary = horizon.get("boundary")
    if not boundary:
        return horizon
    transition_cm = boundary["transition"] * cm_per_height
    boundary = boundary.copy()
    boundary["distinctness"] = DISTINCTNESS_CLASSES[bisect_right(DISTINCTNESS_LIMITS_CM, transition_cm)]
    return horizon | {"boundary": boundary}
