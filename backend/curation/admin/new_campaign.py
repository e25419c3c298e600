"""The form that starts a campaign."""

import re
from itertools import count
from typing import Any
from zoneinfo import available_timezones

from django import forms
from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.text import slugify

from backend.campaigns import services
from backend.campaigns.models import Campaign, Member, Role
from backend.campaigns.permissions import get_curated_campaigns
from backend.curation.admin.field_groups import FieldGroup, show_when
from backend.curation.admin.geometry_fields import AreaField
from backend.curation.model_packages.requests import request_model_import
from backend.curation.seasons import create_next_season
from backend.kinds.leaf import LEAF
from backend.kinds.profile import PROFILE

MAX_SLUG_LENGTH = 40  # leaves room for a suffix
OTHER_CROP = "other"
START_CHOICES = {"scratch": "Nothing", "season": "Last season", "package": "A model package"}
HORIZON_CHOICES = {
    "diagnostic": "Diagnostic horizons of the Chinese Soil Taxonomy",
    "master": "Master horizons: O, A, E, B, C and R",
    "wrb": "Diagnostic horizons of WRB 2022",
}


def list_time_zones() -> list[tuple[str, str]]:
    return [(name, name.replace("_", " ")) for name in sorted(available_timezones())]


def generate_slug(name: str) -> str:
    """Return a slug for `name` that no campaign has."""
    stem = slugify(name)[:MAX_SLUG_LENGTH].strip("-") or "campaign"
    candidates = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    return next(slug for slug in candidates if not Campaign.objects.filter(slug=slug).exists())


class NewCampaignForm(forms.Form):
    name = forms.CharField(max_length=200, help_text="As surveyors and partners will see it, such as Luzon rice 2027.")
    start = forms.ChoiceField(
        label="Start from", choices=START_CHOICES, initial="scratch", required=False, widget=forms.RadioSelect
    )
    season = forms.ModelChoiceField(
        Campaign.objects.none(),
        label="Earlier campaign",
        required=False,
        help_text="Its settings, classes, questions, advice, places, instruments and models are copied. Its "
        "observations, members and farmers' names are not.",
    )
    package = forms.FileField(
        label="Package file", required=False, help_text="A zip that another campaign exported. Its classes are added."
    )
    crop = forms.ChoiceField(
        choices=[*((name, name.capitalize()) for name in LEAF.vocabulary.presets), (OTHER_CROP, "Another crop")],
        required=False,
        help_text="Rice comes with its nutrient deficiencies, their symptoms and general advice.",
    )
    classes = forms.CharField(
        label="Leaf classes",
        required=False,
        max_length=10_000,
        widget=forms.Textarea({"rows": 5}),
        help_text="What a leaf can show, one on each line, such as Healthy, Nitrogen and Leaf rust.",
    )
    horizons = forms.ChoiceField(label="Horizons of soil pits", choices=HORIZON_CHOICES, required=False)
    time_zone = forms.ChoiceField(
        choices=list_time_zones, initial="UTC", required=False, help_text="Assumed for times that come with no offset."
    )
    area = AreaField(required=False, srid=4326)

    field_groups = [
        FieldGroup("Crop and classes", ["crop", "classes", "horizons"]),
        FieldGroup("Region", ["time_zone", "area"]),
    ]

    def __init__(self, user: User, *args: Any) -> None:
        super().__init__(*args)
        self.user = user
        seasons = get_curated_campaigns(user).order_by("-pk")
        self.fields["season"].queryset = seasons  # type: ignore[attr-defined]
        if not seasons:
            choices = {name: label for name, label in START_CHOICES.items() if name != "season"}
            self.fields["start"].choices = choices  # type: ignore[attr-defined]
        if services.is_password_exposed(user):
            self.fields["password"] = forms.CharField(
                label="Your new password",
                strip=False,
                widget=forms.PasswordInput({"autocomplete": "new-password"}),
                help_text="Another curator set up your login. A new password keeps them out of this campaign.",
            )
        show_when(self, ["season"], start=["season"])
        show_when(self, ["package"], start=["package"])
        show_when(self, ["crop", "horizons", "time_zone", "area"], start=["scratch", "package"])
        show_when(self, ["classes"], crop=[OTHER_CROP])

    def clean_classes(self) -> list[str]:
        return [name.strip() for name in re.split(r"[\n,]", self.cleaned_data["classes"]) if name.strip()]

    def clean_password(self) -> str:
        password = self.cleaned_data["password"]
        if self.user.check_password(password):
            raise ValidationError("Expected a new password, got the current one.")
        validate_password(password, self.user)
        return password

    def clean(self) -> None:
        values = self.cleaned_data
        start = values.get("start")
        if start in ("season", "package"):
            if start not in self.errors and not values[start]:
                self.add_error(start, "Choose one, or start from nothing.")
        elif values.get("crop") == OTHER_CROP and len(values.get("classes", ())) < 2:
            self.add_error("classes", "Name at least two classes.")

    @transaction.atomic
    def save(self) -> Campaign:
        """Create the campaign with the user as its curator, or raise ValidationError."""
        values = self.cleaned_data
        slug = generate_slug(values["name"])
        if values["start"] == "season":
            campaign = create_next_season(values["season"], slug, name=values["name"])
        else:
            campaign = self._create_empty_campaign(slug)
        if not self.user.is_superuser:
            self._add_curator(campaign)
        if values["start"] == "package":
            request_model_import(campaign, values["package"], {})
        if "password" in values:
            self.user.set_password(values["password"])
            self.user.save(update_fields=["password"])
            self.user.memberships.update(password_issued_by=None)
        return campaign

    def _create_empty_campaign(self, slug: str) -> Campaign:
        values = self.cleaned_data
        is_other_crop = values["crop"] == OTHER_CROP
        vocabularies = {
            LEAF.name: values["classes"] if is_other_crop else values["crop"].split(),
            PROFILE.name: values["horizons"].split(),
        }
        fields = {name: values[name] for name in ("name", "time_zone", "area") if values[name]}
        campaign = services.create_campaign(slug, vocabularies, **fields)
        if is_other_crop and not values["classes"]:  # the package brings them, in place of the default preset
            campaign.terms.filter(kind=LEAF.name).delete()
        return campaign

    def _add_curator(self, campaign: Campaign) -> None:
        """Add the user without `add_member`, which may reset a password, and so would log them out."""
        email = self.user.memberships.latest("pk").review_email
        services.save_member(Member(campaign=campaign, user=self.user, role=Role.CURATOR, review_email=email))
