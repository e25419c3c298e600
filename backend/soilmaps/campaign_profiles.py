"""A campaign's analysed samples, grouped into profiles for the depth splines."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from django.contrib.gis.geos import Point

from backend.campaigns.models import Campaign
from backend.observations.models import Sample
from backend.soilmaps.selection import Selection
from backend.soilmaps.stock_inputs import find_stock_input
from backend.soilmaps.targets import find_property, is_stock_target
from backend.soilmaps.training_points import IS_TEST_FILTER, iter_lab_values, select_observations
from ml.io.errors import InputError
from ml.io.grid import WGS84
from ml.soilmaps.data.labelled_points import TEST, TRAIN, LabelledPoints
from ml.soilmaps.depths.carbon_stock import StockInput
from ml.soilmaps.depths.interval_points import LayeredProfile, ProfileSet
from ml.soilmaps.depths.splines import DepthLayer


class _LocatedLayer(NamedTuple):
    position: Point
    key: str  # of `LayeredProfile.layers`
    layer: DepthLayer


def load_interval_points(campaign: Campaign, target: str, selection: Selection, smoothing: float) -> LabelledPoints:
    """Return a point for each profile, with its `target` over the depth interval of `selection`."""
    if is_stock_target(target):
        return _load_stock_points(campaign, selection)
    soil_property = find_property(target, campaign.get_properties())
    if not soil_property:
        raise InputError(f'The campaign no longer has the property "{target}".')
    code = soil_property.code
    profiles, _ = _load_profiles(campaign, {code: (code, 1)}, selection)
    return profiles.build_mean_points(code, soil_property.unit, selection.top_cm, selection.bottom_cm, smoothing)


def _load_stock_points(campaign: Campaign, selection: Selection) -> LabelledPoints:
    """A profile without lab values of coarse fragments takes those of its place's description."""
    properties = campaign.get_properties()
    inputs = {code: stock_input for code in properties if (stock_input := find_stock_input(properties[code]))}
    profiles, place_ids = _load_profiles(campaign, inputs, selection)
    described_layers = _load_described_fragments(campaign, selection)
    for profile, place_id in zip(profiles.profiles, place_ids, strict=True):
        if not profile.layers[StockInput.COARSE_FRAGMENTS]:
            profile.layers[StockInput.COARSE_FRAGMENTS] = described_layers.get(place_id, [])
    return profiles.build_stock_points(selection.top_cm, selection.bottom_cm)


def _load_profiles(
    campaign: Campaign, conversions: Mapping[str, tuple[str, float]], selection: Selection
) -> tuple[ProfileSet, list[int | None]]:
    """Return the profiles, and the place ID of each. `conversions` has a key and a factor by property code."""
    excluded_samples: dict[Sample, str] = {}
    layers_by_site: dict[int | Point, list[_LocatedLayer]] = defaultdict(list)  # by place ID, or else by position
    for code, (key, factor) in conversions.items():
        for sample, value in iter_lab_values(campaign, code, selection):
            position = sample.effective_position
            if value is None:
                excluded_samples[sample] = "results above the lab's range"
            elif not position:
                excluded_samples[sample] = "samples without a position"
            elif sample.top_cm is None or sample.bottom_cm is None or sample.top_cm >= sample.bottom_cm:
                excluded_samples[sample] = "samples without a depth interval"
            else:
                layer = DepthLayer(sample.top_cm, sample.bottom_cm, value * factor)
                layers_by_site[sample.place_id or position].append(_LocatedLayer(position, key, layer))

    test_place_ids = set(campaign.observations.filter_usable().filter(IS_TEST_FILTER).values_list("place", flat=True))
    profiles = []
    place_ids = []
    for site, site_layers in layers_by_site.items():
        for group in _split_by_position(site_layers):
            position = min(group, key=lambda row: row.layer).position
            profile = LayeredProfile(position.x, position.y, TEST if site in test_place_ids else TRAIN)
            for row in group:
                profile.layers[row.key].append(row.layer)
            profiles.append(profile)
            place_ids.append(site if isinstance(site, int) else None)
    return ProfileSet(profiles, WGS84, Counter(excluded_samples.values())), place_ids


def _split_by_position(rows: Sequence[_LocatedLayer]) -> Iterator[Sequence[_LocatedLayer]]:
    """A place is one profile, although its samples' GPS fixes differ, unless it has a depth at several positions."""
    ordered = sorted(rows, key=lambda row: (row.key, row.layer))
    has_repeated_depth = any(
        upper.key == lower.key and upper.position != lower.position and lower.layer.top_cm < upper.layer.bottom_cm
        for upper, lower in pairwise(ordered)
    )
    groups: dict[Point | None, list[_LocatedLayer]] = defaultdict(list)
    for row in rows:
        groups[row.position if has_repeated_depth else None].append(row)
    yield from groups.values()


def _load_described_fragments(campaign: Campaign, selection: Selection) -> dict[int | None, list[DepthLayer]]:
    """Return the coarse fragments in the newest description of each place that states any, by place ID."""
    observations = select_observations(campaign, selection).exclude(described_horizons=[]).exclude(place=None)
    layers_by_place: dict[int | None, list[DepthLayer]] = {}
    for place_id, horizons in observations.values_list("place", "described_horizons").iterator():
        layers = [
            DepthLayer(horizon["top_cm"], horizon["bottom_cm"], horizon["coarse_fragments_pct"])
            for horizon in horizons
            if "bottom_cm" in horizon and "coarse_fragments_pct" in horizon
        ]
        if layers:
            layers_by_place[place_id] = layers
    return layers_by_place
