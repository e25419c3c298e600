"""An observation, its files and amendments, and its tombstone. state.py has the transitions."""

from datetime import datetime, timedelta, timezone
from functools import cached_property
from typing import Any, Self

from django.contrib.auth.models import User
from django.contrib.gis.db import models
from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GistIndex
from django.db.models.functions import Cast, Coalesce, Length
from django.db.models.lookups import GreaterThan, LessThanOrEqual

from backend.campaigns.models import Campaign
from backend.kinds import kind_choices
from backend.observations.models.places import CODE_LENGTH, Place, Sample

KEY_LEVEL = 26  # a position's Morton key is that of its tile at this zoom, which is 60 cm wide
PRACTICE = "Practice"  # the exclusion reason of practice submissions

# Together these match the observations that have soil property values. An index holds a copy of the short ones, so that
# a summary reads no table row. A long one could exceed the 2,704 bytes of an index entry.
MAX_SHORT_VALUES_LENGTH = 640  # of the JSON text; the stored form is up to 3.5 times as long
_VALUES_LENGTH = Length(Cast("values", models.TextField()))
SHORT_VALUES_FILTER = ~models.Q(values={}) & models.Q(LessThanOrEqual(_VALUES_LENGTH, MAX_SHORT_VALUES_LENGTH))
LONG_VALUES_FILTER = models.Q(GreaterThan(_VALUES_LENGTH, MAX_SHORT_VALUES_LENGTH))
# A curator has asked for a review, or the experts' votes have not yet given a label.
OPEN_REVIEW_FILTER = models.Q(is_review_requested=True) | models.Q(expert_vote_count__gt=0, label__isnull=True)


class SoilState(models.TextChoices):
    FIELD = "field"
    DRIED = "dried"


class Status(models.TextChoices):
    INCOMPLETE = "incomplete"
    QUEUED = "queued"
    ANSWERED = "answered"
    AWAITING_EXPERT = "awaiting_expert"
    REJECTED = "rejected"
    FAILED = "failed"


class Priority(models.IntegerChoices):
    FRESH = 0
    IMPORT = 1
    BACKLOG = 2


class Source(models.TextChoices):
    REQUEST = "request"
    EXIF = "exif", "EXIF"
    FILE = "file"
    SAMPLE = "sample"
    PLACE = "place"
    AMENDMENT = "amendment"


def build_position_field(*functions: str, field: models.Field) -> models.GeneratedField:
    """Return a stored column that applies `functions` to the position, in order. sql/positions.sql defines them."""
    expression: Any = models.F("position")
    for function in functions:
        expression = models.Func(expression, function=function, output_field=field)
    return models.GeneratedField(expression=expression, output_field=field, db_persist=True)


def build_sample_link_filter() -> models.Q:
    """Match the observations that count as their sample's. Any other may have been sent under a guessed code."""
    is_from_recorder = models.Q(sample__recorded_by=models.F("sender"), sample__awaits_confirmation=False)
    is_trusted = models.Q(sender=None) | models.Q(confirmed_sample_id=models.F("sample")) | is_from_recorder
    return models.Q(sample__isnull=False) & is_trusted


class ObservationQuerySet(models.QuerySet["Observation"]):
    def filter_included(self) -> Self:
        """Keep the observations that count in review, training, maps and exports."""
        return self.filter(excluded="")

    def filter_excluded(self) -> Self:
        return self.exclude(excluded="")

    def filter_usable(self) -> Self:
        """Keep the included observations whose processing has not failed."""
        return self.filter(excluded="", failure="")

    def filter_accepted(self) -> Self:
        """Keep the included observations that have been processed, and have neither failed nor been rejected."""
        return self.filter(excluded="", status__in=[Status.ANSWERED, Status.AWAITING_EXPERT])

    def filter_submitted(self) -> Self:
        """Keep the observations that a member sent, as opposed to imported ones."""
        return self.filter(sender__isnull=False)

    def filter_imported(self) -> Self:
        return self.filter(sender=None)

    def filter_linked_to_sample(self) -> Self:
        return self.filter(build_sample_link_filter())

    def filter_failed(self) -> Self:
        return self.filter(status=Status.FAILED)

    def exclude_rejected(self) -> Self:
        return self.exclude(status=Status.REJECTED)

    def filter_pending(self) -> Self:
        """Keep the observations that are queued for inference, at any priority."""
        return self.filter(priority__isnull=False)

    def filter_awaiting_first_prediction(self) -> Self:
        """Keep the fresh submissions that no worker has processed yet."""
        return self.filter(priority=Priority.FRESH, is_processed=False)

    def filter_claimable(self, now: datetime | models.Expression) -> Self:
        """Keep the pending observations that have no lease in force at `now`."""
        return self.filter_pending().filter(models.Q(lease_until=None) | models.Q(lease_until__lt=now))


