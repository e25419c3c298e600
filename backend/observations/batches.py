"""Stores, amends and excludes many imported observations with a few statements.

The rules are those of submission.py, metadata.py and state.py. The observations of one call belong to one campaign
and kind, and have no sender. Call the functions that write in a transaction.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from django.contrib.gis.db.models import GeometryField
from django.contrib.gis.geos import Point
from django.db.models import Q, prefetch_related_objects
from django.utils import timezone

from backend.campaigns.models import Campaign
from backend.core.bulk import allocate_ids, insert_rows, update_rows
from backend.kinds import KINDS
from backend.observations import files
from backend.observations.codes import get_or_create_by_code
from backend.observations.metadata import (
    finalise_position,
    get_new_place_position,
    normalise_code,
    resolve_reported_fields,
)
from backend.observations.models import Amendment, Observation, ObservationFile, Place, Sample, Source
from backend.observations.place_positions import propagate_place_position
from backend.observations.places import get_or_create_place
from backend.observations.samples import is_standard_code
from backend.observations.state import set_derived_fields, set_received_state
from backend.observations.submission import (
    InspectedFile,
    Submission,
    build_file_rows,
    build_observation,
    inspect_submission,
)
from ml.contract import Json
from ml.metadata import ObservationMetadata

type Resolved = Sequence[tuple[Observation, ObservationMetadata]]  # each with its merged metadata

_STORED_FIELDS = [field for field in Observation._meta.concrete_fields if not field.generated and not field.primary_key]


@dataclass(frozen=True)
class InspectedSubmission:
    submission: Submission
    uploads: Sequence[InspectedFile]
    observation: Observation  # unsaved, with the fields that need no query
    metadata: ObservationMetadata  # of the submission and its files


def prepare_submission(campaign: Campaign, submission: Submission, attributes: Json) -> InspectedSubmission:
    """Validate `submission`, whose parsed answers are `attributes`. Without files, this makes no query."""
    uploads = inspect_submission(campaign, submission)
    observation = build_observation(campaign, None, submission, uploads)
    observation.attributes = attributes
    observation.received_at = timezone.now()
    metadata = resolve_reported_fields(observation, [upload.info.metadata for upload in uploads], [])
    return InspectedSubmission(submission, uploads, observation, metadata)


def build_observations(campaign: Campaign, submissions: Sequence[InspectedSubmission]) -> list[Observation]:
    """Return the resolved observations, with IDs, for `insert_observations`. Their places and samples are stored."""
    if not submissions:
        return []
    resolved = [(inspected.observation, inspected.metadata) for inspected in submissions]
    observations = [inspected.observation for inspected in submissions]
    allocate_ids(observations)
    _resolve_places(campaign, resolved)
    _resolve_samples(campaign, resolved)
    KINDS[observations[0].kind].hooks.after_batch_resolved(resolved)
    for observation in observations:
        finalise_position(observation)
    return observations


@contextmanager
def store_files(submissions: Sequence[InspectedSubmission]) -> Iterator[None]:
    """Store the files of `submissions`, after `build_observations`. The disk works while the block runs."""
    contents = []
    for inspected in submissions:
        if inspected.uploads:
            rows = build_file_rows(inspected.observation, inspected.uploads, inspected.submission)
            contents += [(row, upload.file) for row, upload in zip(rows, inspected.uploads, strict=True)]
    with files.store_originals_in_background(contents):
        insert_rows([row for row, _ in contents])
        yield


def insert_observations(observations: Sequence[Observation], while_waiting: Callable[[], None]) -> None:
    """Insert the result of `build_observations`. `while_waiting` is as in `insert_rows`."""
    for observation in observations:
        set_received_state(observation, [])
        set_derived_fields(observation)
    insert_rows(observations, while_waiting)


def lock_observations(campaign: Campaign, ids: Collection[int]) -> dict[int, Observation]:
    """Load and lock those of the observations `ids` that exist."""
    rows = campaign.observations.select_for_update(no_key=True).filter(pk__in=ids).defer("cell").order_by("pk")
    return {observation.pk: observation for observation in rows}


def lock_and_refresh(observations: Mapping[int, Observation]) -> dict[int, Observation]:
    """Lock `observations`, given by ID, and reload all but their relations and geometries. Omit any that are erased."""
    names = [field.name for field in _STORED_FIELDS if not field.is_relation and not isinstance(field, GeometryField)]
    rows = Observation.objects.select_for_update(no_key=True).filter(pk__in=observations).order_by("pk")
    refreshed = {}
    for row in rows.values("id", *names):
        refreshed[row["id"]] = observations[row["id"]]
        vars(refreshed[row["id"]]).update(row)
    return refreshed


def set_exclusions(exclusions: Sequence[tuple[Observation, str]]) -> None:
    """Exclude each locked observation for its reason, or include it again if that is empty."""
    for observation, reason in exclusions:
        observation.excluded = reason
        observation.excluded_by_id = None
    observations = [observation for observation, _ in exclusions]
    update_rows(observations, ["excluded", "excluded_by"])
    prefetch_related_objects(observations, "sample")
    for observation in observations:
        KINDS[observation.kind].hooks.after_exclusion_change(observation)


def amend_observations(amendments: Sequence[Amendment]) -> None:
    """Store and apply `amendments`, which are valid. Each is the only one for its observation, which is locked."""
    if not amendments:
        return
    insert_rows(amendments)
    observations = [amendment.observation for amendment in amendments]
    previous_positions = [observation.position for observation in observations]
    resolved = _resolve_stored(observations)
    campaign = observations[0].campaign
    _resolve_places(campaign, resolved)
    _move_places(observations, previous_positions)
    _resolve_samples(campaign, resolved)
    hooks = KINDS[observations[0].kind].hooks
    for observation, metadata in resolved:
        hooks.after_metadata_resolved(observation, metadata, is_amended=True)
        finalise_position(observation)
        set_derived_fields(observation)
    update_rows(observations, [field.name for field in _STORED_FIELDS])
    for observation in observations:
        hooks.after_amendment(observation)


def _resolve_stored(observations: Sequence[Observation]) -> Resolved:
    """Resolve `observations` again from their stored files and amendments, and clear their places and samples."""
    ids = [observation.pk for observation in observations]
    file_metadata = defaultdict(list)
    for pk, metadata in ObservationFile.objects.filter(observation__in=ids).values_list("observation", "metadata"):
        file_metadata[pk].append(metadata)
    amendments = defaultdict(list)
    for pk, changes in Amendment.objects.filter(observation__in=ids).values_list("observation", "changes"):
        amendments[pk].append(changes)
    resolved = []
    for observation in observations:
        observation.place = None
        observation.sample = None
        metadata = resolve_reported_fields(observation, file_metadata[observation.pk], amendments[observation.pk])
        resolved.append((observation, metadata))
    return resolved


def _resolve_places(campaign: Campaign, resolved: Resolved) -> None:
    new_places: dict[str, Place] = {}
    references = []
    for observation, metadata in resolved:
        code = normalise_code(metadata.get("place"))
        if not code:
            continue
        if place_id := metadata.get("place_id"):
            position = get_new_place_position(observation)
            observation.place, _ = get_or_create_place(campaign, code, place_id, position, None)
            continue
        references.append((observation, code))
        if code not in new_places:
            new_places[code] = Place(campaign=campaign, code=code, position=get_new_place_position(observation))
    places = get_or_create_by_code(Place, campaign, new_places)
    for observation, code in references:
        observation.place = places[code]


def _resolve_samples(campaign: Campaign, resolved: Resolved) -> None:
    new_samples: dict[str, Sample] = {}
    references = []
    for observation, metadata in resolved:
        if code := normalise_code(metadata.get("sample")):
            references.append((observation, code))
            if code not in new_samples:
                is_standard = is_standard_code(code)
                new_samples[code] = Sample(
                    campaign=campaign, code=code, place=observation.place, is_standard=is_standard
                )
    samples = get_or_create_by_code(Sample, campaign, new_samples)
    prefetch_related_objects(list(samples.values()), "place")
    for observation, code in references:
        observation.sample = samples[code]


def _move_places(observations: Sequence[Observation], previous_positions: Sequence[Point | None]) -> None:
    """Move each place that an import created at a position which is now corrected."""
    moved_places = {}
    for observation, previous_position in zip(observations, previous_positions, strict=True):
        place = observation.place
        position = get_new_place_position(observation)
        if place and position and not place.created_by_id and position != previous_position == place.position:
            place.position = position
            moved_places[place.pk] = place
    update_rows(list(moved_places.values()), ["position"])
    inheritors = Observation.objects.filter(Q(position=None) | Q(position_source=Source.PLACE), place__in=moved_places)
    for place_id in set(inheritors.values_list("place", flat=True)):
        propagate_place_position(moved_places[place_id])
