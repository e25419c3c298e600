"""Changes to imported observations. A correction, a removal and the undoing of either are all `ObservationChange`s."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypedDict
from uuid import UUID

from django.core.exceptions import ValidationError
from django.db.models import QuerySet

from backend.campaigns.models import Campaign
from backend.core.bulk import build_row
from backend.core.hashing import compute_digest
from backend.kinds.imports.items import ImportItem
from backend.labels.models import Vote
from backend.labels.votes import cast_votes
from backend.observations.batches import amend_observations, lock_observations, set_exclusions
from backend.observations.models import Amendment, Observation, ObservationFile
from ml.contract import Json

CORRECTION_REASON = "Corrected by an import"
REPLACEMENT_REASON = "Replaced by a corrected import"
WITHDRAWAL_REASON = "Its import was withdrawn"
IMPORT_EXCLUSIONS = (REPLACEMENT_REASON, WITHDRAWAL_REASON)
PREVIOUS_ATTRIBUTES = "previous_attributes"  # in an amendment, beside the new "attributes"
UNIT_FIELDS = ("axis_unit", "quantity")  # applied when a file is stored, so they cannot be amended
FIELD_GROUPS = (  # each is resolved as a whole
    ("latitude", "longitude", "accuracy_m"),
    ("tape_marks", "depth_cm"),
)


class ObservationChange(TypedDict, total=False):
    """An absent key leaves that part as it is. `ImportEntry.undo` stores these keys."""

    metadata: Json  # the fields to amend
    attributes: Json  # None removes the attribute
    labels: list[Json]  # all of the imports' votes
    excluded: str


@dataclass
class ImportedObservation:
    """An observation as imports have left it. Comparing with this preserves the amendments that people made."""

    pk: int
    uuid: UUID
    metadata: Json
    attributes: Json
    excluded: str
    labels_by_reference: dict[str, Json] = field(default_factory=dict)
    file_metadata: Json = field(default_factory=dict)
    overridden_fields: set[str] = field(default_factory=set)  # amended by a person since the last import
    overridden_attributes: Json = field(default_factory=dict)  # likewise, with the values that imports had given them

    @property
    def labels(self) -> list[Json]:
        return list(self.labels_by_reference.values())

    def add_amendment(self, changes: Json, *, is_imported: bool) -> None:
        """Account for a stored amendment. Call this for each, oldest first."""
        previous_attributes = changes.pop(PREVIOUS_ATTRIBUTES, {})
        changes.pop("attributes", None)
        if is_imported:
            self.metadata |= changes
            self.overridden_fields -= changes.keys()
            for key in previous_attributes:
                self.overridden_attributes.pop(key, None)
        else:
            self.overridden_fields |= changes.keys()
            self.overridden_attributes = previous_attributes | self.overridden_attributes

    def diff_item(self, item: ImportItem, attributes: Json, *, is_complete: bool) -> ObservationChange:
        """Return the change that gives the observation the content of `item`, whose parsed answers are `attributes`.

        What the item omits keeps its value, unless `is_complete` is set.
        """
        change: ObservationChange = {}
        if metadata := self._diff_metadata(item.metadata, is_complete=is_complete):
            change["metadata"] = metadata
        previous = self.attributes | self.overridden_attributes
        attributes = dict.fromkeys(previous if is_complete else item.blank_attributes) | attributes
        if changed := {key: value for key, value in attributes.items() if previous.get(key) != value}:
            change["attributes"] = changed
        has_other_labels = set(map(get_vote_reference, item.labels)) != self.labels_by_reference.keys()
        if has_other_labels and (item.labels or item.withdraws_label or is_complete):
            change["labels"] = list(item.labels)
        if self.excluded in IMPORT_EXCLUSIONS:
            change["excluded"] = ""
        return change

    def invert_change(self, change: ObservationChange) -> ObservationChange:
        """Return the change that undoes `change`."""
        inverse: ObservationChange = {}
        if "metadata" in change:
            previous_metadata = self.file_metadata | self.metadata
            inverse["metadata"] = {name: previous_metadata.get(name) for name in _extend_to_groups(change["metadata"])}
        if "attributes" in change:
            inverse["attributes"] = {key: self.attributes.get(key) for key in change["attributes"]}
        if "labels" in change:
            inverse["labels"] = self.labels
        if "excluded" in change:
            inverse["excluded"] = self.excluded
        return inverse

    def drop_overridden_parts(self, change: ObservationChange) -> ObservationChange:
        """Return `change` without the fields that a person has amended since, nor an exclusion that a person made."""
        change = change.copy()
        overridden_fields = _extend_to_groups(dict.fromkeys(self.overridden_fields))
        metadata = {name: value for name, value in change.pop("metadata", {}).items() if name not in overridden_fields}
        if metadata:
            change["metadata"] = metadata
        attributes = change.pop("attributes", {})
        if attributes := {key: value for key, value in attributes.items() if key not in self.overridden_attributes}:
            change["attributes"] = attributes
        if self.excluded and self.excluded not in IMPORT_EXCLUSIONS:
            change.pop("excluded", None)
        return change

    def _diff_metadata(self, item_metadata: Mapping[str, Any], *, is_complete: bool) -> Json:
        omitted_names = [name for name in self.metadata if is_complete and name not in UNIT_FIELDS]
        metadata = {name: self.file_metadata.get(name) for name in omitted_names} | dict(item_metadata)
        changes = {name: value for name, value in metadata.items() if self.metadata.get(name) != value}
        for name in UNIT_FIELDS:
            if name in changes:
                raise ValidationError(
                    f"{name}: expected {self.metadata.get(name)!r} as in the earlier import, got {changes[name]!r}."
                )
        return {name: metadata[name] for name in _extend_to_groups(changes) if name in metadata}


def _extend_to_groups(fields: Mapping[str, object]) -> list[str]:
    """Return the names in `fields`, and the other names of their groups."""
    grouped_names = [name for group in FIELD_GROUPS if fields.keys() & group for name in group]
    return list(dict.fromkeys([*grouped_names, *fields]))


def get_vote_reference(label: Json) -> str:
    return f"import {compute_digest(label)}"


def build_votes(observation: Observation, labels: Sequence[Json]) -> list[Vote]:
    """Return an unsaved vote for each distinct label in `labels`."""
    labels_by_reference = {get_vote_reference(label): label for label in labels}
    return [
        build_row(Vote, observation_id=observation.pk, source=Vote.Source.IMPORT, reference=reference, value=label)
        for reference, label in sorted(labels_by_reference.items())
    ]


def load_imported(observations: QuerySet[Observation]) -> list[ImportedObservation]:
    rows = observations.values_list("pk", "uuid", "metadata", "attributes", "excluded")
    imported = {row[0]: ImportedObservation(*row) for row in rows}
    amendments = Amendment.objects.filter(observation__in=imported).order_by("id")
    for pk, author_id, changes in amendments.values_list("observation", "author", "changes"):
        imported[pk].add_amendment(changes, is_imported=author_id is None)
    votes = Vote.objects.filter(observation__in=imported, source=Vote.Source.IMPORT).order_by("id")
    for pk, reference, label in votes.values_list("observation", "reference", "value"):
        imported[pk].labels_by_reference.pop(reference, None)
        if label is not None:
            imported[pk].labels_by_reference[reference] = label
    files = ObservationFile.objects.filter(observation__in=imported, number=1)
    for pk, metadata in files.values_list("observation", "metadata"):
        imported[pk].file_metadata = metadata
    return list(imported.values())


def apply_changes(
    campaign: Campaign, changes: Sequence[tuple[ImportedObservation, ObservationChange]], reason: str
) -> list[Observation]:
    """Apply each change to its observation, and return those. Call this in a transaction."""
    observations = lock_observations(campaign, [imported.pk for imported, _ in changes])
    exclusions = []
    amendments = []
    votes = []
    for imported, change in changes:
        observation = observations.get(imported.pk)
        if observation is None:  # erased meanwhile
            continue
        if "excluded" in change:
            exclusions.append((observation, change["excluded"]))
        if "metadata" in change or "attributes" in change:
            amendments.append(_build_amendment(observation, change, reason))
        if "labels" in change:
            votes += _replace_votes(observation, imported, change["labels"])
    set_exclusions(exclusions)
    amend_observations(amendments)
    cast_votes(votes)
    return list(observations.values())


def _build_amendment(observation: Observation, change: ObservationChange, reason: str) -> Amendment:
    """Return the unsaved amendment for `change`, and set the attributes of `observation`."""
    changes = dict(change.get("metadata", {}))
    if changed_attributes := change.get("attributes"):
        changes["attributes"] = changed_attributes
        changes[PREVIOUS_ATTRIBUTES] = {key: observation.attributes.get(key) for key in changed_attributes}
        attributes = observation.attributes | changed_attributes
        observation.attributes = {key: value for key, value in attributes.items() if value is not None}
    return Amendment(observation=observation, changes=changes, reason=reason)


def _replace_votes(observation: Observation, imported: ImportedObservation, labels: Sequence[Json]) -> list[Vote]:
    """Return the votes for `labels`, and empty ones that withdraw the other votes of earlier imports."""
    votes = build_votes(observation, labels)
    obsolete_references = imported.labels_by_reference.keys() - {vote.reference for vote in votes}
    votes += [Vote(source=Vote.Source.IMPORT, reference=reference) for reference in sorted(obsolete_references)]
    for vote in votes:
        vote.observation = observation
    return votes
