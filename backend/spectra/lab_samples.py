"""The samples and places that a lab sheet describes with its columns of place, depth and position."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from django.contrib.gis.geos import Point
from django.core.exceptions import ValidationError

from backend.campaigns.models import Campaign
from backend.core.bulk import update_rows
from backend.core.commands import format_validation_error
from backend.kinds.imports.items import ImportSourceError, Measurement, SampleLocation
from backend.kinds.spectrum.lab_layers import Depths
from backend.observations.codes import get_or_create_by_code, load_by_code
from backend.observations.metadata import get_position, normalise_code, validate_metadata
from backend.observations.models import Place, Sample
from backend.observations.place_positions import propagate_place_position
from backend.observations.samples import is_standard_code, propagate_sample_change
from backend.spectra.sample_layers import separate_layers
from ml.metadata import ObservationMetadata

POSITION_TOLERANCE_DEGREES = 0.001  # between the rows of one sample; about 100 m
_LOCATION_FIELDS = ("place", "top_cm", "bottom_cm", "position", "located_by", "is_located_by_scan")


@dataclass
class SamplePlan:
    """What storing a sheet's locations does."""

    measurements: Sequence[Measurement]  # with their final sample codes
    new_locations: dict[str, SampleLocation] = field(default_factory=dict)  # by code
    changes: list[tuple[Sample, SampleLocation]] = field(default_factory=list)  # with only the parts that change
    kept_codes: list[str] = field(default_factory=list)  # of samples whose location a person gave differently
    layer_codes: list[str] = field(default_factory=list)  # those that were composed of a site's code and a layer


def plan_samples(campaign: Campaign, measurements: Sequence[Measurement], *, is_replacement: bool) -> SamplePlan:
    """Give each layer its own sample code, and compare the locations of `measurements` with the stored samples."""
    if not any(measurement.location for measurement in measurements):
        return SamplePlan(measurements)
    measurements, layer_codes = separate_layers(campaign, measurements, is_replacement=is_replacement)
    plan = SamplePlan(measurements, layer_codes=layer_codes)
    locations = _collect_locations(measurements)
    samples = load_by_code(campaign.samples.select_related("place"), locations)
    for code, location in locations.items():
        if code not in samples:
            plan.new_locations[code] = location
            continue
        change, is_kept = _compare_location(samples[code], location)
        if change != SampleLocation():
            plan.changes.append((samples[code], change))
        if is_kept:
            plan.kept_codes.append(code)
    return plan


def store_samples(campaign: Campaign, plan: SamplePlan) -> None:
    """Create and update the samples and places of `plan`."""
    places = _store_places(campaign, plan)
    namesakes = load_by_code(campaign.places.all(), [code for code, new in plan.new_locations.items() if not new.place])
    new_samples = {}
    for code, location in plan.new_locations.items():
        sample = Sample(campaign=campaign, code=code, place=namesakes.get(code), is_standard=is_standard_code(code))
        _apply_location(sample, location, places)
        new_samples[code] = sample
    get_or_create_by_code(Sample, campaign, new_samples)

    moves = [(sample.position, _apply_location(sample, change, places)) for sample, change in plan.changes]
    update_rows([sample for _, sample in moves], _LOCATION_FIELDS)
    _locate_places([*((None, sample) for sample in new_samples.values()), *moves])
    scanned_samples = Sample.objects.filter(pk__in=[sample.pk for _, sample in moves], observations__isnull=False)
    for sample in scanned_samples.distinct():
        propagate_sample_change(sample)


def _collect_locations(measurements: Iterable[Measurement]) -> dict[str, SampleLocation]:
    """Return the validated location of each sample that has a place, a depth or a position."""
    first_results: dict[tuple[str, SampleLocation], Measurement] = {}
    for result in measurements:
        if result.location:
            first_results.setdefault((result.sample, result.location), result)
    locations: dict[str, SampleLocation] = {}
    for (code, location), result in first_results.items():
        _validate_location(code, location, result.line)
        first = locations.get(code, SampleLocation())
        place = normalise_code(location.place)
        if (first.place and place and first.place.upper() != place.upper()) or _are_apart(first, location):
            raise ImportSourceError(
                f'Line {result.line}: an earlier row gives the sample "{code}" another place or position. '
                "Give each sample its own code.",
                option="column",
            )
        position = first.position or location.position
        locations[code] = SampleLocation(first.place or place, location.top_cm, location.bottom_cm, position)
    return {code: location for code, location in locations.items() if location != SampleLocation()}


