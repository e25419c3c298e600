from django.contrib.auth.models import User
from django.db import models
from django.db.models.functions import Upper

from backend.campaigns.models import Campaign, Term
from backend.observations.models import CODE_LENGTH, Observation


class Vote(models.Model):
    """A label from one source. Votes are only appended: the newest with a `reference` supersedes the others."""

    class Source(models.TextChoices):
        CURATOR = "curator"
        EXPERT = "expert"
        IMPORT = "import"
        LAB = "lab"
        FIELD = "field"  # derived from a field description
        COPY = "copy"  # inherited by a near duplicate from its original
        CONTRIBUTOR = "contributor"

    observation = models.ForeignKey(Observation, models.CASCADE, related_name="votes")
    source = models.CharField(max_length=20, choices=Source)
    voter = models.ForeignKey(User, models.PROTECT, null=True, related_name="votes")
    reference = models.CharField(max_length=100, help_text="The annotation, import or tap that this vote stands for.")
    value = models.JSONField(null=True, help_text="Empty when the vote was withdrawn.")
    note = models.TextField(blank=True)
    seconds_spent = models.FloatField(null=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.source}, {self.created_at:%Y-%m-%d %H:%M}"


GOLD_SOURCES = (Vote.Source.CURATOR, Vote.Source.LAB)


class GoldScore(models.Model):
    """The agreement, from 0 to 1, of an expert's vote with a curator's or a lab's label."""

    observation = models.ForeignKey(Observation, models.CASCADE, related_name="gold_scores")
    voter = models.ForeignKey(User, models.CASCADE, related_name="+")
    score = models.FloatField()


class AnnotatorWeight(models.Model):
    """The weight of an expert's votes in the consensus. It is 1 without a row."""

    campaign = models.ForeignKey(Campaign, models.CASCADE, related_name="annotator_weights")
    kind = models.CharField(max_length=20)
    voter = models.ForeignKey(User, models.CASCADE, related_name="+")
    value = models.FloatField()
    is_applied = models.BooleanField(help_text="Whether the labels of their earlier votes have been derived again.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["campaign", "kind", "voter"], name="one_weight_per_voter")]


class Withdrawal(models.Model):
    """Excludes one voter's votes in a date range from all labels. They remain stored, here and in Label Studio."""

    campaign = models.ForeignKey(Campaign, models.CASCADE, related_name="withdrawals")
    voter = models.ForeignKey(User, models.PROTECT, related_name="+")
    first_day = models.DateField()
    last_day = models.DateField()

    class Meta:
        verbose_name = "withdrawal of votes"
        verbose_name_plural = "withdrawn votes"

    def __str__(self) -> str:
        return f"{self.first_day} to {self.last_day}"

    def covers_vote(self, vote: Vote) -> bool:
        return vote.voter_id == self.voter_id and self.first_day <= vote.created_at.date() <= self.last_day

    def get_observations(self) -> models.QuerySet[Observation]:
        date_range = (self.first_day, self.last_day)
        return self.campaign.observations.filter(votes__voter=self.voter, votes__created_at__date__range=date_range)


class Label(models.Model):
    """The label that is derived from an observation's votes."""

    observation = models.OneToOneField(Observation, models.CASCADE, primary_key=True, related_name="consensus")
    value = models.JSONField(null=True, help_text="Empty while the votes conflict, or once all are withdrawn.")
    source = models.CharField(max_length=20, choices=Vote.Source)
    changed_at = models.DateTimeField(auto_now=True, db_index=True)


class LabBatch(models.Model):
    """One sheet of results, or the values of one imported library."""

    class State(models.TextChoices):
        IN_FORCE = "in_force"
        SUPERSEDED = "superseded"
        WITHDRAWN = "withdrawn"

    campaign = models.ForeignKey(Campaign, models.PROTECT, related_name="lab_batches")
    name = models.CharField(max_length=200)
    author = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    is_library = models.BooleanField(default=False)
    digest = models.CharField(max_length=64)
    state = models.CharField(max_length=12, choices=State, default=State.IN_FORCE)
    superseded_by = models.ForeignKey("self", models.SET_NULL, null=True, related_name="superseded_batches")
    created_at = models.DateTimeField(auto_now_add=True)
    changed_at = models.DateTimeField(auto_now=True)

    class Meta:
        verbose_name_plural = "lab batches"

    def __str__(self) -> str:
        return self.name

    @property
    def reference(self) -> str:
        """Names are not unique, so messages also give the ID."""
        return f'"{self.name}" (ID {self.pk})'


class LabResult(models.Model):
    """One lab value. It refers to its sample by code, so it can be stored before the sample exists."""

    batch = models.ForeignKey(LabBatch, models.CASCADE, related_name="results")
    code = models.CharField("sample code", max_length=CODE_LENGTH)
    key = models.GeneratedField(
        expression=Upper("code"), output_field=models.TextField(), db_persist=True, db_index=True
    )
    property = models.ForeignKey(Term, models.PROTECT, related_name="+")
    value = models.FloatField(help_text="In the property's unit.")
    stated_value = models.FloatField()
    stated_unit = models.CharField(max_length=20, blank=True)
    stated_text = models.CharField(
        max_length=60, blank=True, default="", db_default="", help_text="The cell, if it has a footnote mark or a ±."
    )
    qualifier = models.CharField(max_length=1, blank=True, help_text="< or >, if the value is a limit.")
    method = models.CharField(max_length=200, blank=True)

    def __str__(self) -> str:
        return f"{self.code}: {self.property}"
