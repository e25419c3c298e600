"""Stores a planned batch of an import in one transaction, with a few statements however many items it has."""

from collections.abc import Sequence

from django.db import transaction

from backend.campaigns.models import Campaign
from backend.core.bulk import build_row, insert_rows, update_rows
from backend.core.messaging import send_task_on_commit
from backend.core.queues import INFERENCE_TASK
from backend.curation.imports.corrections import (
    CORRECTION_REASON,
    WITHDRAWAL_REASON,
    ObservationChange,
    apply_changes,
    build_votes,
)
from backend.curation.imports.planner import REMOVAL, BatchPlan
from backend.curation.models import Import, ImportEntry
from backend.kinds import KINDS
from backend.labels.derivation import LabelDeriver
from backend.learning.models import SplitAssignment
from backend.observations.batches import build_observations, insert_observations, store_files
from backend.observations.models import Observation
from backend.observations.submission import delete_files_on_error

UNDO_ADDITION: ObservationChange = {"excluded": WITHDRAWAL_REASON}


def write_batch(record: Import, plan: BatchPlan) -> None:
    """Store `plan`, with the entries by which the import `record` can be withdrawn."""
    campaign = record.campaign
    submissions = [inspected for _, inspected in plan.new_items]
    uuids_with_files = [inspected.submission.uuid for inspected in submissions if inspected.uploads]
    with delete_files_on_error(uuids_with_files), transaction.atomic():
        observations = build_observations(campaign, submissions)
        with store_files(submissions):
            _insert_observations(campaign, plan, observations)
            changes = [(imported, change) for imported, change in plan.stored_items if change]
            changes += [(imported, REMOVAL) for imported in plan.removals]
            changed_observations = apply_changes(campaign, changes, CORRECTION_REASON)
            _store_assignments(plan, observations)
            insert_rows(_build_entries(record, plan, observations))
            KINDS[record.kind].hooks.after_import_batch([*observations, *changed_observations])
        send_task_on_commit(INFERENCE_TASK)


def _insert_observations(campaign: Campaign, plan: BatchPlan, observations: Sequence[Observation]) -> None:
    """Derive each label before the insert, so that the row is written once."""
    deriver = LabelDeriver(campaign)
    measurement_votes = KINDS[observations[0].kind].hooks.build_measurement_votes(observations) if observations else {}
    votes = []
    for observation, (item, _) in zip(observations, plan.new_items, strict=True):
        item_votes = build_votes(observation, item.labels)
        if observation.pk in measurement_votes:
            item_votes.append(measurement_votes[observation.pk])
        if item_votes:
            deriver.apply_votes(observation, item_votes)
            votes += item_votes
    insert_observations(observations, while_waiting=plan.read_ahead)
    insert_rows(votes)
    deriver.insert_labels()


def _store_assignments(plan: BatchPlan, new_observations: Sequence[Observation]) -> None:
    if not plan.assignments:
        return
    new_ids = {observation.uuid: observation.pk for observation in new_observations}
    stored_ids = {imported.uuid: imported.pk for imported, _ in plan.stored_items}
    new_rows: list[SplitAssignment] = []
    stored_rows: list[SplitAssignment] = []
    for uuid, assignment in plan.assignments.items():
        assignment.observation_id = new_ids.get(uuid) or stored_ids[uuid]
        (new_rows if uuid in new_ids else stored_rows).append(assignment)
    insert_rows(new_rows)
    SplitAssignment.objects.bulk_create([row for row in stored_rows if row._state.adding], ignore_conflicts=True)
    update_rows(stored_rows, ["imported_group"])
    # Training may have assigned a split since the batch was planned.
    unassigned = SplitAssignment.objects.select_for_update().filter(pk__in=[row.pk for row in stored_rows], split="")
    unassigned_ids = set(unassigned.values_list("pk", flat=True))
    update_rows([row for row in stored_rows if row.pk in unassigned_ids], ["split", "is_split_imported"])


def _build_entries(record: Import, plan: BatchPlan, new_observations: Sequence[Observation]) -> list[ImportEntry]:
    entries = [
        build_row(ImportEntry, source_id=record.pk, observation_id=observation.pk, undo=UNDO_ADDITION)
        for observation in new_observations
    ]
    entries += [
        build_row(
            ImportEntry, source_id=record.pk, observation_id=imported.pk, undo=imported.invert_change(change) or None
        )
        for imported, change in plan.stored_items
    ]
    entries += [
        build_row(ImportEntry, source_id=record.pk, observation_id=imported.pk, is_listed=False, undo={"excluded": ""})
        for imported in plan.removals
    ]
    return entries
