"""Imports as records, the uploads that await confirmation, remembered column mappings, and reference photos."""

from typing import Self
from uuid import uuid4

from django.contrib.auth.models import User
from django.db import models
from django.db.models.functions import Coalesce

from backend.campaigns.models import Campaign, Term
from backend.jobs.models import Job
from backend.kinds import kind_choices
from backend.labels.models import LabBatch
from backend.observations.models import Observation


class Import(models.Model):
    """An import of observations that changed something. For a lab sheet, the `LabBatch` is the record."""

    class State(models.TextChoices):
        UNFINISHED = "unfinished"  # running, or interrupted
        IN_FORCE = "in_force"
        REPLACED = "replaced"
        WITHDRAWN = "withdrawn"

    campaign = models.ForeignKey(Campaign, models.PROTECT, related_name="imports")
    kind = models.CharField(max_length=20, choices=kind_choices)
    name = models.CharField(max_length=200)
    author = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    state = models.CharField(max_length=10, choices=State, default=State.UNFINISHED)
    replaces = models.ForeignKey("self", models.SET_NULL, null=True, related_name="successors")
    lab_batch = models.ForeignKey(LabBatch, models.SET_NULL, null=True, related_name="imports")
    report = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"Import {self.pk}"

    @property
    def reference(self) -> str:
        """Names are not unique, so messages also give the ID."""
        return f'"{self.name}" (ID {self.pk})'


class ImportEntry(models.Model):
    """An observation that an import listed or removed. Its entries form a stack, which withdrawals pop."""

    source = models.ForeignKey(Import, models.CASCADE, related_name="entries", db_index=False)
    observation = models.ForeignKey(Observation, models.CASCADE, related_name="import_entries")
    is_listed = models.BooleanField(default=True)  # False if the import excluded it
    undo = models.JSONField(null=True)  # the ObservationChange that reverts the import's; None if it changed nothing

    class Meta:
        indexes = [models.Index(fields=["source", "id"], name="import_entry_source_idx")]


class ColumnMapping(models.Model):
    """How the columns of a table with these headings were read in the campaign's last import of one."""

    campaign = models.ForeignKey(Campaign, models.CASCADE, related_name="column_mappings", db_index=False)
    kind = models.CharField(max_length=20)  # of observation, or LAB_SHEET
    headings_digest = models.CharField(max_length=64)
    columns = models.JSONField()  # as in ImportOptions

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["campaign", "kind", "headings_digest"], name="one_mapping_per_header")
        ]


class Upload(models.Model):
    """A file that a curator has uploaded, and is previewing. Confirming it queues the import and deletes the row."""

    campaign = models.ForeignKey(Campaign, models.CASCADE, related_name="uploads")
    kind = models.CharField(max_length=20)  # of observation, or LAB_SHEET
    file_name = models.CharField(max_length=255)
    path = models.CharField(max_length=255)  # in the storage
    options = models.JSONField(default=dict)  # an ImportOptions
    add_classes = models.BooleanField(default=False)
    preview = models.JSONField(null=True)  # a Preview with these options; None until `job` has made it
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"Upload {self.pk}"


class ReferencePhotoQuerySet(models.QuerySet["ReferencePhoto"]):
    def filter_published(self) -> Self:
        """Keep the photos that members may view, each with a `class_code` that follows merges of classes."""
        return self.annotate(class_code=Coalesce("term__merged_into__code", "term__code")).filter(
            observation__excluded="",
            observation__is_confirmed=True,
            observation__current_class=models.F("class_code"),
            observation__place__consented_at__isnull=False,
        )


class ReferencePhoto(models.Model):
    """A leaf that a curator chose as an example of the class `term`."""

    uuid = models.UUIDField(default=uuid4, unique=True, editable=False)  # public, unlike the observation's
    observation = models.OneToOneField(Observation, models.CASCADE, related_name="reference_photo")
    term = models.ForeignKey(Term, models.CASCADE, related_name="+", verbose_name="class")

    objects = ReferencePhotoQuerySet.as_manager()

    def __str__(self) -> str:
        return f"Reference photo of {self.term}"
