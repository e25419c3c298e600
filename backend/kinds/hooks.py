"""The points at which the shared loop calls a kind's database-side behaviour."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from django.db.models import Q, QuerySet

from backend.kinds.imports.items import ImportItem, StoredLabValues
from ml.contract import Features
from ml.metadata import ObservationMetadata

if TYPE_CHECKING:
    from backend.campaigns.models import Campaign
    from backend.labels.models import Label, Vote
    from backend.learning.models import ModelVersion, SplitAssignment
    from backend.observations.models import Observation, Sample


class Hooks:
    """No-op defaults. An app above the loop assigns a subclass to `Kind.hooks` in its `AppConfig.ready`.

    The observations of one call belong to one campaign and to this kind.
    """

    # Observations

    def get_file_defaults(self, campaign: Campaign, metadata: ObservationMetadata) -> ObservationMetadata:
        """Return what `FileFormat.inspect` assumes where a submitted file does not specify it."""
        return {}

    def after_metadata_resolved(
        self, observation: Observation, metadata: ObservationMetadata, *, is_amended: bool
    ) -> None:
        """Adjust `observation`, which is not saved yet, once its position, time and codes are set."""

    def after_batch_resolved(self, resolved: Sequence[tuple[Observation, ObservationMetadata]]) -> None:
        """Do what `after_metadata_resolved` does for new imported observations, which have IDs but no rows yet."""
        for observation, metadata in resolved:
            self.after_metadata_resolved(observation, metadata, is_amended=False)

    def after_amendment(self, observation: Observation) -> None:
        """Called in the amendment's transaction."""

    def after_exclusion_change(self, observation: Observation) -> None:
        """Called in the transaction that excludes `observation` or includes it again."""

    def after_status_change(self, observations: Sequence[Observation]) -> None:
        """Called after saving `observations`, if a prediction or a vote may have changed their status."""

    def after_sample_change(self, sample: Sample) -> None:
        """Called on every kind after `sample` is edited."""

    def build_property_filter(self) -> Q:
        """Match the observations whose labels and predictions hold soil property values."""
        return Q(pk__in=[])

    # Imports

    def before_import(
        self, campaign: Campaign, source_name: str, items: Collection[ImportItem], replaced_batch_id: int | None
    ) -> StoredLabValues:
        """Store what `items` hold besides observations. A preview rolls this back, so write nothing but rows.

        `replaced_batch_id` is the lab batch of the import that this one replaces.
        """
        return StoredLabValues()

    def build_measurement_votes(self, observations: Sequence[Observation]) -> Mapping[int, Vote]:
        """Return unsaved votes by observation ID, for imported `observations` that have IDs but no rows yet."""
        return {}

    def after_import_batch(self, observations: Sequence[Observation]) -> None:
        """Called in the transaction that stores or corrects `observations`."""

    def after_import(self, campaign: Campaign) -> None:
        """Called after the last batch."""

    # Inference

    def before_prediction(self, observations: Sequence[Observation]) -> None:
        """Called after `observations` are encoded, before `add_context`."""

    def add_context(self, observations: Sequence[Observation], features: dict[int, Features]) -> dict[int, Features]:
        """Return `features`, by observation ID, with any inputs from the database. Training calls this too."""
        return features

    def after_prediction(self, observations: Sequence[Observation], features: Mapping[int, Features]) -> None:
        """Called in the transaction that stores the predictions, before `observations` are updated."""

    # Training

    def build_training_filter(self, default: Q) -> Q:
        """Match the observations that belong in a dataset. `default` matches the labelled ones."""
        return default

    def find_related_pairs(
        self, assignments: Sequence[SplitAssignment], groups: Sequence[Sequence[int]], features: Mapping[int, Features]
    ) -> Iterable[tuple[int, int]]:
        """Return pairs of indices into `assignments` that must share a split, in addition to the explicit `groups`."""
        return []

    def get_input_ranges(self, campaign: Campaign) -> list[tuple[float, float]]:
        """Return the wavelength ranges, in nm, that a new model must cover."""
        return []

    def extend_digest(
        self, listing: object, input_ranges: Sequence[tuple[float, float]], features: Sequence[Features]
    ) -> object:
        """Return the content of a dataset's digest: `listing`, with any context whose change calls for retraining."""
        return listing

    def build_imported_label_filter(self, default: Q) -> Q:
        """Return the filter on `Label` for those that an import writes. Training waits until they stop changing."""
        return default

    def has_unlabelled_examples(self, observations: QuerySet[Observation]) -> bool:
        """Return whether a model could be trained on `observations` without any label."""
        return False

    def has_training_trigger(self, campaign: Campaign, labels: QuerySet[Label], since: datetime) -> bool:
        """Return whether a change after `since` calls for retraining, however few of `labels` are new."""
        return False

    def after_promotion(self, version: ModelVersion) -> None:
        """Called in the transaction that makes `version` the current model."""
