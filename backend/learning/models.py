from uuid import uuid4

from django.contrib.postgres.fields import ArrayField
from django.db import models

from backend.campaigns.models import Campaign
from backend.jobs.models import Job
from backend.kinds import kind_choices
from backend.observations.models import Observation
from ml.evaluation.precision import MIN_GROUP_COUNT


class CachedFeatures(models.Model):
    """One encoder's output for an observation's files."""

    observation = models.ForeignKey(Observation, models.CASCADE, related_name="+", db_index=False)
    encoder = models.CharField(max_length=200)
    arrays = models.BinaryField(help_text="In the safetensors format.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["observation", "encoder"], name="one_encoding_per_encoder")]


class Split(models.TextChoices):
    TRAIN = "train"
    VALIDATION = "held_out", "Held Out"  # decides between model versions
    TEST = "test"  # assigned by an import; reported, but never used for a decision


class SplitAssignment(models.Model):
    """An observation's split, which is stored once and never changes, and the group that its import named."""

    observation = models.OneToOneField(Observation, models.CASCADE, primary_key=True, related_name="split_assignment")
    split = models.CharField(max_length=10, choices=Split, blank=True)
    is_split_imported = models.BooleanField(default=False)
    imported_group = models.TextField(blank=True)


class Dataset(models.Model):
    """An immutable list of labelled observations with their groups and splits.

    A campaign's datasets of one kind are ordered by id, and each shares its unchanged items with its predecessor.
    """

    campaign = models.ForeignKey(Campaign, models.PROTECT, related_name="datasets")
    kind = models.CharField(max_length=20, choices=kind_choices)
    digest = models.CharField(max_length=64)
    omitted_count = models.PositiveIntegerField(help_text="Observations whose group has members in another split.")
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"Dataset {self.pk}"

    @property
    def items(self) -> models.QuerySet[DatasetItem]:
        all_items = DatasetItem.objects.filter(added_in__campaign=self.campaign_id, added_in__kind=self.kind)
        return all_items.filter(models.Q(removed_in=None) | models.Q(removed_in__gt=self.pk), added_in__lte=self.pk)


class DatasetItem(models.Model):
    """A member of each dataset from `added_in` up to, but not including, `removed_in`."""

    added_in = models.ForeignKey(Dataset, models.CASCADE, related_name="+")
    removed_in = models.ForeignKey(Dataset, models.CASCADE, null=True, related_name="+")
    observation = models.ForeignKey(Observation, models.CASCADE, related_name="+")
    label = models.JSONField()
    current_class = models.CharField("class", max_length=64)
    group = models.BigIntegerField()
    split = models.CharField(max_length=10, choices=Split)


class OutOfFoldLosses(models.Model):
    """The cross-validation of the version that was trained on `dataset`, as parallel arrays over the items covered."""

    dataset = models.OneToOneField(Dataset, models.CASCADE, primary_key=True, related_name="+")
    item_ids = ArrayField(models.BigIntegerField())
    losses = ArrayField(models.FloatField())
    baseline_losses = ArrayField(models.FloatField())


class ModelVersion(models.Model):
    """A trained model, with its files in the storage and the decision on its promotion.

    An external version was trained in another campaign. It has a `source`, an empty dataset, and only those `metrics`
    that this campaign's labels have measured. A pruned version has lost its files and its dataset's items.
    """

    class PromotionStatus(models.TextChoices):
        PROMOTED = "promoted"
        REFUSED = "refused"
        HELD = "held", "Held back by a pin"
        PENDING = "pending", "Waiting for a curator"
        SUPERSEDED = "superseded", "Superseded before approval"

    campaign = models.ForeignKey(Campaign, models.PROTECT, related_name="model_versions")
    kind = models.CharField(max_length=20, choices=kind_choices)
    number = models.PositiveIntegerField()
    dataset = models.ForeignKey(Dataset, models.PROTECT, related_name="versions")
    job = models.OneToOneField(Job, models.SET_NULL, null=True, related_name="version")
    key = models.UUIDField(default=uuid4, unique=True)
    file_names = models.JSONField()
    metrics = models.JSONField(help_text="By split. Those of the training split come from cross-validation.")
    training_count = models.PositiveIntegerField(null=True)  # of examples; None if it is external or unknown
    confusion_examples = models.JSONField(default=dict, db_default={})  # by split: see confusion_examples.py
    promotion_status = models.CharField(max_length=10, choices=PromotionStatus)
    reason = models.TextField()
    source = models.JSONField(null=True)  # a ModelSource
    new_terms = models.JSONField(default=list, db_default=[])  # the code, name and unit of each that approval adds
    created_at = models.DateTimeField(auto_now_add=True)
    served_at = models.DateTimeField(null=True)  # when it last became the current version
    pruned_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["campaign", "kind", "number"], name="one_version_per_number")]

    def __str__(self) -> str:
        return f"{self.kind}-{self.number}"

    @property
    def storage_directory(self) -> str:
        return f"models/{self.key}"

    def get_storage_path(self, file_name: str) -> str:
        return f"{self.storage_directory}/{file_name}"


class AdviceEvidence(models.Model):
    """What blind review shows of a version's precision at `threshold`. See advice_evidence.py."""

    version = models.OneToOneField(ModelVersion, models.CASCADE, primary_key=True, related_name="advice_evidence")
    inherited_from = models.ForeignKey(ModelVersion, models.SET_NULL, null=True, related_name="+")
    threshold = models.FloatField(null=True)  # None until it is evaluated
    photo_count = models.PositiveIntegerField(default=0)
    correct_count = models.PositiveIntegerField(default=0)
    missing_label_count = models.PositiveIntegerField(default=MIN_GROUP_COUNT)
    failing_classes = models.JSONField(default=list)
    is_validated = models.BooleanField(default=False)

    @property
    def scope(self) -> tuple[float | None, list[str]] | None:
        """The values that determine which predictions get advice; None if none do."""
        return (self.threshold, self.failing_classes) if self.is_validated else None


class CurrentModel(models.Model):
    """The version that makes a campaign's predictions for one kind. While it is pinned, no successor replaces it."""

    campaign = models.ForeignKey(Campaign, models.PROTECT, related_name="current_models")
    kind = models.CharField(max_length=20, choices=kind_choices)
    version = models.OneToOneField(ModelVersion, models.PROTECT, related_name="current")
    is_pinned = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["campaign", "kind"], name="one_current_model")]


class Prediction(models.Model):
    """A version's latest prediction for an observation. Without a version, it is the encoder's proposal.

    `pruning.delete_intermediate_predictions` leaves an observation at most three.
    """

    observation = models.ForeignKey(Observation, models.CASCADE, related_name="predictions", db_index=False)
    version = models.ForeignKey(ModelVersion, models.PROTECT, null=True, related_name="predictions")
    value = models.JSONField()
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["observation", "version"], name="one_prediction_per_version"),
            models.UniqueConstraint(fields=["observation"], condition=models.Q(version=None), name="one_proposal"),
        ]

    def __str__(self) -> str:
        return self.value["model"]


class DuplicateGroupMember(models.Model):
    """An observation that has near duplicates. They all have the same `group`."""

    observation = models.OneToOneField(
        Observation, models.CASCADE, primary_key=True, related_name="duplicate_group_member"
    )
    group = models.BigIntegerField(db_index=True)
