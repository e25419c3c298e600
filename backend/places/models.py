"""The two tables that curators edit: the adequate range of each soil property, and the rules for advice."""

import math

from django.contrib.postgres.fields import ArrayField
from django.core.exceptions import ValidationError
from django.db import models
from django.db.models.functions import Lower

from backend.campaigns.models import Campaign
from backend.kinds.spectrum.catalogue import STANDARD_PROPERTIES
from backend.kinds.spectrum.units import accepts_unit

PROPERTY_HELP = "The code of one of the campaign's properties, or of a standard one such as olsen_p."


def validate_finite(number: float) -> None:
    if not math.isfinite(number):
        raise ValidationError(f"Expected a finite number, got {number}.")


def resolve_unit(campaign: Campaign, code: str, unit: str) -> str:
    """Return `unit`, or if it is empty that of the property `code`. Raise ValidationError if either is unusable."""
    campaign_properties = campaign.get_properties()
    soil_property = campaign_properties.get(code) or STANDARD_PROPERTIES.get(code)
    if not soil_property:
        message = f'Unknown property "{code}". Expected a standard code, or one of: {", ".join(campaign_properties)}.'
        raise ValidationError({"property": message})
    if not accepts_unit(soil_property, unit):
        raise ValidationError({"unit": f'Expected a unit that converts to "{soil_property.unit}", got "{unit}".'})
    return unit or soil_property.unit


class SoilRange(models.Model):
    """The values of one property that are adequate. A property's code includes its extractant, as in `olsen_p`."""

    campaign = models.ForeignKey(Campaign, models.CASCADE, related_name="soil_ranges")
    property = models.CharField(max_length=64, help_text=PROPERTY_HELP)
    method = models.CharField(max_length=200, blank=True, help_text="If set, only for results whose method names it.")
    name = models.CharField(max_length=100, help_text="In plain words, for the farmer's report.")
    analyte = models.CharField(
        max_length=64, blank=True, help_text="A code that several methods share, such as p, by which rules match them."
    )
    unit = models.CharField(max_length=20, blank=True, help_text="Of the two limits. By default the property's.")
    low_below = models.FloatField(null=True, blank=True, validators=[validate_finite])
    high_above = models.FloatField(null=True, blank=True, validators=[validate_finite])
    source = models.CharField(max_length=300, blank=True, help_text="Where the limits come from.")

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(
                "campaign",
                "property",
                Lower("method"),
                name="one_range_per_method",
                violation_error_message="The campaign already has a range for this property and method.",
            )
        ]

    def __str__(self) -> str:
        return f"{self.name} ({self.property})"

    def clean(self) -> None:
        self.property = self.property.lower()
        if self.low_below is None and self.high_above is None:
            raise ValidationError({"low_below": "Expected at least one of the two limits, got neither."})
        if self.low_below is not None and self.high_above is not None and self.low_below > self.high_above:
            raise ValidationError({"high_above": f"Expected at least {self.low_below:g}, got {self.high_above:g}."})
        if self.campaign_id and self.property:
            self.unit = resolve_unit(self.campaign, self.property, self.unit)


class AdviceRule(models.Model):
    """Withholds a class's advice, or adds advice, where its classes and all of its conditions match."""

    class Effect(models.TextChoices):
        WITHHOLD = "withhold", "Withhold the class's advice"
        ADD = "add", "Add advice"

    campaign = models.ForeignKey(Campaign, models.CASCADE, related_name="advice_rules")
    classes = ArrayField(
        models.CharField(max_length=64),
        default=list,
        blank=True,
        verbose_name="leaf classes",
        help_text="Codes, separated by commas. Leave it empty to match with any class or none.",
    )
    effect = models.CharField(max_length=10, choices=Effect, default=Effect.WITHHOLD)
    text = models.TextField(max_length=500, help_text="For the farmer: the advice to add, or why it is withheld.")
    is_active = models.BooleanField("active", default=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.effect.capitalize()} for {', '.join(self.classes) or 'any class'}"


class SoilCondition(models.Model):
    """A condition on a place's lab values. It is false without a lab value of its property."""

    class Comparison(models.TextChoices):
        LOW = "low", "is low"
        NOT_LOW = "not_low", "is adequate or high"
        ADEQUATE = "adequate", "is adequate"
        HIGH = "high", "is high"
        BELOW = "below", "is below"
        ABOVE = "above", "is above"

    rule = models.ForeignKey(AdviceRule, models.CASCADE, related_name="conditions")
    property = models.CharField(max_length=64, help_text=f"{PROPERTY_HELP} For a level, also a soil range's analyte.")
    comparison = models.CharField(max_length=10, choices=Comparison)
    limit = models.FloatField(null=True, blank=True, validators=[validate_finite], help_text="For below and above.")
    unit = models.CharField(max_length=20, blank=True, help_text="Of the limit. By default the property's.")

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        limit_text = "" if self.limit is None else f"{self.limit:g} {self.unit}"
        return f"{self.property} {self.get_comparison_display()} {limit_text}".strip()

    def validate_in_campaign(self, campaign: Campaign) -> None:
        """Raise ValidationError if the condition could never be true in `campaign`, and fill in its unit."""
        self.property = self.property.lower()
        if self.comparison in (self.Comparison.BELOW, self.Comparison.ABOVE):
            if self.limit is None:
                raise ValidationError({"limit": f'"{self.get_comparison_display()}" needs a limit.'})
            self.unit = resolve_unit(campaign, self.property, self.unit)
            return
        if self.limit is not None:
            raise ValidationError({"limit": f'"{self.get_comparison_display()}" takes its limits from the soil range.'})
        if not campaign.soil_ranges.filter(models.Q(property=self.property) | models.Q(analyte=self.property)).exists():
            raise ValidationError({"property": f'No soil range has the property or analyte "{self.property}".'})
