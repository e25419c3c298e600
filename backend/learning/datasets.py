"""Building a dataset from a campaign's labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import batched

from django.conf import settings
from django.db import transaction
from django.db.models import F, Q

from backend.campaigns.models import Campaign
from backend.core.hashing import compute_digest
from backend.kinds import KINDS
from backend.kinds.registry import get_learner
from backend.labels.models import Vote
from backend.learning.dataset_storage import WRITE_BATCH_SIZE, ItemLosses
from backend.learning.feature_cache import (
    drop_errors,
    drop_transient_features,
    get_encoder,
    load_cached_features,
    load_features,
)
from backend.learning.feature_spool import FeatureSpool
from backend.learning.models import Dataset, DatasetItem, Split, SplitAssignment
from backend.learning.splits import SplitCandidate, assign_splits, find_groups
from backend.observations.models import Observation
from ml.contract import Evaluation, Example, Features, Model, ProgressCallback, ignore_progress
from ml.networks.runtime import select_batch_size
from ml.types.labels import AnyLabel

ENCODING_BATCH_SIZE = 16
QUERY_BATCH_SIZE = 200  # a profile's features take 200 kB
MAX_ATTEMPT_COUNT = 1  # an observation with more inference attempts may have crashed a worker, and is not encoded here


@dataclass(frozen=True)
class DatasetDraft:
    """A dataset with its features. It is saved only if a model version results from it."""

    dataset: Dataset
    items: list[DatasetItem]
    features: dict[int, Features]  # by observation id
    spans_nm: list[tuple[float, float]]

    def get_items(self, split: str) -> list[DatasetItem]:
        return [item for item in self.items if item.split == split]

    def get_examples(self, split: str) -> list[Example]:
        return [Example(self.features[item.observation_id], item.label, item.group) for item in self.get_items(split)]

    def load_examples_for_model(self, model: Model, split: str) -> list[Example]:
        """Return the examples with the features of the model's encoder, which may not be the current one."""
        if model.encoder == get_encoder(self.dataset.kind).name:
            return self.get_examples(split)
        observations = list(Observation.objects.filter(pk__in=[item.observation_id for item in self.get_items(split)]))
        features = _load_training_features(self.dataset.kind, observations, encoder_name=model.encoder)
        return replace(self, features=features).get_examples(split)

    def get_losses(self, cross_validation: Evaluation) -> dict[int, ItemLosses]:
        """Return the losses of a model that was fitted to the training split, by observation id."""
        items = self.get_items(Split.TRAIN)
        rows = zip(
            cross_validation.get_indices(), cross_validation.losses, cross_validation.baseline_losses, strict=True
        )
        return {items[index].observation_id: ItemLosses(float(loss), float(baseline)) for index, loss, baseline in rows}


def build_dataset(campaign: Campaign, kind: str, progress: ProgressCallback) -> DatasetDraft:
    """Return an unsaved dataset of the campaign's trainable observations. New split assignments are saved at once."""
    hooks = KINDS[kind].hooks
    labels_by_observation = _load_labels(campaign, kind)
    trainable = list(labels_by_observation)
    features = hooks.add_context(trainable, _load_training_features(kind, trainable, progress))
    observations = [observation for observation in trainable if observation.pk in features]
    assignments = [
        getattr(observation, "split_assignment", None) or SplitAssignment(observation=observation)
        for observation in observations
    ]
    candidates = list(map(_build_candidate, observations, assignments, strict=True))

    encoder = get_encoder(kind)
    learner = get_learner(kind)
    duplicate_features = [
        learner.get_duplicate_features(encoder, features[observation.pk]) for observation in observations
    ]
    duplicate_pairs = list(encoder.find_near_duplicates(duplicate_features))
    related_pairs = hooks.find_related_pairs(assignments, find_groups(candidates, duplicate_pairs), features)
    groups = find_groups(candidates, [*duplicate_pairs, *related_pairs])
    splits = assign_splits(candidates, groups)
    _complete_assignments(assignments, groups, splits)

    dataset = Dataset(campaign=campaign, kind=kind)
    items = []
    for group, split in zip(groups, splits, strict=True):
        for index in group:
            if assignments[index].split == split:
                label = labels_by_observation[observations[index]]
                item = DatasetItem(
                    observation_id=observations[index].pk,
                    label=label or {},
                    current_class=_get_label_class(kind, label),
                    group=observations[group[0]].pk,
                    split=split,
                )
                items.append(item)

    spans_nm = hooks.get_input_ranges(campaign)
    item_rows = [(item.observation_id, item.label, item.group, item.split) for item in items]
    item_features = [features[item.observation_id] for item in items]
    dataset.digest = compute_digest(hooks.extend_digest(item_rows, spans_nm, item_features))
    dataset.omitted_count = len(observations) - len(items)
    return DatasetDraft(dataset, items, features, spans_nm)


