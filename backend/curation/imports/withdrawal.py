"""Withdrawing an import. What it added is excluded, and what it corrected or removed is restored.

An observation that a later import also lists is left as it is, until that import is withdrawn too.
"""

from collections import Counter, defaultdict
from collections.abc import Collection

from django.db import transaction

from backend.campaigns.models import Campaign
from backend.curation.imports.corrections import WITHDRAWAL_REASON, ObservationChange, apply_changes, load_imported
from backend.curation.imports.records import lock_imports
from backend.curation.models import Import, ImportEntry
from backend.jobs.models import Job
from backend.jobs.registry import JobName
from backend.jobs.services import enqueue_job
from backend.kinds import KINDS
from backend.learning.scheduling import request_training
from backend.observations.models import Observation
from backend.spectra import lab
from ml.contract import ProgressCallback, ignore_progress

BATCH_SIZE = 1000
AMENDMENT_REASON = "Restored by the withdrawal of an import"


def request_withdrawal(record: Import) -> Job:
    return enqueue_job(
        JobName.WITHDRAW_IMPORT, f"withdraw import {record.pk}", campaign_id=record.campaign_id, import_id=record.pk
    )


def run_withdrawal_job(job: Job, campaign_id: int, import_id: int) -> str:
    record = Import.objects.get(campaign=campaign_id, pk=import_id)
    return withdraw_import(record, lambda fraction: job.report_progress(fraction, "Withdrawing"))


def withdraw_import(record: Import, progress: ProgressCallback = ignore_progress) -> str:
    """Withdraw `record`, or complete its interrupted withdrawal, and return a summary."""
    campaign = record.campaign
    counts: Counter[str] = Counter()
    with lock_imports(campaign, record.kind):
        record.refresh_from_db()
        _mark_withdrawn(record)
        observation_ids = sorted(set(record.entries.values_list("observation", flat=True)))
        for start in range(0, len(observation_ids), BATCH_SIZE):
            counts += _undo_entries(campaign, observation_ids[start : start + BATCH_SIZE])
            progress(min(1, (start + BATCH_SIZE) / len(observation_ids)))
    if KINDS[record.kind].learner and campaign.model_versions.filter(kind=record.kind).exists():
        request_training(campaign, record.kind, only_if_changed=True)
    summary = f"Withdrew import {record.pk}: {counts['excluded']} excluded, {counts['restored']} restored."
    if counts["kept"]:
        summary += f" A later import also lists {counts['kept']}, which stay."
    return summary


@transaction.atomic
def _mark_withdrawn(record: Import) -> None:
    """Set the states of `record`, of the import that it replaced, and of its lab batch."""
    if record.state == Import.State.IN_FORCE and record.replaces_id:
        predecessors = Import.objects.filter(pk=record.replaces_id, state=Import.State.REPLACED)
        predecessors.update(state=Import.State.IN_FORCE)
    record.successors.update(replaces=record.replaces_id)
    record.state = Import.State.WITHDRAWN
    record.save(update_fields=["state"])
    if record.lab_batch and not record.lab_batch.imports.exclude(state=Import.State.WITHDRAWN).exists():
        lab.withdraw_batch(record.lab_batch)


@transaction.atomic
def _undo_entries(campaign: Campaign, observation_ids: Collection[int]) -> Counter[str]:
    """Undo and delete each observation's newest entries, down to the first of an import that is not withdrawn."""
    entries = ImportEntry.objects.filter(observation__in=observation_ids).order_by("-id")
    changes: dict[int, ObservationChange] = defaultdict(ObservationChange)
    held_ids = set()
    undone_ids = []
    for pk, observation_id, state, undo in entries.values_list("pk", "observation", "source__state", "undo"):
        if state != Import.State.WITHDRAWN:
            held_ids.add(observation_id)
        elif observation_id not in held_ids:
            undone_ids.append(pk)
            _merge_change(changes[observation_id], undo or ObservationChange())
    counts = Counter(kept=len(held_ids - changes.keys()))
    applied_changes = []
    for imported in load_imported(Observation.objects.filter(pk__in=changes)):
        if change := imported.drop_overridden_parts(changes[imported.pk]):
            applied_changes.append((imported, change))
            counts["excluded" if change.get("excluded") == WITHDRAWAL_REASON else "restored"] += 1
    apply_changes(campaign, applied_changes, AMENDMENT_REASON)
    ImportEntry.objects.filter(pk__in=undone_ids).delete()
    return counts


def _merge_change(change: ObservationChange, next_change: ObservationChange) -> None:
    """Extend `change`, so that it has the effect of applying `next_change` after it."""
    for part in ("metadata", "attributes"):
        if part in next_change:
            change[part] = change.get(part, {}) | next_change[part]
    if "labels" in next_change:
        change["labels"] = next_change["labels"]
    if "excluded" in next_change:
        change["excluded"] = next_change["excluded"]
