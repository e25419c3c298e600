"""The questions of a campaign's forms."""

from django.contrib.gis.db import models
from django.contrib.postgres.fields import ArrayField
from django.core.exceptions import ValidationError
from django.core.validators import RegexValidator
from django.utils.text import Truncator

from backend.campaigns.models.campaigns import Campaign
from backend.kinds import kind_choices

# The cells of an XLSForm row by column. A translated cell maps languages to texts.
type XlsformCells = dict[str, str | dict[str, str]]


class Question(models.Model):
    """A question of a kind's form. Its answer is stored in the observation's `attributes`, under `key`."""

    class Type(models.TextChoices):
        TEXT = "text"
        NUMBER = "number"
        INTEGER = "integer", "Whole number"
        CHOICE = "choice", "One choice"
        MULTIPLE_CHOICE = "multiple_choice", "Several choices"
        DATE = "date"
        TIME = "time"
        NOTE = "note", "Note, with no answer"
        OTHER = "other", "Only in ODK Collect"

    NUMERIC_TYPES = (Type.NUMBER, Type.INTEGER)

    campaign = models.ForeignKey(Campaign, models.CASCADE, related_name="questions")
    kind = models.CharField(
        max_length=20, blank=True, choices=kind_choices, help_text="Leave it empty to ask for every kind."
    )
    key = models.CharField(
        max_length=100,
        validators=[RegexValidator(r"^[\w.-]+\Z", 'Use letters, digits, "_", "-" and ".", got "%(value)s".')],
        help_text="The answer's name in exports, such as last_crop.",
    )
    text = models.TextField(max_length=2000)
    hint = models.TextField(max_length=2000, blank=True, default="")
    language = models.CharField(max_length=100, blank=True, default="")  # of the texts, if an XLSForm names it
    type = models.CharField(max_length=20, choices=Type, default=Type.TEXT)
    choices = ArrayField(models.CharField(max_length=100), default=list, blank=True)
    choice_labels = models.JSONField(default=dict, blank=True)  # by choice
    is_required = models.BooleanField("required", default=False)
    shown_to_experts = models.BooleanField(default=True, help_text="Clear this if answers may name a person or place.")
    # What an uploaded XLSForm says besides: its type and logic, the columns by which choices are filtered, and the
    # groups and repeats that enclose the question, outermost first.
    xlsform_cells = models.JSONField(default=dict, blank=True)
    choice_cells = models.JSONField(default=list, blank=True)
    groups = models.JSONField(default=list, blank=True)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(fields=["campaign", "kind", "key"], name="one_question_per_kind_and_key")
        ]

    def __str__(self) -> str:
        return Truncator(self.text).chars(100)

    def clean(self) -> None:
        if self.type in (self.Type.CHOICE, self.Type.MULTIPLE_CHOICE) and not self.choices:
            raise ValidationError({"choice_labels": "Expected at least one choice, got none."})

    @property
    def is_repeated(self) -> bool:
        return any(group["type"] == "repeat" for group in self.groups)

    @property
    def is_shown_in_app(self) -> bool:
        return self.type != self.Type.OTHER and not self.is_repeated

    def get_choice_label(self, choice: str) -> str:
        return self.choice_labels.get(choice) or choice


class QuestionTranslation(models.Model):
    question = models.ForeignKey(Question, models.CASCADE, related_name="translations", db_index=False)
    language = models.CharField(max_length=100, help_text="Its name or code, such as French, fr or Tagalog (tl).")
    text = models.TextField(max_length=2000, blank=True)
    hint = models.TextField(max_length=2000, blank=True)
    choice_labels = models.JSONField(default=dict, blank=True)  # by choice

    class Meta:
        verbose_name = "translation"
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["question", "language"], name="one_translation_per_language")]

    def __str__(self) -> str:
        return self.language
