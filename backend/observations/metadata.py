"""Validates reported metadata, and resolves an observation's position, time, codes and scale from it.

Each value comes from the first source that reports it: amendments (newest first), the request, files, context photos.
The observation's kind may then adjust the result: a spectrum takes its sample's position unless its own is amended.
An observation that still has no position takes its place's.
"""

import math
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta, tzinfo
from typing import NamedTuple
from unicodedata import normalize
from zoneinfo import ZoneInfo

from django.contrib.gis.geos import Point
from django.core.exceptions import ValidationError
from django.utils.translation import gettext

from backend.kinds import KINDS
from backend.kinds.profile.descriptions import check_description
from backend.observations.models import CODE_LENGTH, Observation, Source
from backend.observations.place_positions import inherit_place_position
from backend.observations.places import get_or_create_place
from backend.observations.sample_recorders import claim_sample
from backend.observations.samples import get_or_create_sample
from ml.metadata import MAX_DEPTH_CM, MIN_SAMPLE_DEPTH_CM, ObservationMetadata, ProfileScale

MIN_TAPE_MARK_GAP = 0.05  # as a fraction of the image height
CLOCK_TOLERANCE = timedelta(minutes=10)
MIN_PLAUSIBLE_TIME = datetime(2001, 1, 1, tzinfo=UTC)  # clocks that lost power restart in 1970, 1980 or 2000
MAX_UTC_OFFSET = timedelta(hours=14)
TIME_MISMATCH_THRESHOLD = timedelta(hours=15)  # more than any UTC offset explains
MAX_CONTEXT_PHOTO_DISTANCE_M = 100
MAX_CONTEXT_PHOTO_DELAY = timedelta(hours=1)
METRES_PER_DEGREE = 111_195


class _Report(NamedTuple):
    source: Source
    metadata: ObservationMetadata


def validate_metadata(metadata: ObservationMetadata) -> None:
    """Raise ValidationError, with a message for each impossible value. Implausible values are only flagged, later."""
    errors = _check_position(metadata) | _check_time(metadata) | _check_codes(metadata) | _check_depths(metadata)
    errors |= check_description(metadata)
    if errors:
        raise ValidationError(errors)


def _check_position(metadata: ObservationMetadata) -> dict[str, str]:
    latitude = metadata.get("latitude")
    longitude = metadata.get("longitude")
    accuracy_m = metadata.get("accuracy_m") or 0
    errors = {}
    if (latitude is None) != (longitude is None) or ("latitude" in metadata) != ("longitude" in metadata):
        errors["latitude" if latitude is None else "longitude"] = "Give latitude and longitude together."
    # The comparisons are negated so that NaN fails them.
    if latitude is not None and not abs(latitude) <= 90:
        errors["latitude"] = f"Must be between -90 and 90, got {latitude}. Are latitude and longitude swapped?"
    if longitude is not None and not abs(longitude) <= 180:
        errors["longitude"] = f"Must be between -180 and 180, got {longitude}."
    if not 0 <= accuracy_m < math.inf:
        errors["accuracy_m"] = f"Must be 0 or more metres, got {accuracy_m}."
    return errors


def _check_time(metadata: ObservationMetadata) -> dict[str, str]:
    observed_at = metadata.get("observed_at")
    if observed_at and not 1 < datetime.fromisoformat(observed_at).year < 9999:
        return {"observed_at": f"The year is out of range: expected 2 to 9998, got {observed_at}."}
    return {}


def _check_codes(metadata: ObservationMetadata) -> dict[str, str]:
    errors: dict[str, str] = {}
    codes = {"place": metadata.get("place"), "sample": metadata.get("sample"), "instrument": metadata.get("instrument")}
    for field, code in codes.items():
        length = len(normalise_code(code)) if code else 0
        if length > CODE_LENGTH:
            errors[field] = gettext("A code has at most %(limit)s characters, got %(length)s.") % {
                "limit": CODE_LENGTH,
                "length": length,
            }
    if metadata.get("place_id") and not normalise_code(metadata.get("place")):
        errors["place"] = "place_id requires the place's code."
    return errors


