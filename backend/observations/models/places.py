"""The records that observations refer to by code: places, samples and instruments."""

from django.contrib.auth.models import User
from django.contrib.gis.db import models
from django.contrib.gis.geos import Point
from django.contrib.postgres.fields import ArrayField
from django.core.exceptions import ValidationError
from django.db.models.functions import Upper

from backend.campaigns.models import Campaign
from ml.spectra.readers.units import AXES, QUANTITIES

CODE_LENGTH = 64


class Place(models.Model):
    """A plot or a pit, which groups the observations of repeated visits."""

    campaign = models.ForeignKey(Campaign, models.PROTECT, related_name="places")
    uuid = models.UUIDField(null=True, editable=False)  # client-generated; None if it was created from a code
    code = models.CharField(max_length=CODE_LENGTH)
    position = models.PointField(null=True, blank=True)
    farmer = models.CharField(max_length=200, blank=True, help_text="The farmer's name. They need no login.")
    consented_at = models.DateTimeField(null=True, blank=True, help_text="When the farmer agreed to be recorded.")
    created_by = models.ForeignKey(User, models.PROTECT, null=True, editable=False, related_name="+")
    # The places in earlier seasons from which this one was copied. Erasure follows these ids, which outlive their rows.
    ancestor_ids = ArrayField(models.BigIntegerField(), default=list, db_default=[], editable=False)
    change_xid = models.BigIntegerField(db_default=0, editable=False)  # set by a trigger: see change_feed.py

    class Meta:
        indexes = [models.Index(fields=["campaign", "change_xid", "id"], name="place_change_idx")]
        constraints = [
            models.UniqueConstraint("campaign", Upper("code"), name="one_place_per_code"),
            models.UniqueConstraint(fields=["campaign", "uuid"], name="one_place_per_uuid"),
        ]

    def __str__(self) -> str:
        return self.code

    def clean(self) -> None:
        if self.farmer and not self.consented_at:
            raise ValidationError({"consented_at": "A farmer's name is recorded only with their consent."})


class PlaceTombstone(models.Model):
    """The UUID of an erased place, so that a phone's resend does not restore the farmer's name."""

    campaign = models.ForeignKey(Campaign, models.CASCADE, related_name="place_tombstones", db_index=False)
    uuid = models.UUIDField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["campaign", "uuid"], name="one_tombstone_per_place")]


class Sample(models.Model):
    """A bag of soil."""

    campaign = models.ForeignKey(Campaign, models.PROTECT, related_name="samples")
    code = models.CharField(max_length=CODE_LENGTH)
    place = models.ForeignKey(Place, models.PROTECT, null=True, blank=True, related_name="samples")
    top_cm = models.FloatField(null=True, blank=True)
    bottom_cm = models.FloatField(null=True, blank=True)
    position = models.PointField(null=True, blank=True, help_text="Its place's, if empty.")
    located_by = models.ForeignKey(User, models.PROTECT, null=True, editable=False, related_name="+")
    # Such a position is retracted if the scan is rejected or excluded: see backend/spectra/sample_positions.py.
    is_located_by_scan = models.BooleanField(default=False, db_default=False, editable=False)
    recorded_by = models.ForeignKey(
        User,
        models.SET_NULL,
        null=True,
        blank=True,
        related_name="+",
        help_text="The only contributor who sees its lab results.",
    )
    awaits_confirmation = models.BooleanField(
        default=False,
        db_default=False,
        help_text="It was recorded after its results arrived. They are hidden from the recorder while this is set.",
    )
    is_standard = models.BooleanField(
        "is an internal soil standard", default=False, help_text="Its scans give instruments their correction factors."
    )
    sent_at = models.DateTimeField("sent to the lab", null=True, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint("campaign", Upper("code"), name="one_sample_per_code")]

    def __str__(self) -> str:
        return self.code

    @property
    def effective_position(self) -> Point | None:
        """The sample's position, or its place's if it has none."""
        return self.position or (self.place.position if self.place else None)

    @property
    def locator_id(self) -> int | None:
        """The ID of the user who supplied `effective_position`."""
        return self.located_by_id if self.position or not self.place else self.place.created_by_id

    @property
    def owner_ids(self) -> set[int]:
        """The IDs of the users who recorded or located the sample. Any other user may have guessed its code."""
        return {user_id for user_id in (self.recorded_by_id, self.located_by_id) if user_id}


class Instrument(models.Model):
    """A spectrometer. Observations refer to it by `code`."""

    campaign = models.ForeignKey(Campaign, models.PROTECT, related_name="instruments")
    code = models.CharField(max_length=CODE_LENGTH)
    axis_unit = models.CharField(
        max_length=10, blank=True, choices=[(name, name) for name in AXES], help_text="For files that do not say."
    )
    quantity = models.CharField(
        max_length=10, blank=True, choices=[(name, name) for name in QUANTITIES], help_text="For files that do not say."
    )
    from_nm = models.FloatField(null=True, blank=True, help_text="With its range, the next model is fitted for it.")
    to_nm = models.FloatField(null=True, blank=True)
    is_reference = models.BooleanField(
        default=False, help_text="Its scans of a standard are the benchmark to which others are corrected."
    )
    holder = models.ForeignKey(
        User,
        models.SET_NULL,
        null=True,
        blank=True,
        related_name="+",
        help_text="Besides curators', this person's scans of a standard count.",
    )
    changed_at = models.DateTimeField(auto_now=True)

    class Meta:
        constraints = [models.UniqueConstraint("campaign", Upper("code"), name="one_instrument_per_code")]

    def __str__(self) -> str:
        return self.code

    def clean(self) -> None:
        has_range = self.from_nm is not None or self.to_nm is not None
        if has_range and not 150 <= (self.from_nm or 0) < (self.to_nm or 0) <= 100_000:
            message = f"Expected 150 <= from_nm < to_nm <= 100,000, got {self.from_nm} and {self.to_nm}."
            raise ValidationError({"to_nm": message})