def load_dataset(dataset: Dataset) -> DatasetDraft:
    """Return a stored dataset with its features, without the items whose files cannot be read."""
    items = list(dataset.items.select_related("observation").defer("observation__prediction").order_by("id"))
    observations = [item.observation for item in items]
    hooks = KINDS[dataset.kind].hooks
    features = hooks.add_context(observations, _load_training_features(dataset.kind, observations))
    readable_items = [item for item in items if item.observation_id in features]
    return DatasetDraft(dataset, readable_items, features, hooks.get_input_ranges(dataset.campaign))


def _load_labels(campaign: Campaign, kind: str) -> dict[Observation, AnyLabel | None]:
    """Return the trainable observations, each with its label if it has one."""
    # A near duplicate's inherited label is left out, or resending a photo would add to its weight.
    is_labelled = Q(label__isnull=False) & ~Q(label__source=Vote.Source.COPY)
    is_trainable = KINDS[kind].hooks.build_training_filter(is_labelled)
    unlearned_labels = KINDS[kind].labels.rejection_labels.keys() - get_learner(kind).learned_rejection_labels
    observations = (
        campaign.observations.filter_usable()
        .filter(is_trainable, kind=kind, missing_files=[], is_description_only=False)
        .exclude(current_class__in=unlearned_labels)
        .annotate(label_value=F("consensus__value"))
        .select_related("split_assignment")
        .defer("prediction", "metadata", "attributes", "position")
        .order_by("uuid")  # independent of the order of arrival, so that every fifth group is a random sample
    )
    return {observation: observation.label_value for observation in observations}


def _get_label_class(kind: str, label: AnyLabel | None) -> str:
    """Return the class under which `label` is counted. An observation's `current_class` may come from a prediction."""
    return KINDS[kind].labels.get_dataset_class(label) if label else "unlabelled"


def _load_training_features(
    kind: str,
    observations: Sequence[Observation],
    progress: ProgressCallback = ignore_progress,
    encoder_name: str = "",
) -> dict[int, Features]:
    """Return the spooled features of the readable `observations` by id, without transient features."""
    spool = FeatureSpool(settings.HOME)  # the system's temporary directory may be in memory
    features_by_id: dict[int, Features] = {}
    for batch in batched(observations, QUERY_BATCH_SIZE, strict=False):
        cached = load_cached_features(kind, [observation.pk for observation in batch], encoder_name)
        features_by_id |= {pk: spool.write_features(features) for pk, features in cached.items()}
    uncached = [
        observation
        for observation in observations
        if observation.pk not in features_by_id and observation.attempt_count <= MAX_ATTEMPT_COUNT
    ]
    # The inference workers encode the oldest first, so this order repeats the least of their work.
    uncached.sort(key=lambda observation: observation.pk, reverse=True)
    batch_size = select_batch_size(ENCODING_BATCH_SIZE)
    for start in range(0, len(uncached), batch_size):
        results = load_features(kind, uncached[start : start + batch_size], encoder_name)
        for pk, features in drop_errors(results).items():
            features_by_id[pk] = spool.write_features(drop_transient_features(features))
        progress(start / len(uncached))
    return features_by_id


def _build_candidate(observation: Observation, assignment: SplitAssignment) -> SplitCandidate:
    values = {"place": observation.place_id, "sample": observation.sample_id, "import": assignment.imported_group}
    keys = [(name, value) for name, value in values.items() if value]
    return SplitCandidate(observation.current_class, keys, assignment.split, assignment.is_split_imported)


@transaction.atomic
def _complete_assignments(
    assignments: Sequence[SplitAssignment], groups: Sequence[Sequence[int]], splits: Sequence[str]
) -> None:
    """Give each of `assignments` that has no split that of its group, and save it."""
    changed = []
    for group, split in zip(groups, splits, strict=True):
        for index in group:
            if not assignments[index].split:
                assignments[index].split = split
                changed.append(assignments[index])
    SplitAssignment.objects.bulk_create(
        changed, WRITE_BATCH_SIZE, update_conflicts=True, update_fields=["split"], unique_fields=["observation"]
    )