class Observation(models.Model):
    # The submission, which is immutable.
    uuid = models.UUIDField("ID", unique=True)
    campaign = models.ForeignKey(Campaign, models.PROTECT, related_name="observations", db_index=False)
    sender = models.ForeignKey(User, models.PROTECT, null=True, related_name="observations")  # None for an import
    kind = models.CharField(max_length=20, choices=kind_choices)
    metadata = models.JSONField()  # an ObservationMetadata
    fingerprint = models.CharField(max_length=64)  # distinguishes a resend from a conflict
    attributes = models.JSONField(default=dict)
    received_at = models.DateTimeField(auto_now_add=True)
    # It has none of its kind's files, so there is nothing to predict, review or train on.
    is_description_only = models.BooleanField(default=False, db_default=False)

    # Resolved from the submission, its files and its amendments: see metadata.py.
    missing_files = ArrayField(models.CharField(max_length=255), default=list)
    position = models.PointField(null=True)
    accuracy_m = models.FloatField(null=True)
    position_source = models.CharField(max_length=10, choices=Source, blank=True)
    has_third_party_position = models.BooleanField(default=False)  # from a sample or place that someone else located
    cell = build_position_field(
        "coarse_cell", field=models.PointField(spatial_index=False)
    )  # the centre of a 0.2° square
    position_key = build_position_field("map_key", field=models.BigIntegerField())
    cell_key = build_position_field("coarse_cell", "map_key", field=models.BigIntegerField())
    observed_at = models.DateTimeField(null=True)
    utc_offset_minutes = models.SmallIntegerField(default=0)
    time_source = models.CharField(max_length=10, choices=Source, blank=True)
    place = models.ForeignKey(Place, models.PROTECT, null=True, related_name="observations")
    sample = models.ForeignKey(Sample, models.PROTECT, null=True, related_name="observations")
    # The sample for which it counts even if the sender is not the recorder. An amendment to another code voids it.
    confirmed_sample_id = models.BigIntegerField(null=True, editable=False)
    instrument = models.CharField(max_length=CODE_LENGTH, blank=True, help_text="A code, which may not be registered.")
    soil_state = models.CharField(max_length=10, choices=SoilState, blank=True)
    scale = models.JSONField(default=dict, help_text="A pit's depth_cm or tape_marks.")
    soil_class = models.CharField(max_length=200, blank=True, db_default="", default="")
    described_horizons = models.JSONField(default=list, db_default=[])  # each is a DescribedHorizon
    flags = ArrayField(models.CharField(max_length=40), default=list)

    excluded = models.CharField("excluded because", max_length=200, blank=True)
    excluded_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+", db_index=False)

    # Inference is pending while `priority` is set: see state.py.
    priority = models.PositiveSmallIntegerField(choices=Priority, null=True)
    lease_until = models.DateTimeField(null=True)
    attempt_count = models.PositiveSmallIntegerField(default=0)
    is_processed = models.BooleanField(default=False)
    processed_at = models.DateTimeField(null=True)  # of the first completed attempt
    failure = models.TextField(blank=True)

    # Denormalised from the current prediction, label and sender's feedback, so that lists need no joins.
    prediction = models.JSONField(null=True)
    has_model_prediction = models.BooleanField(default=False)  # from a trained model, as opposed to a proposal
    label = models.JSONField(null=True)
    expert_vote_count = models.PositiveSmallIntegerField(db_default=0, default=0)
    sender_agrees = models.BooleanField(null=True)
    status = models.CharField(max_length=20, choices=Status)
    current_class = models.CharField("class", max_length=64, blank=True)
    is_confirmed = models.BooleanField("confirmed", default=False)
    confidence = models.FloatField(null=True)  # of a prediction that is not yet confirmed
    values = models.JSONField(default=dict)  # for means and maps: see get_aggregable_values
    # The curators' worklists.
    is_disputed = models.BooleanField(default=False)
    is_contradicted = models.BooleanField(default=False)
    has_quality_flags = models.BooleanField(default=False)
    is_review_requested = models.BooleanField(default=False)  # even if it has a label
    change_xid = models.BigIntegerField(db_default=0, editable=False)  # set by a trigger: see change_feed.py

    objects = ObservationQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["campaign", "-id"]),
            models.Index(fields=["campaign", "current_class", "-id"], name="observation_class_idx"),
            models.Index(
                fields=["campaign", "status", "-id"],
                condition=~models.Q(status="answered"),
                name="observation_status_idx",
            ),
            models.Index(
                fields=["campaign", "position_key"],
                include=[
                    "kind",
                    "current_class",
                    "is_confirmed",
                    "confidence",
                    "observed_at",
                    "received_at",
                    "cell_key",
                ],
                condition=models.Q(excluded=""),
                name="observation_tile_idx",
            ),
            models.Index(
                "campaign",
                Coalesce("observed_at", "received_at"),
                include=[
                    "kind",
                    "current_class",
                    "is_confirmed",
                    "observed_at",
                    "received_at",
                    "position_key",
                    "cell_key",
                ],
                condition=models.Q(excluded=""),
                name="observation_time_idx",
            ),
            models.Index(
                fields=["campaign", "place"],
                include=["kind", "current_class", "is_confirmed"],
                condition=models.Q(excluded="", place__isnull=False),
                name="observation_place_class_idx",
            ),
            models.Index(
                fields=["campaign", "position_key"],
                include=[
                    *("kind", "current_class", "is_confirmed", "confidence", "observed_at", "received_at"),
                    *("cell_key", "sample", "values"),
                ],
                condition=models.Q(excluded="") & SHORT_VALUES_FILTER,
                name="observation_short_values_idx",
            ),
            models.Index(
                fields=["campaign", "position_key"],
                condition=models.Q(excluded="") & LONG_VALUES_FILTER,
                name="observation_long_values_idx",
            ),
            models.Index(fields=["campaign", "cell_key"], name="observation_cell_key_idx"),
            models.Index(fields=["campaign", "-id"], condition=~models.Q(excluded=""), name="observation_excluded_idx"),
            GistIndex(fields=["cell"], name="observation_cell_idx"),
            models.Index(
                fields=["campaign", "-id"], condition=models.Q(is_disputed=True), name="observation_disputed_idx"
            ),
            models.Index(
                fields=["campaign", "-id"],
                condition=models.Q(is_contradicted=True),
                name="observation_contradicted_idx",
            ),
            models.Index(
                fields=["campaign", "-id"], condition=models.Q(has_quality_flags=True), name="observation_flagged_idx"
            ),
            models.Index(fields=["campaign", "id"], condition=OPEN_REVIEW_FILTER, name="observation_open_review_idx"),
            models.Index(fields=["campaign", "change_xid", "id"], name="observation_change_idx"),
            models.Index(
                fields=["priority", "id"], condition=models.Q(priority__isnull=False), name="observation_pending_idx"
            ),
            models.Index(
                fields=["campaign", "kind"],
                condition=models.Q(has_model_prediction=False, priority__isnull=True, failure=""),
                name="observation_unpredicted_idx",
            ),
        ]

    def __str__(self) -> str:
        return str(self.uuid)

    @cached_property
    def file_list(self) -> list[ObservationFile]:
        """A submission sets this and `amendment_list`, which saves two queries for its response."""
        return list(self.files.all())

    @cached_property
    def amendment_list(self) -> list[Amendment]:
        return list(self.amendments.all())

    @property
    def local_time(self) -> datetime | None:
        """`observed_at` with its original UTC offset."""
        return self.observed_at and self.observed_at.astimezone(timezone(timedelta(minutes=self.utc_offset_minutes)))

    @property
    def is_in_situ(self) -> bool:
        """Whether the position is the sampling site's. A phone that sends a dried sample's scan reports the lab's."""
        return self.soil_state != SoilState.DRIED or not self.sender_id or self.position_source == Source.AMENDMENT

    def lock(self) -> None:
        """Reload the row, and keep others from changing it until the transaction ends."""
        self.refresh_from_db(from_queryset=Observation.objects.select_for_update(no_key=True))


