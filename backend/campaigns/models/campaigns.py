"""A campaign, with its settings and vocabularies."""

from typing import TYPE_CHECKING
from zoneinfo import available_timezones

from django.contrib.gis.db import models
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator

from backend.kinds import KINDS, kind_choices
from backend.kinds.vocabulary import Property

if TYPE_CHECKING:
    from backend.campaigns.models.questions import Question


TASK_FRACTION_VALIDATORS = [MinValueValidator(0), MaxValueValidator(0.5)]


def validate_time_zone(name: str) -> None:
    if name not in available_timezones():
        raise ValidationError(f'"{name}" is not a time zone. Use a name such as Asia/Manila.')


class Campaign(models.Model):
    slug = models.SlugField(unique=True)
    name = models.CharField(max_length=200)
    is_synthetic = models.BooleanField(default=False, editable=False)
    area = models.GeometryField(
        null=True,
        blank=True,
        spatial_index=False,
        help_text="A polygon in degrees, as GeoJSON or WKT. Positions outside it are flagged.",
    )
    time_zone = models.CharField(
        max_length=64,
        default="UTC",
        validators=[validate_time_zone],
        help_text="Assumed for times that come with no offset.",
    )
    shares_label_studio = models.BooleanField(
        "share this installation's Label Studio",
        default=False,
        help_text="Only the operator can allow it: the campaigns in one Label Studio see each other's tasks.",
    )
    open_task_limit = models.PositiveIntegerField(default=100, help_text="How many tasks wait in Label Studio.")
    votes_to_confirm = models.PositiveSmallIntegerField(
        default=1,
        validators=[MinValueValidator(1), MaxValueValidator(9)],
        help_text="How many experts annotate each task.",
    )
    blind_fraction = models.FloatField(
        "blind share",
        default=0.1,
        validators=TASK_FRACTION_VALIDATORS,
        help_text="Drawn at random and shown with no suggestion, to measure the model.",
    )
    gold_fraction = models.FloatField(
        "gold share",
        default=0.1,
        validators=TASK_FRACTION_VALIDATORS,
        help_text="Tasks that a curator or a lab has labelled, to score the experts.",
    )
    daily_observations = models.PositiveIntegerField(default=5000, help_text="How many one contributor may send a day.")
    daily_gb = models.FloatField("daily GB", default=20, validators=[MinValueValidator(0)], help_text="And how much.")
    tunes_nightly = models.BooleanField(default=True, help_text="Fine-tune the leaf network at night, from 200 labels.")
    retrain_after = models.PositiveIntegerField(
        default=20,
        validators=[MinValueValidator(1)],
        help_text="This many new labels start a retraining, once they are also 5% of all labels.",
    )
    advice_threshold = models.FloatField(
        default=0.8,
        validators=[MinValueValidator(0.5), MaxValueValidator(1)],
        help_text="Without an expert's label, advice is shown only above this probability. 1 means never.",
    )
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name

    @property
    def max_expert_votes(self) -> int:
        """A disagreement allows one extra expert vote. After that, only a curator can decide."""
        return max(2, self.votes_to_confirm) + 1

    def get_vocabulary(self, kind: str) -> dict[str, str]:
        """Return the names of the kind's active terms by code, in creation order."""
        return {term.code: term.name for term in self.get_active_terms() if term.kind == kind}

    def get_active_terms(self) -> list[Term]:
        """Return the terms that have not been merged into another."""
        return [term for term in self.terms.all() if not term.merged_into_id]

    def get_merges(self, kind: str) -> dict[str, str]:
        """Map the code of each merged class to the code of the class that it was merged into."""
        return dict(self.terms.filter(kind=kind, merged_into__isnull=False).values_list("code", "merged_into__code"))

    def get_questions(self, kind: str) -> list[Question]:
        """Return the questions for every kind, and those of `kind`, which replace the former if their keys match."""
        questions = list(self.questions.filter(kind__in=("", kind)).prefetch_related("translations"))
        specific_keys = {question.key for question in questions if question.kind}
        return [question for question in questions if question.kind or question.key not in specific_keys]

    def get_properties(self) -> dict[str, Property]:
        """Return the campaign's soil properties by code."""
        properties = filter(None, map(Term.get_property, self.terms.all()))
        return {soil_property.code: soil_property for soil_property in properties}


class Term(models.Model):
    """A class or a soil property in one of a campaign's vocabularies."""

    campaign = models.ForeignKey(Campaign, models.CASCADE, related_name="terms")
    kind = models.CharField(max_length=20, choices=kind_choices)
    code = models.CharField(max_length=64)
    name = models.CharField(max_length=100)
    unit = models.CharField(max_length=20, blank=True, help_text="Of a soil property, such as % or g/kg.")
    symptoms = models.TextField(blank=True, max_length=1000)
    advice = models.TextField(blank=True, max_length=2000)
    merged_into = models.ForeignKey("self", models.CASCADE, null=True, editable=False, related_name="+")

    class Meta:
        verbose_name = "class or property"
        verbose_name_plural = "classes and properties"
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["campaign", "kind", "code"], name="one_term_per_code")]

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        if self.kind in KINDS and self.code in (
            *KINDS[self.kind].labels.rejection_labels,
            *KINDS[self.kind].vocabulary.reserved_codes,
        ):
            raise ValidationError({"code": f'"{self.code}" is always offered to experts, and cannot be a class.'})
        if not self.pk:
            self._validate_new_code()
        if self.pk and not Term.objects.filter(pk=self.pk, kind=self.kind, code=self.code).exists():
            raise ValidationError({"code": "Votes and models refer to the code. Change the name instead."})
        if self.pk and not Term.objects.filter(pk=self.pk, unit=self.unit).exists():
            raise ValidationError(
                {"unit": f'The unit cannot change to "{self.unit}": results and models use the stored one.'}
            )
        if self.kind in KINDS:
            KINDS[self.kind].vocabulary.validate_unit(self.code, self.unit)

    def get_property(self) -> Property | None:
        """Return the soil property that this term defines, or None if it is a class."""
        return KINDS[self.kind].vocabulary.get_property(self.code, self.name, self.unit)

    def _validate_new_code(self) -> None:
        if "," in self.code:
            raise ValidationError(
                {"code": f'A code cannot contain a comma, which separates codes in a filter. Got "{self.code}".'}
            )
        # An inline formset checks uniqueness only among the rows that it shows, and it hides merged classes.
        duplicate = Term.objects.filter(campaign=self.campaign_id, kind=self.kind, code=self.code).first()
        if duplicate and duplicate.merged_into:
            message = f'"{self.code}" was merged into "{duplicate.merged_into.code}". Choose another code.'
            raise ValidationError({"code": message})
        if duplicate:
            raise ValidationError({"code": f'The code "{self.code}" already exists.'})