def _check_depths(metadata: ObservationMetadata) -> dict[str, str]:
    errors = {}
    depth_cm = metadata.get("depth_cm")
    if depth_cm is not None and not 0 < depth_cm <= MAX_DEPTH_CM:
        message = gettext("Must be more than 0, and at most %(limit)s, got %(depth)s.")
        errors["depth_cm"] = message % {"limit": MAX_DEPTH_CM, "depth": depth_cm}

    sample_depths = [depth for depth in (metadata.get("top_cm"), metadata.get("bottom_cm")) if depth is not None]
    bounded_depths = [MIN_SAMPLE_DEPTH_CM, *sample_depths, MAX_DEPTH_CM]
    if bounded_depths != sorted(bounded_depths):
        errors["bottom_cm"] = gettext(
            "A sample's bottom lies below its top, and at most %(limit)s cm down. Got %(depths)s cm."
        ) % {"limit": MAX_DEPTH_CM, "depths": " - ".join(map(str, sample_depths))}

    if tape_marks := metadata.get("tape_marks"):
        (upper_fraction, upper_cm), (lower_fraction, lower_cm) = sorted(tape_marks)
        has_valid_fractions = 0 <= upper_fraction <= lower_fraction - MIN_TAPE_MARK_GAP <= 1 - MIN_TAPE_MARK_GAP
        has_valid_depths = -MAX_DEPTH_CM <= upper_cm < lower_cm <= MAX_DEPTH_CM
        if not (has_valid_fractions and has_valid_depths):
            errors["tape_marks"] = (
                f"Expected fractions of the height from 0 to 1, at least {MIN_TAPE_MARK_GAP} apart, "
                f"with the lower mark deeper. Got {tape_marks}."
            )
    return errors


def normalise_code(text: str | None) -> str:
    """Normalise whitespace and accents, which keyboards and spreadsheets encode in more than one way."""
    return " ".join(normalize("NFC", text or "").split())


def get_position(metadata: ObservationMetadata) -> Point | None:
    """Return the position in `metadata`, or None for (0, 0), which receivers report without a fix."""
    return Point(metadata["longitude"], metadata["latitude"], srid=4326) if _has_position(metadata) else None


def _has_position(metadata: ObservationMetadata) -> bool:
    return bool(metadata.get("latitude") or metadata.get("longitude"))


def resolve_metadata(
    observation: Observation,
    file_metadata: Sequence[ObservationMetadata],
    amendments: Sequence[ObservationMetadata] = (),
) -> None:
    """Set the observation's position, time, codes, scale and flags. Does not save it. `amendments` are oldest first."""
    merged = resolve_reported_fields(observation, file_metadata, amendments)
    _resolve_place_and_sample(observation, merged)
    KINDS[observation.kind].hooks.after_metadata_resolved(observation, merged, is_amended=bool(amendments))
    finalise_position(observation)


def resolve_reported_fields(
    observation: Observation, file_metadata: Sequence[ObservationMetadata], amendments: Sequence[ObservationMetadata]
) -> ObservationMetadata:
    """Set the fields that need no query, and return the metadata of all sources, merged."""
    reports = _list_reports(observation, file_metadata, amendments)
    merged: ObservationMetadata = {}
    for report in reversed(reports):
        if "place" in report.metadata:
            merged.pop("place_id", None)  # an amendment that gives only a code also replaces the request's place_id
        merged.update(report.metadata)
    context_photos = [metadata for metadata in file_metadata if metadata.get("is_witness")]

    _resolve_position(observation, reports)
    observation.flags = _resolve_time(observation, reports)
    observation.flags += _check_context_photos(observation, context_photos)
    observation.instrument = normalise_code(merged.get("instrument"))[:CODE_LENGTH]
    observation.soil_state = merged.get("soil_state") or ""
    observation.scale = _select_scale(reports)
    return merged


