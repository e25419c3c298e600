"""A profile's horizons with their lab values, as a member may view them."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NotRequired, cast

from backend.campaigns.models import Member
from backend.kinds.profile import PROFILE
from backend.kinds.profile.depths import REPORTED, present_profile
from backend.kinds.site import SITE
from backend.labels.models import Vote
from backend.observations.models import Observation
from backend.observations.visibility import get_visible_observations, get_visible_samples, redact_horizon
from backend.profiles.horizon_classes import HorizonClasses
from backend.profiles.horizon_values import HorizonValue, SampledLayer, join_values
from backend.spectra.sample_values import load_sample_values
from ml.types.descriptions import DescribedHorizon
from ml.types.horizons import Horizon

MODEL_SOURCE = "model"


class ProfileHorizon(DescribedHorizon):
    """A described, labelled or predicted horizon. Its `label` is a class code, unless the campaign lacks the class."""

    source: str  # as `Profile.source`
    name: NotRequired[str]  # of its class
    top_source: str  # "stated" or "estimated from the photo"
    bottom_source: NotRequired[str]
    colour_source: NotRequired[str]
    properties: dict[str, HorizonValue]  # by property code


@dataclass(frozen=True)
class Profile:
    soil_class: str  # its own, or else that of a site at its place
    source: str  # of the horizons: "field" for a description, "model", or the source of the label
    horizons: list[ProfileHorizon]  # empty if their depths are unknown
    layers: Sequence[SampledLayer]  # the analysed samples of its place, from the top
    property_names: Mapping[str, str]  # by code, for the properties in `layers`, in the campaign's order


def load_profiles(member: Member, observations: Iterable[Observation]) -> dict[int, Profile]:
    """Return a Profile for each profile in `observations`, by primary key, with a constant number of queries.

    `observations` must be visible to `member`. A description takes precedence over a label, and that over a prediction.
    """
    profiles = [observation for observation in observations if observation.kind == PROFILE.name]
    if not profiles:
        return {}
    classes = HorizonClasses(member.campaign)
    layers_by_place = _load_layers(member, {profile.place_id for profile in profiles if profile.place_id})
    properties = member.campaign.get_properties() if layers_by_place else {}
    site_classes = _load_site_classes(member, {row.place_id for row in profiles if row.place_id and not row.soil_class})
    records = {}
    for observation in profiles:
        layers = layers_by_place.get(observation.place_id or 0, [])
        codes = {code for layer in layers for code in layer.values}
        horizons = _build_horizons(observation, classes, layers)
        records[observation.pk] = Profile(
            soil_class=observation.soil_class or site_classes.get(observation.place_id, ""),
            source=_get_source(observation),
            horizons=[cast(ProfileHorizon, redact_horizon(member, observation, dict(row))) for row in horizons],
            layers=layers,
            property_names={code: properties[code].name for code in properties if code in codes},
        )
    return records


def _load_layers(member: Member, place_ids: Collection[int]) -> dict[int, list[SampledLayer]]:
    """Return the lab values that `member` may view by place, for samples with both depths."""
    if not place_ids:
        return {}
    samples = get_visible_samples(member).filter(place__in=place_ids, analysis__is_included=True)
    samples = samples.order_by("top_cm", "bottom_cm", "id")
    values_by_sample = load_sample_values(member, samples)
    layers_by_place = defaultdict(list)
    for sample in samples:
        lab_values = {code: value for code, value in values_by_sample[sample.pk].items() if value["source"] == "lab"}
        if lab_values and sample.place_id and sample.top_cm is not None and sample.bottom_cm is not None:
            layers_by_place[sample.place_id].append(SampledLayer(sample.top_cm, sample.bottom_cm, lab_values))
    return layers_by_place


def _load_site_classes(member: Member, place_ids: Collection[int]) -> dict[int | None, str]:
    """Return the soil's name by place, for the classified sites that `member` may view."""
    sites = get_visible_observations(member).filter_included().filter(kind=SITE.name, place__in=place_ids)
    codes = dict(sites.exclude(current_class="").order_by("id").values_list("place", "current_class"))
    names = member.campaign.get_vocabulary(SITE.name) if codes else {}
    return {place_id: names.get(code, code) for place_id, code in codes.items()}


def _get_source(observation: Observation) -> str:
    if observation.described_horizons or observation.is_description_only:
        return Vote.Source.FIELD.value
    return observation.label["source"] if observation.label else MODEL_SOURCE


def _build_horizons(
    observation: Observation, classes: HorizonClasses, layers: Sequence[SampledLayer]
) -> list[ProfileHorizon]:
    source = _get_source(observation)
    horizons = [_convert_described(horizon, source) for horizon in observation.described_horizons]
    horizons = horizons or [_convert_drawn(horizon, source) for horizon in _list_drawn_horizons(observation)]
    for index, horizon in enumerate(horizons):
        if code := classes.find_code(horizon):
            horizon["label"] = code
            horizon["name"] = classes.names[code]
        next_top_cm = horizons[index + 1]["top_cm"] if index + 1 < len(horizons) else math.inf
        horizon["properties"] = join_values(horizon["top_cm"], horizon.get("bottom_cm", next_top_cm), layers)
    return horizons


def _list_drawn_horizons(observation: Observation) -> list[Horizon]:
    """Return the horizons of the photo's label or prediction, if they have depths."""
    value = observation.label or observation.prediction
    if not value or "not_a_pit" in value.get("flags", ()):
        return []
    horizons = present_profile(value, observation.scale).get("horizons", [])
    return [horizon for horizon in horizons if "top_cm" in horizon]


def _convert_described(described: DescribedHorizon, source: str) -> ProfileHorizon:
    horizon: ProfileHorizon = {**described, "source": source, "top_source": REPORTED, "properties": {}}
    if "bottom_cm" in described:
        horizon["bottom_source"] = REPORTED
    if "colour" in described:
        horizon["colour_source"] = REPORTED
    return horizon


def _convert_drawn(drawn: Horizon, source: str) -> ProfileHorizon:
    horizon = ProfileHorizon(
        top_cm=drawn["top_cm"],
        bottom_cm=drawn["bottom_cm"],
        source=source,
        top_source=drawn["top_source"],
        bottom_source=drawn["bottom_source"],
        properties={},
    )
    if drawn["label"]:
        horizon["label"] = drawn["label"]
    if "designation" in drawn:
        horizon["designation"] = drawn["designation"]
    if "munsell" in drawn and drawn["munsell"]["colour"]:
        horizon["colour"] = drawn["munsell"]["colour"]
        horizon["colour_source"] = drawn["munsell"]["source"]
    if "munsell_dry" in drawn and drawn["munsell_dry"]["colour"]:
        horizon["colour_dry"] = drawn["munsell_dry"]["colour"]
    if boundary := drawn.get("boundary"):
        horizon["boundary_topography"] = boundary["shape"]
        horizon["boundary_distinctness"] = boundary["distinctness"]
    return horizon
