"""Links a scan to the horizon that its sample came from."""

import math
from collections.abc import Iterable
from statistics import fmean

from django.db.models import Q

from backend.kinds.profile import PROFILE
from backend.kinds.profile.depths import REPORTED, present_profile
from backend.kinds.profile.descriptions import get_reported_fields
from backend.kinds.spectrum import SPECTRUM
from backend.observations.models import Observation, ObservationQuerySet
from backend.profiles.horizon_classes import HorizonClasses
from ml.contract import Json


def find_scan_horizons(observations: Iterable[Observation], visible: ObservationQuerySet) -> dict[int, Json]:
    """Return, by scan ID, the horizon at the mid-depth of its sample, from the `visible` profiles of its place.

    The newest described profile of a place is used, or else its newest labelled one, or else its newest one.
    """
    depths_cm = {}
    for scan in observations:
        if scan.kind == SPECTRUM.name and scan.place_id and scan.sample:
            bounds_cm = [depth for depth in (scan.sample.top_cm, scan.sample.bottom_cm) if depth is not None]
            if bounds_cm:
                depths_cm[scan] = fmean(bounds_cm)
    if not depths_cm:
        return {}
    profiles = visible.filter_included().filter(kind=PROFILE.name, place__in={scan.place_id for scan in depths_cm})
    profiles = profiles.filter(~Q(scale={}) | ~Q(described_horizons=[]))
    ranked = sorted(profiles, key=lambda profile: (bool(profile.described_horizons), bool(profile.label), profile.pk))
    profiles_by_place = {profile.place_id: profile for profile in ranked}
    classes = HorizonClasses(ranked[-1].campaign) if ranked and ranked[-1].described_horizons else None
    horizons_by_place = {place_id: _list_horizons(profile, classes) for place_id, profile in profiles_by_place.items()}
    return {
        scan.pk: horizon
        for scan, depth_cm in depths_cm.items()
        for horizon in horizons_by_place.get(scan.place_id, [])
        if horizon["top_cm"] <= depth_cm < horizon.get("bottom_cm", math.inf)
    }


def _list_horizons(profile: Observation, classes: HorizonClasses | None) -> list[Json]:
    """Return the horizons in the form of a label's. Described ones have no position in a photo."""
    if not profile.described_horizons or not classes:
        value = profile.label or profile.prediction
        return present_profile(value, profile.scale).get("horizons", []) if value else []
    sources = {"top_source": REPORTED, "bottom_source": REPORTED}
    return [
        {"label": classes.find_code(horizon), **get_reported_fields(horizon), **sources}
        for horizon in profile.described_horizons
    ]
