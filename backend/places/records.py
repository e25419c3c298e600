"""A place's whole record, as a member may view it. The API, the admin's page and the report all start from it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from zoneinfo import ZoneInfo

from django.db.models.functions import Coalesce

from backend.campaigns.models import Member
from backend.kinds import KINDS
from backend.observations.models import Observation, Place, Sample
from backend.observations.visibility import get_place_observations, get_place_samples
from backend.places.advice import Advice, Adviser
from backend.places.ratings import SoilRater, SoilValue
from backend.places.soil_tests import order_by_relevance
from backend.profiles.records import Profile, load_profiles
from backend.soilmaps.models import SoilMap
from backend.soilmaps.results import MapPrediction, get_shown_maps, read_point_prediction
from backend.spectra.sample_values import SampleValue, load_sample_values
from ml.io.text import normalise_heading

ADVICE_PERIOD = timedelta(days=30)  # before the newest reliable leaf; older leaves give a place no advice
HEALTHY_CLASS = "healthy"


@dataclass(frozen=True)
class Visit:
    day: date  # in the campaign's time zone
    observations: list[Observation]


@dataclass(frozen=True)
class SampleRecord:
    sample: Sample
    values: list[SoilValue]

    @property
    def is_excluded(self) -> bool:
        """Whether its results do not count, because it is a standard or its scans are excluded."""
        return hasattr(self.sample, "analysis") and not self.sample.analysis.is_included


@dataclass(frozen=True)
class MappedSoil:
    prediction: MapPrediction
    value: SoilValue | None  # None for a map of classes


@dataclass(frozen=True)
class PlaceRecord:
    place: Place
    visits: list[Visit]  # the newest first
    profiles: dict[Observation, Profile]  # of the included observations, the newest first
    samples: list[SampleRecord]  # from the surface down
    mapped_soils: list[MappedSoil]
    advice: Advice
    is_advice_predicted: bool  # whether a leaf without a label contributed to it

    @property
    def observations(self) -> list[Observation]:
        return [observation for visit in self.visits for observation in visit.observations]


def load_place_records(member: Member, places: Sequence[Place]) -> list[PlaceRecord]:
    """Return the records of `places`, which must be visible to `member`, with a constant number of queries."""
    observations = get_place_observations(member, places).select_related("place", "sample")
    observations = observations.prefetch_related("files", "amendments")
    observations = observations.order_by(Coalesce("observed_at", "received_at").desc(), "-id")
    observations_by_place = defaultdict(list)
    for observation in observations:
        observations_by_place[observation.place_id].append(observation)
    profiles = load_profiles(member, [observation for observation in observations if not observation.excluded])
    rater = SoilRater(member.campaign)
    samples_by_place = _load_samples(member, places, rater)
    soil_maps = list(get_shown_maps(member.campaign))
    adviser = Adviser(member, [place.pk for place in places])

    records = []
    for place in places:
        place_observations = observations_by_place[place.pk]
        visits = _group_visits(place_observations, ZoneInfo(member.campaign.time_zone))
        leaves = _select_leaves_for_advice(adviser, visits)
        records.append(
            PlaceRecord(
                place=place,
                visits=visits,
                profiles={row: profiles[row.pk] for row in place_observations if row.pk in profiles},
                samples=samples_by_place[place.pk],
                mapped_soils=_read_mapped_soils(place, soil_maps, rater),
                advice=adviser.advise(place.pk, leaves),
                is_advice_predicted=_has_unconfirmed_class(leaves),
            )
        )
    return records


def _load_samples(member: Member, places: Sequence[Place], rater: SoilRater) -> dict[int | None, list[SampleRecord]]:
    samples = order_by_relevance(get_place_samples(member, places)).select_related("place", "analysis")
    values_by_sample = load_sample_values(member, samples)
    records = defaultdict(list)
    for sample in samples:
        values = [rater.rate_value(code, value) for code, value in values_by_sample[sample.pk].items()]
        records[sample.place_id].append(SampleRecord(sample, values))
    return records


def _read_mapped_soils(place: Place, soil_maps: Sequence[SoilMap], rater: SoilRater) -> list[MappedSoil]:
    mapped_soils = []
    for soil_map in soil_maps:
        prediction = place.position and read_point_prediction(soil_map, place.position.x, place.position.y)
        if not prediction:
            continue
        value = None
        if "value" in prediction:
            value = rater.rate_value(normalise_heading(soil_map.settings["target"]), _convert_prediction(prediction))
        mapped_soils.append(MappedSoil(prediction, value))
    return mapped_soils


def _convert_prediction(prediction: MapPrediction) -> SampleValue:
    return SampleValue(
        value=prediction["value"],
        unit=prediction["unit"],
        method="",
        qualifier="",
        source="model",
        batch="",
        low=prediction["low"],
        high=prediction["high"],
        flags=[],
        model=prediction["name"],
    )


def _group_visits(observations: Sequence[Observation], time_zone: ZoneInfo) -> list[Visit]:
    observations_by_day = defaultdict(list)
    for observation in observations:
        time = observation.observed_at or observation.received_at
        observations_by_day[time.astimezone(time_zone).date()].append(observation)
    return [Visit(day, day_observations) for day, day_observations in observations_by_day.items()]


def _select_leaves_for_advice(adviser: Adviser, visits: Sequence[Visit]) -> list[Observation]:
    """Return the recent leaves whose class is reliable. A healthy leaf counts only if no other shows a class."""
    dated_leaves = [
        (visit.day, observation)
        for visit in visits
        for observation in visit.observations
        if KINDS[observation.kind].advisor
        and not observation.excluded
        and adviser.policy.has_reliable_class(observation)
        and observation.current_class not in KINDS[observation.kind].labels.rejection_labels
    ]
    leaves = [leaf for day, leaf in dated_leaves if dated_leaves[0][0] - day <= ADVICE_PERIOD]
    return [leaf for leaf in leaves if leaf.current_class != HEALTHY_CLASS] or leaves


def _has_unconfirmed_class(leaves: Sequence[Observation]) -> bool:
    confirmed_classes = {leaf.current_class for leaf in leaves if leaf.is_confirmed}
    return any(leaf.current_class not in confirmed_classes for leaf in leaves)