class ObservationFile(models.Model):
    observation = models.ForeignKey(Observation, models.CASCADE, related_name="files", db_index=False)
    number = models.PositiveSmallIntegerField()
    name = models.CharField(max_length=255)
    sha256 = models.CharField(max_length=64)
    size = models.PositiveBigIntegerField()
    media_type = models.CharField(max_length=100)
    path = models.CharField(max_length=255)
    metadata = models.JSONField(help_text="What its metadata says of position and time.")

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["observation", "number"], name="one_file_per_number")]

    @property
    def is_image(self) -> bool:
        return self.media_type.startswith("image/")


class Amendment(models.Model):
    """A correction of an observation. `changes` is an ObservationMetadata, in which null means unknown."""

    observation = models.ForeignKey(Observation, models.CASCADE, related_name="amendments")
    author = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")  # None for an import
    uuid = models.UUIDField(null=True, editable=False)  # of the request, so that a resend is recognised
    changes = models.JSONField()
    reason = models.CharField(max_length=200, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.created_at:%Y-%m-%d %H:%M}"


class Tombstone(models.Model):
    """The UUID of an erased observation, so that a client's resend does not restore it."""

    uuid = models.UUIDField(primary_key=True)
    campaign = models.ForeignKey(Campaign, models.CASCADE, related_name="tombstones")
    change_xid = models.BigIntegerField(
        db_default=models.Func(template="pg_current_xact_id()::text::bigint", output_field=models.BigIntegerField()),
        db_index=True,
    )
