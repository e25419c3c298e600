"""Stores a submitted observation idempotently. Imports take the same steps in bulk: see batches.py."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Self
from uuid import UUID

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.core.files import File
from django.db import DatabaseError, IntegrityError, InterfaceError, transaction
from django.utils import timezone
from django.utils.translation import gettext, gettext_noop

from backend.campaigns import quotas
from backend.campaigns.models import Campaign, Member, Role
from backend.campaigns.questions import answers
from backend.core.bulk import build_row, insert_row
from backend.core.hashing import compute_digest
from backend.core.statements import execute_prepared
from backend.kinds import KINDS
from backend.kinds.base import MAX_FILE_BYTES, FileInfo
from backend.observations import files
from backend.observations.metadata import resolve_metadata, validate_metadata
from backend.observations.models import PRACTICE, Observation, ObservationFile
from backend.observations.state import mark_received
from ml.contract import Json, UnreadableFileError
from ml.metadata import ObservationMetadata

ERASED_MESSAGE = gettext_noop("This observation has been erased on request, and is not stored again.")


class ConflictError(Exception):
    """The id belongs to a submission with other content."""


class ErasedError(Exception):
    """The id belongs to an erased observation or place."""


class TooLargeError(ValidationError):
    """A file or request exceeds its size limit."""


@dataclass(frozen=True)
class Submission:
    uuid: UUID
    kind: str
    files: Sequence[File]
    metadata: ObservationMetadata = field(default_factory=ObservationMetadata)
    attributes: Json = field(default_factory=dict)  # the answers to the campaign's questions
    announced: Sequence[str] = ()  # the names of all its files, when they may come in several requests
    is_final: bool = False  # the sender cannot edit it, so invalid answers are stored unparsed instead of rejected
    is_practice: bool = False
    has_quota: bool = False

    def apply_member_policy(self, member: Member) -> Self:
        """Return a copy with the practice mode and the quota that apply to `member`."""
        is_practice = self.is_practice or member.is_practising
        return replace(self, is_practice=is_practice, has_quota=member.role == Role.CONTRIBUTOR)


@dataclass(frozen=True)
class InspectedFile:
    file: File
    name: str
    sha256: str
    info: FileInfo


def submit_observation(campaign: Campaign, sender: User | None, submission: Submission) -> tuple[Observation, bool]:
    """Store the observation, or recognise a resend. Return it, and whether it is new.

    The row and its files are durable once this returns.
    """
    uploads = inspect_submission(campaign, submission)
    with delete_files_on_error([submission.uuid]):
        return _save_submission(campaign, sender, submission, uploads)


@contextmanager
def delete_files_on_error(uuids: Sequence[UUID]) -> Iterator[None]:
    """Enclose the transaction that stores the observations `uuids`, because its rollback does not cover their files."""
    try:
        yield
    except Exception:
        with suppress(DatabaseError, InterfaceError, OSError):  # the next erasure deletes any that remain
            for uuid in uuids:
                files.delete_unreferenced_files(uuid)
        raise


def _save_submission(
    campaign: Campaign, sender: User | None, submission: Submission, uploads: list[InspectedFile]
) -> tuple[Observation, bool]:
    observation = build_observation(campaign, sender, submission, uploads)
    if not _is_stored_or_erased(submission.uuid):
        try:
            _save_new(observation, submission, uploads)
        except IntegrityError:  # a simultaneous resend waits on the unique index until the first commits
            if not _is_stored_or_erased(submission.uuid):
                raise
        else:
            return observation, True
    return _save_resend(observation, submission, uploads), False


@transaction.atomic
def _save_new(observation: Observation, submission: Submission, uploads: list[InspectedFile]) -> None:
    # Only a new submission is parsed, so that a resend is accepted even if the questions have changed.
    observation.attributes = parse_answers(observation.campaign, submission)
    observation.excluded = PRACTICE if submission.is_practice else ""
    observation.received_at = timezone.now()
    observation.file_list = []
    observation.amendment_list = []
    _save_with_uploads(observation, submission, uploads)


@transaction.atomic
def _save_resend(resent: Observation, submission: Submission, uploads: list[InspectedFile]) -> Observation:
    """Return the stored observation, with any announced files that `uploads` adds to it."""
    observation = Observation.objects.select_for_update(no_key=True).filter(uuid=resent.uuid).first()
    if not observation:
        raise ErasedError(gettext(ERASED_MESSAGE))
    if any(getattr(observation, name) != getattr(resent, name) for name in ("campaign_id", "sender_id", "fingerprint")):
        message = f"The id {resent.uuid} already names a different observation. Use a new id for new content."
        raise ConflictError(message)
    if new_uploads := _select_new_uploads(uploads, observation.file_list, submission):
        _save_with_uploads(observation, submission, new_uploads)
    return observation


def _save_with_uploads(observation: Observation, submission: Submission, uploads: list[InspectedFile]) -> None:
    """Add `uploads` to the observation, resolve it, and write its row once."""
    new_count = 0 if observation.pk else 1
    new_files = build_file_rows(observation, uploads, submission)
    observation.file_list = sorted(observation.file_list + new_files, key=lambda file: file.number)
    file_metadata = [file.metadata for file in observation.file_list]
    resolve_metadata(observation, file_metadata, [amendment.changes for amendment in observation.amendment_list])
    missing_names = set(submission.announced) - {file.name for file in observation.file_list}
    mark_received(observation, sorted(missing_names))
    if _is_erased(observation.uuid):  # this follows the insert, which waits for any concurrent erasure to commit
        raise ErasedError(gettext(ERASED_MESSAGE))

    usage = (observation.sender_id or 0, new_count, sum(file.size for file in new_files))
    if submission.has_quota:
        quotas.check_quota(observation.campaign, *usage)
    files.store_originals([(file, upload.file) for file, upload in zip(new_files, uploads, strict=True)])
    for file in new_files:
        file.observation = observation  # which has its primary key now
        insert_row(file)
    if submission.has_quota:
        quotas.record_usage(observation.campaign, *usage)


def _is_stored_or_erased(uuid: UUID) -> bool:
    sql = (
        "SELECT 1 FROM observations_observation WHERE uuid = %s "
        "UNION ALL SELECT 1 FROM observations_tombstone WHERE uuid = %s"
    )
    return bool(execute_prepared(sql, [uuid, uuid]))


def _is_erased(uuid: UUID) -> bool:
    return bool(execute_prepared("SELECT 1 FROM observations_tombstone WHERE uuid = %s", [uuid]))


def check_file_size(name: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise TooLargeError({"file": f"{name}: over the limit of 50 MB ({MAX_FILE_BYTES:,} bytes) a file."})


def _validate_file_names(submission: Submission) -> None:
    names = [file.name or "" for file in submission.files]
    file_count = max(len(names), len(submission.announced))
    max_count = KINDS[submission.kind].files.max_count
    if not file_count and KINDS[submission.kind].files.is_required(submission.metadata):
        raise ValidationError({"file": "Send at least one file."})
    if file_count > max_count:
        message = f"Too many files: a {submission.kind} has at most {max_count}, got {file_count}."
        raise ValidationError({"file": message})
    if submission.announced and (len(set(names)) < len(names) or not set(names) <= set(submission.announced)):
        raise ValidationError({"file": f"Expected distinct names that are listed in `announced`, got {names}."})


def inspect_submission(campaign: Campaign, submission: Submission) -> list[InspectedFile]:
    """Validate the submission's metadata and files. Return the files with their hashes and embedded metadata."""
    validate_metadata(submission.metadata)
    _validate_file_names(submission)
    kind = KINDS[submission.kind]
    defaults = kind.hooks.get_file_defaults(campaign, submission.metadata) if submission.files else {}
    uploads = []
    for file in submission.files:
        name = file.name or ""
        check_file_size(name, file.size)
        try:
            info = kind.files.inspect(file, defaults)
        except UnreadableFileError as error:
            message = error.interpolate_values(gettext(error.template))
            raise ValidationError({"file": f"{name}: {message}"}) from error
        sha256 = hashlib.sha256()
        for chunk in file.chunks():
            sha256.update(chunk)
        uploads.append(InspectedFile(file, name, sha256.hexdigest(), info))
    if uploads and not submission.announced and all(upload.info.metadata.get("is_witness") for upload in uploads):
        raise ValidationError({"file": gettext("A photo alone is not enough. Send the scan with it.")})
    return uploads


