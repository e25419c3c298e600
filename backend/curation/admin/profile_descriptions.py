"""Admin pages that describe a new profile, and amend the description of a stored one."""

from typing import Any, cast
from uuid import uuid4

from django import forms
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, path, reverse
from django.utils.html import format_html
from django.utils.text import capfirst

from backend.campaigns.audit import record_audit_entry
from backend.campaigns.models import Member, Role
from backend.campaigns.permissions import get_curated_campaigns
from backend.curation.admin.base import CuratorAdmin, get_curator
from backend.curation.admin.forms import restrict_campaign_field
from backend.kinds.profile import PROFILE
from backend.kinds.profile.descriptions import CHOICES, MAX_DESCRIBED_HORIZONS, MAX_TEXT_LENGTH, check_horizon
from backend.observations.models import CODE_LENGTH, Observation
from backend.observations.services import amend_observation
from backend.observations.submission import ConflictError, ErasedError, Submission, submit_observation
from backend.profiles.drawing import render_profile_column
from backend.profiles.records import load_profiles
from ml.metadata import ObservationMetadata
from ml.types.descriptions import DescribedHorizon

BLANK_ROW_COUNT = 8


def _build_choice_field(key: str, label: str) -> forms.ChoiceField:
    return forms.ChoiceField(required=False, label=label, choices=[(name, name) for name in ("", *CHOICES[key])])


class HorizonForm(forms.Form):
    """A row of the table of horizons. An empty row is left out."""

    top_cm = forms.FloatField(required=False, label="Top (cm)")
    bottom_cm = forms.FloatField(required=False, label="Bottom (cm)")
    designation = forms.CharField(required=False)
    label = forms.CharField(required=False, label="Class")
    colour = forms.CharField(required=False, label="Moist colour")
    colour_dry = forms.CharField(required=False, label="Dry colour")
    texture = forms.CharField(required=False)
    structure = forms.CharField(required=False)
    coarse_fragments_pct = forms.FloatField(required=False, label="Coarse fragments (% vol.)")
    boundary_distinctness = _build_choice_field("boundary_distinctness", "Lower boundary")
    boundary_topography = _build_choice_field("boundary_topography", "Its shape")
    # The index of the stored horizon, whose `attributes` the row keeps.
    stored_index = forms.IntegerField(required=False, widget=forms.HiddenInput)

    def get_horizon(self) -> DescribedHorizon:
        fields = {key: value for key, value in self.cleaned_data.items() if value not in (None, "")}
        fields.pop("stored_index", None)
        return cast(DescribedHorizon, fields)

    def clean(self) -> None:
        horizon = self.get_horizon()
        if "top_cm" in horizon:
            for key, message in check_horizon(horizon):
                self.add_error(key, capfirst(message))
        elif horizon and not self.has_error("top_cm"):
            self.add_error("top_cm", "A horizon needs a top.")


HorizonFormSet = forms.formset_factory(HorizonForm, extra=BLANK_ROW_COUNT, max_num=MAX_DESCRIBED_HORIZONS)


class DescriptionForm(forms.Form):
    soil_class = forms.CharField(required=False, max_length=MAX_TEXT_LENGTH, help_text="In any classification.")
    depth_cm = forms.FloatField(
        required=False,
        label="Depth of the photo (cm)",
        help_text="From the surface to the lowest visible soil. With it, the description labels the photo.",
    )


class AmendDescriptionForm(DescriptionForm):
    reason = forms.CharField(required=False, max_length=200)


class NewProfileForm(DescriptionForm):
    id = forms.UUIDField(initial=uuid4, widget=forms.HiddenInput)  # so that sending the form twice is harmless
    place = forms.CharField(
        required=False, max_length=CODE_LENGTH, help_text="A code. The lab values of its samples join the horizons."
    )
    latitude = forms.FloatField(required=False, help_text="By default the photo's, or else the place's.")
    longitude = forms.FloatField(required=False)
    observed_at = forms.DateField(required=False, label="Date", widget=forms.DateInput({"type": "date"}))
    photo = forms.FileField(required=False)

    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request.POST or None, request.FILES or None)
        campaigns = get_curated_campaigns(request.user)
        self.fields["campaign"] = forms.ModelChoiceField(campaigns)
        restrict_campaign_field(self.fields["campaign"], request)
        self.order_fields(["campaign", "place", "latitude", "longitude", "observed_at", "soil_class", "photo"])

    def build_submission(self, horizons: list[DescribedHorizon]) -> Submission:
        values = self.cleaned_data
        if not horizons and not values["soil_class"]:
            raise ValidationError("Give a soil class or at least one horizon.")
        fields = {name: values[name] for name in ("place", "latitude", "longitude", "soil_class", "depth_cm")}
        fields["observed_at"] = values["observed_at"] and values["observed_at"].isoformat()
        fields["horizons"] = horizons
        metadata = {name: value for name, value in fields.items() if value not in (None, "", [])}
        photos = [values["photo"]] if values["photo"] else []
        return Submission(values["id"], PROFILE.name, photos, cast(ObservationMetadata, metadata))