def finalise_position(observation: Observation) -> None:
    """Check the position against the campaign's area, or else inherit one. Call this after the kind's hook."""
    update_area_flag(observation)
    inherit_place_position(observation)


def get_new_place_position(observation: Observation) -> Point | None:
    """Return the position for a place that `observation` is the first to name."""
    return observation.position if observation.is_in_situ and not observation.excluded else None


def load_stored_metadata(observation: Observation) -> tuple[list[ObservationMetadata], list[ObservationMetadata]]:
    """Return the metadata of the observation's files, and that of its amendments."""
    file_metadata = list(observation.files.values_list("metadata", flat=True))
    amendments = list(observation.amendments.values_list("changes", flat=True))
    return file_metadata, amendments


def restore_reported_position(observation: Observation) -> None:
    """Set the position from the observation's metadata, ignoring its sample. Does not save."""
    _resolve_position(observation, _list_reports(observation, *load_stored_metadata(observation)))


def update_area_flag(observation: Observation) -> None:
    """Add or remove the flag `outside_area`. Does not save."""
    observation.flags = [flag for flag in observation.flags if flag != "outside_area"]
    area = observation.campaign.area
    if area and observation.position and not area.intersects(observation.position):
        observation.flags.insert(0, "outside_area")


def _list_reports(
    observation: Observation, file_metadata: Sequence[ObservationMetadata], amendments: Sequence[ObservationMetadata]
) -> list[_Report]:
    """Return the metadata of each source, in order of precedence."""
    ordered_metadata = sorted(file_metadata, key=lambda metadata: bool(metadata.get("is_witness")))
    return [
        *(_Report(Source.AMENDMENT, changes) for changes in reversed(amendments)),
        _Report(Source.REQUEST, observation.metadata),
        *(_Report(Source(metadata.get("source", Source.EXIF)), metadata) for metadata in ordered_metadata),
    ]


def _resolve_position(observation: Observation, reports: Sequence[_Report]) -> None:
    observation.position = None
    observation.accuracy_m = None
    observation.position_source = ""
    observation.has_third_party_position = False
    for source, metadata in reports:
        if _has_position(metadata):
            accuracy_m = metadata.get("accuracy_m") or 0
            # GeoDjango parses this text on the first access, which a bulk import seldom makes.
            observation.position = f"SRID=4326;POINT({metadata['longitude']} {metadata['latitude']})"
            observation.accuracy_m = accuracy_m if accuracy_m > 0 else None
            observation.position_source = source
            return
        if source == Source.AMENDMENT and "latitude" in metadata:
            return  # the amendment resets the position to unknown


def _resolve_time(observation: Observation, reports: Sequence[_Report]) -> list[str]:
    """Set the observation's time, and return its flags."""
    observation.observed_at = None
    observation.utc_offset_minutes = 0
    observation.time_source = ""
    timed_reports = [report for report in reports if "observed_at" in report.metadata]
    if not timed_reports:
        return []
    source, metadata = timed_reports[0]
    time_text = metadata["observed_at"]
    if time_text is None:
        return []

    time_zone = ZoneInfo(observation.campaign.time_zone)
    observed_at = _parse_time(time_text, time_zone)
    has_invalid_offset = abs(observed_at.utcoffset() or timedelta()) > MAX_UTC_OFFSET
    if has_invalid_offset:  # PostgreSQL rejects offsets of 16 hours or more
        observed_at = observed_at.astimezone(UTC)
    observation.observed_at = observed_at
    observation.utc_offset_minutes = (observed_at.utcoffset() or timedelta()) // timedelta(minutes=1)
    observation.time_source = source

    is_zone_assumed = datetime.fromisoformat(time_text).tzinfo is None
    future_tolerance = TIME_MISMATCH_THRESHOLD if is_zone_assumed else CLOCK_TOLERANCE
    time_texts = filter(None, (report.metadata["observed_at"] for report in timed_reports))
    conflicts_with_files = source == Source.REQUEST and any(
        abs(_parse_time(text, time_zone) - observed_at) > TIME_MISMATCH_THRESHOLD for text in time_texts
    )
    has_wrong_clock = observed_at < MIN_PLAUSIBLE_TIME or metadata.get("clock_is_doubtful")
    flags = []
    if is_zone_assumed:
        flags.append("time_zone_assumed")
    if observed_at > observation.received_at + future_tolerance:
        flags.append("time_in_future")
    if has_wrong_clock or conflicts_with_files or has_invalid_offset:
        flags.append("time_doubtful")
    return flags


