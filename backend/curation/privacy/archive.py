"""The zip archive in which a data subject receives their data. Its file names and JSON keys are public."""

import json
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from itertools import batched
from typing import Any, TypedDict

from django.core.serializers.json import DjangoJSONEncoder
from django.db.models import Model
from django.utils.text import get_valid_filename

from backend.campaigns.models import Member
from backend.core import storage
from backend.core.streaming import stream_zip
from backend.curation.privacy.ownership import DataSubject, PersonalData, get_personal_data
from backend.kinds import KINDS
from backend.labels.models import Vote
from backend.observations.models import Observation, Place, Sample
from backend.observations.visibility import can_archive_position, get_archived_label
from ml.contract import Json
from ml.metadata import ObservationMetadata

BATCH_SIZE = 200


class PositionRecord(TypedDict):
    latitude: float
    longitude: float


class PlaceRecord(TypedDict):
    code: str
    position: PositionRecord | None
    farmer: str
    consented_at: datetime | None


class SampleRecord(TypedDict):
    code: str
    position: PositionRecord | None
    top_cm: float | None
    bottom_cm: float | None


class AccountRecord(TypedDict, total=False):
    """Present only for a member."""

    name: str
    user: str
    email: str


class SubjectRecord(AccountRecord):
    """The content of `about.json`."""

    campaign: str
    places: list[PlaceRecord]
    samples: list[SampleRecord]
    lab_results: list[Mapping[str, Any]]


class ObservationRecord(TypedDict):
    """The content of `UUID/observation.json`."""

    label: Json | None  # as the kind presents it
    prediction: Json | None
    kind: str
    as_sent: ObservationMetadata
    position: PositionRecord | None
    observed_at: datetime | None
    received_at: datetime
    answers: Json  # to the campaign's questions
    amendments: list[Mapping[str, Any]]
    opinions: list[Mapping[str, Any]]  # the sender's votes
    is_reference_photo: bool  # a curator chose it as an example for all members


def stream_archive(subject: DataSubject) -> Iterator[bytes]:
    """Return the chunks of a zip with the subject's original files, and their records as JSON."""
    return stream_zip(_iter_entries(subject))


def _iter_entries(subject: DataSubject) -> Iterator[tuple[str, bytes]]:
    """Yield each entry's name and content, loading one file at a time."""
    data = get_personal_data(subject)
    yield "about.json", _encode_json(_serialize_subject(subject, data))
    for observation in _iter_observations(data):
        yield f"{observation.uuid}/observation.json", _encode_json(_serialize_observation(observation, subject))
        for file in observation.files.all():
            file_name = get_valid_filename(f"{file.number}-{file.name}")
            yield f"{observation.uuid}/{file_name}", storage.read_bytes(file.path)


def _iter_observations(data: PersonalData) -> Iterator[Observation]:
    """Yield the observations with their related rows. No cursor stays open while a slow client downloads."""
    observations = Observation.objects.select_related("sample", "reference_photo").order_by("pk")
    observations = observations.prefetch_related("files", "amendments", "votes")
    for ids in batched(data.observations.order_by("pk").values_list("pk", flat=True), BATCH_SIZE, strict=False):
        yield from observations.filter(pk__in=ids)


def _encode_json(record: SubjectRecord | ObservationRecord) -> bytes:
    return json.dumps(record, cls=DjangoJSONEncoder, ensure_ascii=False, indent=1).encode()


def _serialize_subject(subject: DataSubject, data: PersonalData) -> SubjectRecord:
    account: AccountRecord = {}
    if isinstance(subject, Member):
        account = {"name": subject.name, "user": subject.user.username, "email": subject.user.email}
    lab_results = data.lab_results.values(
        "code", "property__name", "qualifier", "value", "property__unit", "batch__state"
    )
    return {
        **account,
        "campaign": data.campaign.name,
        "places": [_serialize_place(place) for place in data.places],
        "samples": [_serialize_sample(sample, subject) for sample in data.samples],
        "lab_results": list(lab_results),
    }


def _serialize_position(row: Observation | Place | Sample) -> PositionRecord | None:
    return {"latitude": row.position.y, "longitude": row.position.x} if row.position else None


def _serialize_place(place: Place) -> PlaceRecord:
    return {
        "code": place.code,
        "position": _serialize_position(place),
        "farmer": place.farmer,
        "consented_at": place.consented_at,
    }


def _serialize_sample(sample: Sample, subject: DataSubject) -> SampleRecord:
    position = _serialize_position(sample) if can_archive_position(subject, sample) else None
    return {"code": sample.code, "position": position, "top_cm": sample.top_cm, "bottom_cm": sample.bottom_cm}


def _serialize_observation(observation: Observation, subject: DataSubject) -> ObservationRecord:
    kind = KINDS[observation.kind]
    label = get_archived_label(subject, observation)
    prediction = observation.prediction
    sender_votes = [
        vote
        for vote in observation.votes.all()
        if vote.source == Vote.Source.CONTRIBUTOR and vote.voter_id == observation.sender_id
    ]
    return {
        "label": label and kind.outputs.present(label, observation.scale),
        "prediction": prediction and kind.outputs.present(prediction, observation.scale),
        "kind": observation.kind,
        "as_sent": observation.metadata,
        "position": _serialize_position(observation) if can_archive_position(subject, observation) else None,
        "observed_at": observation.observed_at,
        "received_at": observation.received_at,
        "answers": observation.attributes,
        "amendments": _serialize_fields(observation.amendments.all(), "changes", "reason", "created_at"),
        "opinions": _serialize_fields(sender_votes, "value", "note", "created_at"),
        "is_reference_photo": hasattr(observation, "reference_photo"),
    }


def _serialize_fields(rows: Iterable[Model], *field_names: str) -> list[Mapping[str, Any]]:
    return [{name: getattr(row, name) for name in field_names} for row in rows]
