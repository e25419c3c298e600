"""The account that an import gives of its items."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from uuid import UUID

from backend.curation.imports.corrections import WITHDRAWAL_REASON, ImportedObservation, ObservationChange
from backend.curation.imports.requests import ImportSummary
from backend.kinds.imports.items import ImportItem
from backend.kinds.labels import LabelSchema
from ml.contract import Json

UNLABELLED = "unlabelled"


@dataclass
class ImportReport:
    schema: LabelSchema
    is_preview: bool = False
    has_effect: bool = False
    new_count: int = 0
    existing_count: int = 0  # items that an earlier import, or an earlier item, stored
    corrected_count: int = 0  # a subset of the existing items
    removed_count: int = 0  # observations that only the replaced import listed
    class_counts: Counter[str] = field(default_factory=Counter)
    split_counts: Counter[str] = field(default_factory=Counter)
    label_change_counts: Counter[str] = field(default_factory=Counter)  # of existing items, by "OLD to NEW"
    lab_value_counts: dict[str, int] = field(default_factory=dict)  # by property
    skipped: list[str] = field(default_factory=list)  # a message for each item that was not stored
    warnings: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)  # on the import as a whole

    @property
    def listed_count(self) -> int:
        return self.new_count + self.existing_count

    def skip_item(self, item: ImportItem, reason: str) -> None:
        self.skipped.append(f"{item.source}: {reason}")

    def add_new_item(self, item: ImportItem) -> None:
        self.has_effect = True
        self.new_count += 1
        self._count_item(item)

    def add_repeated_item(self, item: ImportItem, first_item: ImportItem) -> None:
        self.existing_count += 1
        self._count_item(item)
        if item.labels and first_item.labels and item.labels[0] not in first_item.labels:
            self.warnings.append(f"{item.source}: also listed with another label. Both are votes.")

    def add_stored_item(self, item: ImportItem, imported: ImportedObservation, change: ObservationChange) -> None:
        if imported.excluded == WITHDRAWAL_REASON:
            self.add_new_item(item)
            return
        self.has_effect |= bool(change)
        self.existing_count += 1
        self._count_item(item)
        changed_fields = [*change.get("metadata", {}), *change.get("attributes", {})]
        if "labels" in change:
            changed_fields.append("label")
            self._count_label_change(imported.labels, change["labels"])
        if changed_fields:
            self.corrected_count += 1
            self.warnings.append(f"{item.source}: corrected {', '.join(changed_fields)} of {imported.uuid}.")

    def add_replacement(self, source: str, obsolete_uuid: UUID) -> None:
        self.has_effect = True
        self.warnings.append(f"{source}: replaces the observation {obsolete_uuid}, which is excluded.")

    def add_removals(self, count: int) -> None:
        self.has_effect |= count > 0
        self.removed_count += count

    def summarise(self) -> ImportSummary:
        error = "" if self.listed_count else "None of the files could be imported."
        return ImportSummary(self.format_summary(), self.format_problems(), self.has_effect, error)

    def format_summary(self) -> list[str]:
        """Return a line of totals, a line for each breakdown that is not empty, and the remarks."""
        verbs = ("Would import", "Would correct", "Would exclude")
        import_verb, correct_verb, exclude_verb = verbs if self.is_preview else ("Imported", "Corrected", "Excluded")
        totals = f"{import_verb} {self.new_count} new, {self.existing_count} already here, {len(self.skipped)} skipped."
        if self.corrected_count:
            totals += f" {correct_verb} {self.corrected_count} of those already here."
        if self.removed_count:
            totals += f" {exclude_verb} {self.removed_count} that only the replaced import lists."
        breakdowns: dict[str, Mapping[str, int]] = {
            "Changed labels": self.label_change_counts,
            "Classes": self.class_counts,
            "Lab values": self.lab_value_counts,
            "Splits": self.split_counts,
        }
        lines = [totals]
        for title, counts in breakdowns.items():
            if counts:
                entries = ", ".join(f"{name} {count}" for name, count in sorted(counts.items()))
                lines.append(f"{title}: {entries}.")
        return lines + self.remarks

    def format_problems(self) -> list[str]:
        return [*(f"Skipped {message}" for message in self.skipped), *self.warnings]

    def _count_item(self, item: ImportItem) -> None:
        if item.labels:
            self.class_counts[self.schema.get_class(item.labels[0])] += 1
        elif item.metadata.get("is_description"):
            self.class_counts["described"] += 1
        else:
            self.class_counts["analysed" if item.measurements else UNLABELLED] += 1
        if item.warning:
            self.warnings.append(f"{item.source}: {item.warning}")

    def _count_label_change(self, old_labels: Sequence[Json], new_labels: Sequence[Json]) -> None:
        old_classes = self._format_classes(old_labels)
        new_classes = self._format_classes(new_labels)
        self.label_change_counts[new_classes if old_classes == new_classes else f"{old_classes} to {new_classes}"] += 1

    def _format_classes(self, labels: Sequence[Json]) -> str:
        return " and ".join(sorted({self.schema.get_class(label) for label in labels})) or UNLABELLED
