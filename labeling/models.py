from typing import Any
from uuid import uuid4

from django.conf import settings
from django.contrib.postgres.indexes import GinIndex
from django.core.exceptions import ValidationError
from django.db import models
from django.db.models.signals import post_delete
from django.dispatch import receiver

from backend.campaigns.models import Campaign, Member
from backend.kinds import kind_choices
from backend.observations.models import Observation


class OwnServer(models.Model):
    """A Label Studio that a campaign uses instead of the installation's. The model's name is in its admin URL."""

    campaign = models.OneToOneField(Campaign, models.CASCADE, related_name="own_label_studio")
    url = models.URLField("address")
    api_key = models.CharField("access token", max_length=1000)
    server_id = models.CharField(max_length=64, blank=True, editable=False)  # see label_studio/servers.py
    awaits_operator = models.BooleanField(default=False, editable=False)  # because another campaign uses the server

    class Meta:
        verbose_name = "Label Studio of its own"
        verbose_name_plural = "Label Studios of their own"

    def __str__(self) -> str:
        return self.url

    def clean(self) -> None:
        if self.url.rstrip("/") in (settings.LABEL_STUDIO_URL, settings.LABEL_STUDIO_PUBLIC_URL):
            raise ValidationError({"url": "This is the installation's own Label Studio. Ask the operator to share it."})


class ReviewProject(models.Model):
    """A campaign's Label Studio project for one kind. A missing remote project is created again."""

    campaign = models.ForeignKey(Campaign, models.CASCADE, related_name="review_projects")
    kind = models.CharField(max_length=20, choices=kind_choices)
    key = models.UUIDField(default=uuid4, unique=True)  # identifies it, since a wiped server reuses ids
    server_id = models.CharField(max_length=64, blank=True)
    remote_id = models.BigIntegerField(null=True)
    config_digest = models.CharField(max_length=64, blank=True)
    poll_cursor = models.DateTimeField(null=True)  # the time of the last poll, by Label Studio's clock
    full_poll_at = models.DateTimeField(null=True)
    foreign_task_count = models.PositiveIntegerField(default=0)  # remote tasks that Spadework did not create
    synchronised_at = models.DateTimeField("last in step", null=True)
    url = models.URLField(blank=True)
    invite_url = models.URLField(blank=True, max_length=500)
    unknown_annotators = models.JSONField(default=list, help_text="Accounts whose annotations did not count.")
    last_error = models.TextField(blank=True)
    field_accuracy = models.TextField(blank=True)
    ranking = models.JSONField(default=list)  # observation ids, best first: see queue.py
    ranked_model_version = models.CharField(max_length=40, blank=True)
    ranked_at = models.DateTimeField(null=True)
    ranked_max_observation_id = models.BigIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["campaign", "kind"], name="one_project_per_kind")]

    def __str__(self) -> str:
        return f"{self.campaign.slug}: {self.kind}"


class ReviewAccount(models.Model):
    """A member's account on one Label Studio server. See label_studio/accounts.py."""

    class State(models.TextChoices):
        INVITED = "invited"  # `address` is secret, and the first account to register it is the member's
        CONFIRMED = "confirmed"  # `address` names an existing account, which the next poll links
        LINKED = "linked"

    member = models.ForeignKey(Member, models.CASCADE, related_name="review_accounts", db_index=False)
    server_id = models.CharField(max_length=64, blank=True)
    state = models.CharField(max_length=10, choices=State, default=State.INVITED)
    address = models.CharField(max_length=320)
    remote_id = models.BigIntegerField(null=True)

    class Meta:
        verbose_name = "Label Studio account"
        constraints = [models.UniqueConstraint(fields=["member", "server_id"], name="one_account_per_server")]

    def __str__(self) -> str:
        return str(self.member)


class ReviewTask(models.Model):
    """A request for experts to label one observation, mirrored as a task in Label Studio."""

    class State(models.TextChoices):
        OPEN = "open"  # the only state that counts against the campaign's `open_task_limit`
        SKIPPED = "skipped"  # still offered to the other experts
        SHARED = "shared"  # it has a vote, and needs more from other experts
        VOTED = "voted"
        INVALID = "invalid"  # annotated without a valid vote, so the observation gets a new task
        GONE = "gone"  # no longer in Label Studio; any votes are kept
        WITHDRAWN = "withdrawn"  # deleted by Spadework before any annotation

    class Reason(models.TextChoices):
        CHOSEN = "chosen"  # urgent or ranked; only these tasks show the prediction
        RANDOM = "random"  # measures the model's accuracy in the field
        GOLD = "gold"  # already labelled by a curator or a lab; scores the voters

    project = models.ForeignKey(ReviewProject, models.CASCADE, related_name="tasks", db_index=False)
    observation = models.ForeignKey(Observation, models.CASCADE, related_name="review_tasks")
    key = models.UUIDField(default=uuid4, unique=True)
    remote_id = models.BigIntegerField(null=True)  # None until the import is confirmed
    state = models.CharField(max_length=10, choices=State, default=State.OPEN)
    prediction = models.JSONField(null=True)  # the observation's prediction before the first vote
    reason = models.CharField(max_length=10, choices=Reason, default=Reason.CHOSEN)
    vote_count = models.PositiveSmallIntegerField(default=0)
    annotation_count = models.PositiveSmallIntegerField(default=0)  # including invalid ones, but not skips
    overlap = models.PositiveSmallIntegerField(default=1)  # the annotation count that completes the remote task
    content_digest = models.CharField(max_length=64, blank=True)
    ignored_deletions = models.JSONField(default=list)  # ids of the annotations that a non-reviewer deleted
    annotation_versions = models.JSONField(default=dict)  # by annotation id: its `updated_at` and its result's digest

    class Meta:
        indexes = [
            models.Index(fields=["project", "state"]),
            GinIndex(fields=["annotation_versions"], opclasses=["jsonb_path_ops"], name="task_annotation_versions"),
        ]

    @property
    def reference_prefix(self) -> str:
        """The prefix of `Vote.reference`, which the annotation's id follows."""
        return f"task {self.key}, annotation "

    @staticmethod
    def parse_key(reference: str) -> str:
        """Return the task key in a `Vote.reference`."""
        return reference.removeprefix("task ").partition(",")[0]


UNVOTED_STATES = (ReviewTask.State.OPEN, ReviewTask.State.SKIPPED)
ACTIVE_STATES = (*UNVOTED_STATES, ReviewTask.State.SHARED)  # Label Studio offers the task to experts
REMOVED_STATES = (ReviewTask.State.GONE, ReviewTask.State.WITHDRAWN)  # the task is not in Label Studio


class DuplicateLink(models.Model):
    """Marks `observation` as a near duplicate that gets no task, because `original` is reviewed instead."""

    observation = models.OneToOneField(Observation, models.CASCADE, primary_key=True, related_name="duplicate_link")
    original = models.ForeignKey(Observation, models.CASCADE, related_name="+")
    label_changed_at = models.DateTimeField(null=True)  # of the original's label, when it was last copied


class ErasedTask(models.Model):
    """The task of an erased observation, until Label Studio has deleted it too."""

    project = models.ForeignKey(ReviewProject, models.CASCADE, related_name="erased_tasks")
    key = models.UUIDField()


@receiver(post_delete, sender=ReviewTask)
def _record_erased_task(instance: ReviewTask, origin: Any, **_: Any) -> None:
    """Schedule the deletion of the remote task. It is a signal receiver because erasure cannot import this app."""
    if getattr(origin, "model", None) is Observation:
        ErasedTask.objects.create(project_id=instance.project_id, key=instance.key)