def _collect_horizons(formset: forms.BaseFormSet, stored: list[DescribedHorizon]) -> list[DescribedHorizon]:
    """Return the horizons of a valid `formset` from the top, with the attributes of the `stored` ones."""
    attributes = {index: horizon["attributes"] for index, horizon in enumerate(stored) if "attributes" in horizon}
    horizons = []
    for form in formset:
        if horizon := form.get_horizon():
            if form.cleaned_data["stored_index"] in attributes:
                horizon["attributes"] = attributes[form.cleaned_data["stored_index"]]
            horizons.append(horizon)
    return sorted(horizons, key=lambda horizon: horizon["top_cm"])


def _add_errors(form: forms.Form, error: Exception) -> None:
    """Show a service's errors above the form, as they may name fields that it lacks."""
    form.add_error(None, error.messages if isinstance(error, ValidationError) else str(error))


class ProfileDescriptionAdmin(CuratorAdmin):
    """A base class of the observations' admin."""

    def get_urls(self) -> list[URLPattern]:
        admin_view = self.admin_site.admin_view
        return [
            path("describe", admin_view(self.new_profile_view), name="observation_new_profile"),
            path("<int:pk>/description", admin_view(self.description_view), name="observation_description"),
            *super().get_urls(),
        ]

    def new_profile_view(self, request: HttpRequest) -> HttpResponse:
        form = NewProfileForm(request)
        formset = HorizonFormSet(request.POST or None)
        if form.is_valid() and formset.is_valid():
            campaign = form.cleaned_data["campaign"]
            try:
                submission = form.build_submission(_collect_horizons(formset, []))
                observation, is_new = submit_observation(campaign, get_curator(request), submission)
            except (ValidationError, ConflictError, ErasedError) as error:
                _add_errors(form, error)
            else:
                if is_new:
                    record_audit_entry(campaign.pk, request.user, observation, "Described a profile.")
                return redirect("admin:observations_observation_change", observation.pk)
        return self._render_page(request, "Describe a profile", form, formset)

    def description_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        observation = get_object_or_404(self.get_queryset(request), pk=pk, kind=PROFILE.name)
        initial = {"soil_class": observation.soil_class, "depth_cm": observation.scale.get("depth_cm")}
        form = AmendDescriptionForm(request.POST or None, initial=initial)
        if observation.is_description_only:
            del form.fields["depth_cm"]
        stored = observation.described_horizons
        rows = [horizon | {"stored_index": index} for index, horizon in enumerate(stored)]
        formset = HorizonFormSet(request.POST or None, initial=rows)
        if form.is_valid() and formset.is_valid():
            changes: dict[str, Any] = {name: form.cleaned_data[name] for name in initial if name in form.changed_data}
            horizons = _collect_horizons(formset, stored)
            if horizons != stored:
                changes["horizons"] = horizons
            try:
                self._amend_description(request, observation, changes, form.cleaned_data["reason"])
            except ValidationError as error:
                _add_errors(form, error)
            else:
                return redirect("admin:observations_observation_change", observation.pk)
        return self._render_page(request, f"Describe the profile {observation.place or observation}", form, formset)

    def render_profile(self, observation: Observation) -> str:
        member = Member(campaign=observation.campaign, user_id=0, role=Role.CURATOR)
        profile = load_profiles(member, [observation]).get(observation.pk)
        if not profile:
            return ""
        url = reverse("admin:observation_description", args=[observation.pk])
        column = render_profile_column(profile) or profile.soil_class
        return format_html('<div>{}</div><a href="{}">Edit the description</a>', column, url)

    def _amend_description(self, request: HttpRequest, observation: Observation, changes: Any, reason: str) -> None:
        if changes:
            amend_observation(observation, get_curator(request), changes, reason)
            record_audit_entry(observation.campaign_id, request.user, observation, "Amended the description.")

    def _render_page(
        self, request: HttpRequest, title: str, form: forms.Form, formset: forms.BaseFormSet
    ) -> HttpResponse:
        return self.render_form_page(request, title, form, "Save", "curation/profile_description.html", formset=formset)
