"""Changes that a curator applies to many observations: within the request for one batch, and as a job for more."""

from collections import defaultdict
from collections.abc import Sequence
from enum import StrEnum
from typing import TypedDict
from uuid import uuid4

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet

from backend.campaigns.audit import record_audit_entry
from backend.jobs.models import Job
from backend.jobs.registry import JobName
from backend.jobs.services import enqueue_job
from backend.labels import votes
from backend.observations.models import Observation
from backend.observations.services import amend_observation, set_exclusion
from backend.observations.state import request_review
from backend.spectra.soil_overrides import override_soil_classifier
from ml.metadata import ObservationMetadata

BATCH_SIZE = 100
DEFAULT_EXCLUSION_REASON = "A curator's decision"


class BulkChange(StrEnum):
    """Job arguments and the audit log store these values, so they must not change."""

    RELABEL = "Relabelled"
    AMEND = "Amended"
    EXCLUDE = "Excluded"
    INCLUDE = "Taken back in"
    SEND_TO_REVIEW = "Sent to review"
    OVERRIDE_SOIL = "Gate overruled"
    RECOMPUTE_LABEL = "Label derived again"


class ChangeDetails(TypedDict, total=False):
    """The parameters of a change. Job arguments store these keys."""

    kind: str  # RELABEL
    label: str  # RELABEL: a class code
    by_lab: bool  # RELABEL
    note: str  # RELABEL, optional
    changes: ObservationMetadata  # AMEND
    reason: str  # AMEND and EXCLUDE
    is_soil: bool  # OVERRIDE_SOIL


def apply_change(
    change: BulkChange, observations: QuerySet[Observation], curator: User, details: ChangeDetails | None = None
) -> str:
    """Apply `change` to `observations`, or queue a job for each campaign. Return a message for the curator."""
    details = details or {}
    ids_by_campaign: dict[int, list[int]] = defaultdict(list)
    for campaign_id, pk in observations.order_by("pk").values_list("campaign", "pk").distinct():
        ids_by_campaign[campaign_id].append(pk)
    observation_count = sum(map(len, ids_by_campaign.values()))
    if observation_count <= BATCH_SIZE:
        for ids in ids_by_campaign.values():
            _change_batch(change, ids, curator, details)
        return f"{change}: {observation_count}."
    for campaign_id, ids in ids_by_campaign.items():
        enqueue_job(
            JobName.APPLY_BULK_CHANGE,
            f"{change} {uuid4().hex[:8]}",
            campaign_id=campaign_id,
            change=change.value,
            ids=ids,
            curator_id=curator.pk,
            details=details,
        )
    return f"Changing {observation_count:,} observations. Jobs shows the progress."


def run_change_job(
    job: Job, campaign_id: int, change: str, ids: list[int], curator_id: int, details: ChangeDetails
) -> str:
    """Apply `change` in batches. Each batch commits with the job's progress, from which a later attempt resumes."""
    curator = User.objects.get(pk=curator_id)
    resume_index = round(job.progress * len(ids))
    for start in range(resume_index, len(ids), BATCH_SIZE):
        end = min(start + BATCH_SIZE, len(ids))
        with transaction.atomic():
            _change_batch(BulkChange(change), ids[start:end], curator, details)
            job.report_progress(end / len(ids), "Changing")
    return f"{change}: {len(ids):,}."


@transaction.atomic
def _change_batch(change: BulkChange, ids: Sequence[int], curator: User, details: ChangeDetails) -> None:
    for observation in Observation.objects.filter(pk__in=ids).order_by("pk"):
        _change_observation(change, observation, curator, details)
        record_audit_entry(observation.campaign_id, curator, observation, f"{change}.")


def _change_observation(change: BulkChange, observation: Observation, curator: User, details: ChangeDetails) -> None:
    match change:
        case BulkChange.RELABEL:
            votes.relabel_observation(
                observation,
                curator,
                kind=details["kind"],
                label=details["label"],
                by_lab=details["by_lab"],
                note=details.get("note", ""),
            )
        case BulkChange.AMEND:
            amend_observation(observation, curator, details["changes"], details["reason"])
        case BulkChange.EXCLUDE:
            set_exclusion(observation, curator, details["reason"])
        case BulkChange.INCLUDE:
            set_exclusion(observation, curator, "")
        case BulkChange.SEND_TO_REVIEW:
            request_review(observation)
        case BulkChange.OVERRIDE_SOIL:
            override_soil_classifier(observation, curator, is_soil=details["is_soil"], skip_other_kinds=True)
        case BulkChange.RECOMPUTE_LABEL:
            votes.recompute_label(observation)
