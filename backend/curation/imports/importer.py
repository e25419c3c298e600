"""Importing observations. An import is idempotent: a second run adds the new items and applies corrections."""

import tempfile
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from django.db import transaction

from backend.campaigns.models import Campaign, Question
from backend.campaigns.questions.answers import index_question_keys
from backend.campaigns.services import add_terms
from backend.curation.imports import records
from backend.curation.imports.classes import CampaignClassResolver
from backend.curation.imports.datasets import find_dataset, read_dataset
from backend.curation.imports.identities import EarlierImports
from backend.curation.imports.planner import BatchPlan, ImportPlanner
from backend.curation.imports.report import ImportReport
from backend.curation.imports.requests import ImportRequest, format_result
from backend.curation.imports.spool import ItemSpool
from backend.curation.imports.validation import ItemValidator, RepeatedItems, validate_classes
from backend.curation.imports.writer import write_batch
from backend.curation.models import Import
from backend.kinds import KINDS
from backend.kinds.base import Kind
from backend.kinds.imports.items import ImportItem, ImportOptions, ImportSourceError
from backend.kinds.imports.source import ImportSource
from backend.labels.models import LabBatch


def import_observations(
    campaign: Campaign, kind: str, path: Path, *, add_classes: bool = False, options: ImportOptions | None = None
) -> ImportReport:
    """Import the directory, archive, table or exported dataset at `path`."""
    return import_items(ImportRequest(campaign, kind, path, options or {}, add_classes=add_classes))


def import_items(request: ImportRequest) -> ImportReport:
    """Read and validate the whole source, then store it in batches unless the request is a preview.

    An error in the source's listing raises InputError before anything is stored. An unreadable file is skipped and
    named in the report. Unknown classes are an error unless `add_classes` is set or the kind's vocabulary is empty.
    """
    source = request.source
    kind = KINDS[KINDS[request.kind].importer.select_kind(source) or request.kind]
    source.reset_accounts()
    classes = source.classes = CampaignClassResolver(request.campaign, kind.name)
    validator = ItemValidator()
    with tempfile.TemporaryFile() as spool_file:
        listed_items = _rename_answers(_read_items(source, kind), request.campaign.get_questions(kind.name))
        items = ItemSpool(validator.validate_items(listed_items), spool_file)
        if not items:
            raise ImportSourceError(f"{source.path.name} holds nothing that can be imported as {kind.name}.")
        new_classes = classes.list_unknown_names()
        if not request.add_classes:
            validate_classes(request.campaign, kind.name, new_classes)
        run = _ImportRun(request, kind, items, validator.find_repeats(items), new_classes)
        if request.is_preview:
            return run.preview()
        with records.lock_imports(request.campaign, kind.name):
            return run.store()


def _read_items(source: ImportSource, kind: Kind) -> Iterable[ImportItem]:
    if dataset_directory := find_dataset(source.path, kind.name, source.classes):
        return read_dataset(dataset_directory, kind.name, source.classes)
    return kind.importer.read_items(source)


def _rename_answers(items: Iterable[ImportItem], questions: Iterable[Question]) -> Iterator[ImportItem]:
    """Store the column of an export that is headed by a question's text under that question's key."""
    keys = index_question_keys(questions)
    for item in items:
        if not item.is_final:
            yield item
            continue
        new_names = {name: key for name, key in keys.items() if key not in item.attributes}
        yield replace(
            item,
            attributes={new_names.get(name, name): answer for name, answer in item.attributes.items()},
            blank_attributes=[keys.get(name, name) for name in item.blank_attributes],
        )


class _ImportRun:
    """The steps after validation. A preview takes the same ones, except for the writing."""

    def __init__(
        self,
        request: ImportRequest,
        kind: Kind,
        items: Collection[ImportItem],
        repeats: RepeatedItems,
        new_classes: list[str],
    ) -> None:
        self.request = request
        self.campaign = request.campaign
        self.kind = kind
        self.items = items
        self.repeats = repeats
        self.new_classes = new_classes
        self.name = request.options.get("name") or request.path.resolve().name
        self.report = ImportReport(kind.labels, request.is_preview)

    def preview(self) -> ImportReport:
        replaced_import = self._find_replaced_import()
        with transaction.atomic():
            self._store_terms_and_lab_values(replaced_import)
            transaction.set_rollback(True)
        for plan in self._plan_batches(replaced_import):
            self.request.progress(plan.progress)
        if replaced_import:
            self.report.remarks.append(f"It replaces the import {replaced_import.reference}.")
        return self.report

    def store(self) -> ImportReport:
        report = self.report
        replaced_import = self._find_replaced_import()
        with transaction.atomic():
            record, is_new = records.start_import(self.campaign, self.kind.name, self.name, self.request.author)
            record.lab_batch = self._store_terms_and_lab_values(replaced_import) or record.lab_batch
            record.save()
        for plan in self._plan_batches(replaced_import):
            write_batch(record, plan)
            self.request.progress(plan.progress)
        self.kind.hooks.after_import(self.campaign)
        if is_new and not report.has_effect:
            record.delete()
            return report
        if not report.listed_count:
            replaced_import = None
        if replaced_import:
            report.remarks.append(f"It replaces the import {replaced_import.reference}.")
        report.remarks.append(f"Recorded as the import {record.reference}.")
        records.finish_import(record, replaced_import, format_result(report.summarise(), self.request.source))
        return report

    def _find_replaced_import(self) -> Import | None:
        replaces = self.request.options.get("replaces") or ""
        return records.find_replaced_import(self.campaign, self.kind.name, self.name, replaces)

    def _store_terms_and_lab_values(self, replaced_import: Import | None) -> LabBatch | None:
        """Store what the source holds besides observations. Return its lab batch, if that belongs to imports."""
        add_terms(self.campaign, self.kind.name, self.new_classes)
        if self.new_classes:
            self.report.has_effect = True
            self.report.remarks.append(f"New classes: {', '.join(self.new_classes)}.")
        batches = self.campaign.lab_batches
        earlier_ids = set(batches.values_list("pk", flat=True))
        replaced_batch = replaced_import.lab_batch if replaced_import else None
        is_in_force = replaced_batch is not None and replaced_batch.state == LabBatch.State.IN_FORCE
        replaced_batch_id = replaced_batch.pk if replaced_batch and is_in_force else None
        lab_values = self.kind.hooks.before_import(self.campaign, self.request.path.name, self.items, replaced_batch_id)
        self.report.lab_value_counts = lab_values.counts
        batch = batches.filter(pk=lab_values.batch_id or 0).first()
        if batch and batch.pk in earlier_ids:
            return batch if batch.imports.exists() else None
        self.report.has_effect |= batch is not None
        return batch

    def _plan_batches(self, replaced_import: Import | None) -> Iterator[BatchPlan]:
        earlier_imports = EarlierImports(self.campaign, self.kind, self.items, self.request.options, replaced_import)
        self.report.warnings += earlier_imports.matches.warnings
        planner = ImportPlanner(self.campaign, self.kind, earlier_imports, self.repeats, replaced_import, self.report)
        return planner.plan_batches(self.items, len(self.items))
