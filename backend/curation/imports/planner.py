"""Decides what an import does with each item, and stores nothing. A preview ends here."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import batched, islice
from typing import NamedTuple
from uuid import UUID

from django.core.exceptions import ValidationError
from django.core.files.base import ContentFile

from backend.campaigns.models import Campaign
from backend.campaigns.questions.answers import parse_answers
from backend.core.bulk import build_row, select_uuids
from backend.core.commands import format_validation_error
from backend.curation.imports.corrections import (
    IMPORT_EXCLUSIONS,
    REPLACEMENT_REASON,
    ImportedObservation,
    ObservationChange,
    load_imported,
)
from backend.curation.imports.identities import EarlierImports, derive_uuid, get_file_name
from backend.curation.imports.report import ImportReport
from backend.curation.imports.validation import RepeatedItems, has_same_details
from backend.curation.models import Import
from backend.kinds.base import Kind
from backend.kinds.imports.items import ImportItem
from backend.learning.models import SplitAssignment
from backend.observations.batches import InspectedSubmission, prepare_submission
from backend.observations.metadata import normalise_code
from backend.observations.models import Observation, Tombstone
from backend.observations.submission import Submission, check_file_size
from ml.contract import Json, UnreadableFileError

# The limits of one transaction. Each observation with a file takes an advisory lock.
MAX_BATCH_SIZE = 1000
MAX_BATCH_BYTES = 16 * 2**20
SUBMITTER_ATTRIBUTE = "submitter"
REMOVAL: ObservationChange = {"excluded": REPLACEMENT_REASON}


@dataclass
class BatchPlan:
    """What one transaction stores."""

    new_items: list[tuple[ImportItem, InspectedSubmission]] = field(default_factory=list)
    stored_items: list[tuple[ImportedObservation, ObservationChange]] = field(default_factory=list)  # maybe unchanged
    removals: list[ImportedObservation] = field(default_factory=list)
    assignments: dict[UUID, SplitAssignment] = field(default_factory=dict)  # the new and changed ones, unsaved
    progress: float = 1
    read_ahead: Callable[[], None] = lambda: None  # reads the next batch, which the writer does while PostgreSQL works


class _Listing(NamedTuple):
    item: ImportItem
    submission: Submission
    inspected: InspectedSubmission | None


class ImportPlanner:
    """Plans the batches of one import, and accounts for each item in `report`."""

    def __init__(
        self,
        campaign: Campaign,
        kind: Kind,
        earlier_imports: EarlierImports,
        repeats: RepeatedItems,
        replaced_import: Import | None,
        report: ImportReport,
    ) -> None:
        self.campaign = Campaign.objects.prefetch_related("instruments").get(pk=campaign.pk)
        self.kind = kind
        self.earlier_imports = earlier_imports
        self.repeats = repeats
        self.replaced_import = replaced_import
        self.report = report
        self.questions = campaign.get_questions(kind.name)
        self.accounted_ids: set[int] = set()  # of the stored observations that were listed or removed

    def plan_batches(self, items: Iterable[ImportItem], item_count: int) -> Iterator[BatchPlan]:
        """Yield the plan of each batch. The next one is planned once the caller has stored this one."""
        batches = self._read_batches(items, item_count)
        pending: list[tuple[dict[int, _Listing], float]] = []

        def read_ahead() -> None:
            if not pending:
                pending.extend(islice(batches, 1))

        read_ahead()
        while pending:
            batch, progress = pending.pop()
            yield replace(self._plan_batch(batch), progress=progress, read_ahead=read_ahead)
            read_ahead()
        if self.replaced_import and self.report.listed_count:
            yield from self._plan_removals(self.replaced_import)

    def _read_batches(
        self, items: Iterable[ImportItem], item_count: int
    ) -> Iterator[tuple[dict[int, _Listing], float]]:
        """Yield each batch's listings by index, and the fraction of the items that is read. This makes no query."""
        batch = {}
        byte_count = 0
        for index, item in enumerate(items):
            if submission := self._read_item(index, item):
                merged_item = self.repeats.merged_items.get(index, item)
                batch[index] = _Listing(merged_item, submission, self._prepare_early(submission))
                byte_count += sum(file.size for file in submission.files)
            if len(batch) == MAX_BATCH_SIZE or byte_count >= MAX_BATCH_BYTES or index == item_count - 1:
                yield batch, (index + 1) / item_count
                batch = {}
                byte_count = 0

    def _prepare_early(self, submission: Submission) -> InspectedSubmission | None:
        """Prepare a submission that must be new, if that needs no query. An invalid one is reported with its batch."""
        if self.earlier_imports.is_empty and not submission.files:
            with suppress(ValidationError):
                return prepare_submission(self.campaign, submission, self._parse_answers(submission))
        return None

    def _read_item(self, index: int, item: ImportItem) -> Submission | None:
        """Return the submission for `item`, or None if it is a repeat or cannot be read."""
        if first_item := self.repeats.first_items.get(index):
            if has_same_details(item, first_item):
                self.report.add_repeated_item(item, first_item)
            else:
                self.report.skip_item(item, "also listed with other details, such as position, time or place.")
            return None
        try:
            content = item.read()
            check_file_size(item.file_name, len(content))
            files = [ContentFile(content, get_file_name(item))] if item.has_file else []
            files += [ContentFile(read_file(), name) for name, read_file in item.extra_files]
        except UnreadableFileError as error:
            self.report.skip_item(item, str(error))
            return None
        except ValidationError as error:
            self.report.skip_item(item, format_validation_error(error))
            return None
        attributes = item.attributes | {SUBMITTER_ATTRIBUTE: item.submitter} if item.submitter else item.attributes
        uuid = derive_uuid(self.campaign, self.kind, item, content)
        return Submission(uuid, self.kind.name, files, item.metadata, attributes, is_final=item.is_final)

    def _plan_batch(self, batch: Mapping[int, _Listing]) -> BatchPlan:
        uuids = self.earlier_imports.resolve_uuids({index: listing.submission.uuid for index, listing in batch.items()})
        stored, unavailable_reasons = self._load_stored(list(uuids.values()))
        assignments = SplitAssignment.objects.in_bulk([imported.pk for imported in stored.values()])
        plan = BatchPlan()
        obsolete_sources = {}
        for index, listing in batch.items():
            item = listing.item
            uuid = uuids[index]
            imported = stored.get(uuid)
            try:
                if uuid in unavailable_reasons:
                    raise ValidationError(unavailable_reasons[uuid])
                if imported:
                    self._plan_stored_item(plan, item, listing.submission, imported)
                else:
                    self._plan_new_item(plan, listing, uuid)
            except ValidationError as error:
                self.report.skip_item(item, format_validation_error(error))
                continue
            if item.group or item.split:
                self._plan_split(plan, item, uuid, assignments.get(imported.pk) if imported else None)
            if obsolete_uuid := self.earlier_imports.get_obsolete_uuid(index):
                obsolete_sources[obsolete_uuid] = item.source
        plan.removals = load_imported(Observation.objects.filter_included().filter(uuid__in=obsolete_sources))
        for obsolete in plan.removals:
            self.accounted_ids.add(obsolete.pk)
            self.report.add_replacement(obsolete_sources[obsolete.uuid], obsolete.uuid)
        return plan

    def _load_stored(self, uuids: list[UUID]) -> tuple[dict[UUID, ImportedObservation], dict[UUID, str]]:
        """Return the imported observations among `uuids`, and the reason for each ID that cannot be stored."""
        senders = dict(Observation.objects.filter(uuid__in=select_uuids(uuids)).values_list("uuid", "sender"))
        reasons = {uuid: "a member has submitted an observation with its ID." for uuid in senders if senders[uuid]}
        stored = load_imported(Observation.objects.filter(uuid__in=select_uuids(senders.keys() - reasons.keys())))
        # An erasure commits its tombstones before it deletes the observations, so they are read second.
        if Tombstone.objects.exists():
            erased_uuids = Tombstone.objects.filter(uuid__in=select_uuids(uuids)).values_list("uuid", flat=True)
            reasons |= dict.fromkeys(erased_uuids, "it has been erased on request.")
        return {imported.uuid: imported for imported in stored}, reasons

    def _plan_new_item(self, plan: BatchPlan, listing: _Listing, uuid: UUID) -> None:
        item, submission, inspected = listing
        if inspected is None or submission.uuid != uuid:
            inspected = prepare_submission(
                self.campaign, replace(submission, uuid=uuid), self._parse_answers(submission)
            )
        plan.new_items.append((item, inspected))
        self.report.add_new_item(item)

    def _plan_stored_item(
        self, plan: BatchPlan, item: ImportItem, submission: Submission, imported: ImportedObservation
    ) -> None:
        is_replaced = self.replaced_import is not None and not item.is_partial
        is_complete = is_replaced or imported.excluded in IMPORT_EXCLUSIONS
        if self.replaced_import:
            self.accounted_ids.add(imported.pk)
        change = imported.diff_item(item, self._parse_answers(submission), is_complete=is_complete)
        plan.stored_items.append((imported, change))
        self.report.add_stored_item(item, imported, change)

    def _parse_answers(self, submission: Submission) -> Json:
        return parse_answers(self.questions, submission.attributes, keeps_invalid=submission.is_final)

    def _plan_split(self, plan: BatchPlan, item: ImportItem, uuid: UUID, stored: SplitAssignment | None) -> None:
        """Plan the group and split of `item`. A stored split is never changed."""
        assignment = stored or build_row(SplitAssignment)
        previous_values = (assignment.imported_group, assignment.split)
        assignment.imported_group = normalise_code(item.group) or assignment.imported_group
        if item.split and not assignment.split:
            assignment.split = item.split
            assignment.is_split_imported = True
        elif item.split and item.split != assignment.split:
            self.report.warnings.append(
                f"{item.source}: stays in the {assignment.split} split, not {item.split}, as a split never changes."
            )
        if (assignment.imported_group, assignment.split) != previous_values:
            plan.assignments[uuid] = assignment
            self.report.has_effect = True
        if assignment.split:
            self.report.split_counts[assignment.split] += 1

    def _plan_removals(self, replaced_import: Import) -> Iterator[BatchPlan]:
        """Remove the observations that `replaced_import` listed, and that this import does not."""
        listed_ids = replaced_import.entries.filter(is_listed=True).values_list("observation", flat=True)
        for ids in batched(sorted(set(listed_ids) - self.accounted_ids), MAX_BATCH_SIZE, strict=False):
            removals = load_imported(Observation.objects.filter_included().filter(pk__in=ids))
            self.report.add_removals(len(removals))
            yield BatchPlan(removals=removals)