def _are_apart(first: SampleLocation, second: SampleLocation) -> bool:
    if not first.position or not second.position:
        return False
    return math.dist(first.position, second.position) > POSITION_TOLERANCE_DEGREES


def _validate_location(code: str, location: SampleLocation, line: int) -> None:
    try:
        validate_metadata(_build_metadata(location) | {"sample": code})
    except ValidationError as error:
        raise ImportSourceError(f"Line {line}: {format_validation_error(error)}") from error


def _build_metadata(location: SampleLocation) -> ObservationMetadata:
    metadata = ObservationMetadata(place=location.place, top_cm=location.top_cm, bottom_cm=location.bottom_cm)
    if location.position:
        metadata["longitude"], metadata["latitude"] = location.position
    return metadata


def _compare_location(sample: Sample, location: SampleLocation) -> tuple[SampleLocation, bool]:
    """Return the parts of `location` to store, and whether another part differs from the sample's.

    A sheet corrects what an import gave. It only completes what a person recorded.
    """
    stored_parts = {
        "place": sample.place.code.upper() if sample.place else None,
        "depths": _get_depths(sample),
        "position": sample.position.coords if sample.position else None,
    }
    parts = {"place": location.place.upper(), "depths": _get_depths(location), "position": location.position}
    different = {name for name, part in parts.items() if part and part != stored_parts[name]}
    is_imported = not sample.recorded_by_id and not sample.located_by_id
    changed = {name for name in different if is_imported or not stored_parts[name]}
    change = SampleLocation(
        place=location.place if "place" in changed else "",
        top_cm=location.top_cm if "depths" in changed else None,
        bottom_cm=location.bottom_cm if "depths" in changed else None,
        position=location.position if "position" in changed else None,
    )
    return change, changed != different


def _get_depths(source: Sample | SampleLocation) -> Depths | None:
    return None if source.top_cm is None and source.bottom_cm is None else (source.top_cm, source.bottom_cm)


def _apply_location(sample: Sample, location: SampleLocation, places: Mapping[str, Place]) -> Sample:
    """Set the parts that `location` has on `sample`, and return it unsaved."""
    if location.place:
        sample.place = places[location.place]
    if _get_depths(location):
        sample.top_cm = location.top_cm
        sample.bottom_cm = location.bottom_cm
    if position := get_position(_build_metadata(location)):
        sample.position = position
        sample.located_by = None
        sample.is_located_by_scan = False
    return sample


def _store_places(campaign: Campaign, plan: SamplePlan) -> dict[str, Place]:
    """Return the places by code. A new one takes its first sample's position, or that of an imported namesake."""
    positions: dict[str, Point | None] = {}
    for location in (*plan.new_locations.values(), *(change for _, change in plan.changes)):
        if location.place and not positions.get(location.place):
            positions[location.place] = get_position(_build_metadata(location))
    namesakes = load_by_code(campaign.samples.all(), [code for code, position in positions.items() if not position])
    positions |= {code: sample.position for code, sample in namesakes.items() if not sample.located_by_id}
    new_places = {code: Place(campaign=campaign, code=code, position=position) for code, position in positions.items()}
    return get_or_create_by_code(Place, campaign, new_places)


def _locate_places(moves: Iterable[tuple[Point | None, Sample]]) -> None:
    """Move each imported place that has no position, or its sample's previous one, to that sample.

    A member's place is left as it is: its creator would see the position exactly, and anyone can name any code.
    """
    moved_places: dict[int, Place] = {}
    for previous_position, sample in moves:
        place = sample.place
        if not place or place.created_by_id or not sample.position or sample.located_by_id:
            continue
        if not place.position or (previous_position and place.position == previous_position != sample.position):
            place.position = sample.position
            moved_places.setdefault(place.pk, place)
    update_rows(list(moved_places.values()), ["position"])
    for place in Place.objects.filter(pk__in=moved_places, observations__isnull=False).distinct():
        propagate_place_position(place)