def build_observation(
    campaign: Campaign, sender: User | None, submission: Submission, uploads: Sequence[InspectedFile]
) -> Observation:
    """Return the unsaved row with the submission's immutable fields."""
    content = sorted(set(submission.announced)) or sorted(upload.sha256 for upload in uploads)
    identity = [submission.kind, submission.metadata, submission.attributes, content]
    observation = build_row(
        Observation,
        uuid=submission.uuid,
        kind=submission.kind,
        metadata=submission.metadata,
        fingerprint=compute_digest(identity),
        is_description_only=KINDS[submission.kind].files.max_count > 0 and not content,
    )
    observation.campaign = campaign
    if sender:
        observation.sender = sender
    return observation


def _select_new_uploads(
    uploads: list[InspectedFile], stored_files: Sequence[ObservationFile], submission: Submission
) -> list[InspectedFile]:
    if not submission.announced:
        return []  # the fingerprint covers the files
    stored_hashes = {file.name: file.sha256 for file in stored_files}
    for upload in uploads:
        if stored_hashes.get(upload.name, upload.sha256) != upload.sha256:
            raise ConflictError(f"This observation already has a different file named {upload.name}.")
    return [upload for upload in uploads if upload.name not in stored_hashes]


def build_file_rows(
    observation: Observation, uploads: Sequence[InspectedFile], submission: Submission
) -> list[ObservationFile]:
    announced = sorted(set(submission.announced))
    return [
        ObservationFile(
            observation=observation,
            number=1 + (announced.index(upload.name) if announced else index),
            name=upload.name,
            sha256=upload.sha256,
            size=upload.file.size,
            media_type=upload.info.media_type,
            path=f"{files.get_directory(observation.uuid)}/{upload.sha256}.{upload.info.extension}",
            metadata=upload.info.metadata,
        )
        for index, upload in enumerate(uploads)
    ]


def parse_answers(campaign: Campaign, submission: Submission) -> Json:
    """Return the attributes, with the answers to the questions of the submission's kind parsed."""
    questions = campaign.get_questions(submission.kind) if submission.attributes else []
    return answers.parse_answers(questions, submission.attributes, keeps_invalid=submission.is_final)