def _parse_time(text: str, default_zone: tzinfo | None) -> datetime:
    time = datetime.fromisoformat(text)
    return time if time.tzinfo else time.replace(tzinfo=default_zone)


def _check_context_photos(observation: Observation, photos: Sequence[ObservationMetadata]) -> list[str]:
    """Return the flags for context photos that were taken at another time or position than the observation."""
    flags = []
    if any(_is_at_other_time(observation, photo) for photo in photos):
        flags.append("photo_at_other_time")
    if any(_is_at_other_position(observation, photo) for photo in photos):
        flags.append("photo_elsewhere")
    return flags


def _is_at_other_time(observation: Observation, photo: ObservationMetadata) -> bool:
    """A photo's time with no UTC offset may be in the observation's time zone or in the campaign's."""
    local_time = observation.local_time
    time_text = photo.get("observed_at")
    if not local_time or not time_text:
        return False
    time_zones = [local_time.tzinfo, ZoneInfo(observation.campaign.time_zone)]
    return all(abs(_parse_time(time_text, zone) - local_time) > MAX_CONTEXT_PHOTO_DELAY for zone in time_zones)


def _is_at_other_position(observation: Observation, photo: ObservationMetadata) -> bool:
    photo_position = get_position(photo)
    if not observation.position or not photo_position:
        return False
    tolerance_m = MAX_CONTEXT_PHOTO_DISTANCE_M + (observation.accuracy_m or 0) + (photo.get("accuracy_m") or 0)
    return _estimate_distance_m(observation.position, photo_position) > tolerance_m


def _estimate_distance_m(first: Point, second: Point) -> float:
    """Use the equirectangular approximation, which is accurate for short distances."""
    longitude_difference = (first.x - second.x + 180) % 360 - 180
    return METRES_PER_DEGREE * math.hypot(longitude_difference * math.cos(math.radians(first.y)), first.y - second.y)


def _resolve_place_and_sample(observation: Observation, merged: ObservationMetadata) -> None:
    """An unknown code creates the place or the sample, so that a client can name one while it is offline."""
    observation.place = None
    observation.sample = None
    campaign = observation.campaign
    if place_code := normalise_code(merged.get("place")):
        position = get_new_place_position(observation)
        place_id = merged.get("place_id")
        observation.place, _ = get_or_create_place(campaign, place_code, place_id, position, observation.sender)
    if sample_code := normalise_code(merged.get("sample")):
        observation.sample = get_or_create_sample(campaign, sample_code, observation.place)
        if not observation.excluded:
            claim_sample(observation.sample, observation.sender, observation)


def _select_scale(reports: Sequence[_Report]) -> ProfileScale:
    """Return the scale of the first report that has either key, so that an amendment replaces both."""
    scale: ProfileScale = {}
    for _, metadata in reports:
        if "tape_marks" in metadata or "depth_cm" in metadata:
            if metadata.get("tape_marks"):
                scale["tape_marks"] = metadata["tape_marks"]
            if metadata.get("depth_cm"):
                scale["depth_cm"] = metadata["depth_cm"]
            break
    return scale
