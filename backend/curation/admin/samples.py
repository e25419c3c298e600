"""Admin pages for soil samples and their bag labels."""

from collections.abc import Iterable
from typing import Any

import segno
from django import forms
from django.contrib import admin
from django.contrib.auth.models import User
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, reverse
from django.utils import timezone
from django.utils.html import format_html_join

from backend.campaigns.models import Campaign
from backend.core.codes import format_code, generate_code
from backend.curation.admin.actions import limit_selection, offer_when
from backend.curation.admin.base import CampaignFilter, CuratorAdmin, get_curator
from backend.curation.admin.forms import CampaignForm
from backend.curation.admin.qr_codes import render_qr_code
from backend.curation.admin.scope import get_scoped_campaigns
from backend.curation.admin.text_filters import PlaceFilter, RecorderFilter
from backend.observations import sample_recorders
from backend.observations import samples as sample_services
from backend.observations.metadata import validate_metadata
from backend.observations.models import Sample
from backend.observations.state import request_backlog_predictions
from backend.spectra import lab
from backend.spectra.lab_values import get_effective_results
from backend.spectra.sample_selection import select_samples_for_lab

RECOMMENDED_SAMPLE_COUNT = 20  # for each campaign
NEW_CODE_LENGTH = 8
MAX_LABEL_COUNT = 2400  # 100 sheets


class LabStateFilter(admin.SimpleListFilter):
    title = "lab"
    parameter_name = "lab"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [("worth_sending", "Most worth sending"), *lab.LabState.choices]

    def queryset(self, request: HttpRequest, samples: QuerySet[Any]) -> QuerySet[Any]:
        if not self.value():
            return samples
        if self.value() != "worth_sending":
            return samples.filter(lab_state=self.value())
        campaigns = get_scoped_campaigns(request).filter(pk__in=samples.values("campaign"))
        recommended_ids = [
            sample.pk for campaign in campaigns for sample in select_samples_for_lab(campaign, RECOMMENDED_SAMPLE_COUNT)
        ]
        return samples.filter(pk__in=recommended_ids)


class NewBagLabelsForm(CampaignForm):
    count = forms.IntegerField(min_value=1, max_value=480, initial=24, help_text="A sheet of A4 holds 24.")


class SampleForm(forms.ModelForm):
    class Meta:
        labels = {"top_cm": "Top, in cm", "bottom_cm": "Bottom, in cm"}

    def clean(self) -> dict[str, Any]:
        super().clean()
        validate_metadata({"top_cm": self.cleaned_data.get("top_cm"), "bottom_cm": self.cleaned_data.get("bottom_cm")})
        return self.cleaned_data


@admin.register(Sample)
class SampleAdmin(CuratorAdmin):
    form = SampleForm
    list_display = ["code", "campaign", "place", "format_depth", "format_lab_state", "sent_at", "recorded_by"]
    list_filter = [("campaign", CampaignFilter), LabStateFilter, "awaits_confirmation", RecorderFilter, PlaceFilter]
    list_select_related = ["campaign", "place", "recorded_by"]
    search_fields = ["code"]
    immutable_fields = ["campaign", "code"]  # spectra and lab results refer to a sample by its code
    readonly_fields = ["place", "render_results", "render_spectrum_links"]
    actions = ["mark_sent", "print_labels", "confirm_recorders"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Sample]:
        return lab.annotate_lab_state(super().get_queryset(request))

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.new_labels_view)
        return [path("labels", view, name="sample_labels"), *super().get_urls()]

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        bag_fields = ["campaign", "code", "top_cm", "bottom_cm", "position"]
        lab_fields = ["sent_at", "is_standard"]
        recorder_fields = ["recorded_by"]
        if obj:
            bag_fields += ["place", "render_spectrum_links"]
            lab_fields.insert(0, "render_results")
            recorder_fields.append("awaits_confirmation")
        groups = {"Bag": bag_fields, "Lab": lab_fields, "Recorder": recorder_fields}
        return [(title, {"fields": names}) for title, names in groups.items()]

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        form = super().get_form(request, obj, change, **kwargs)
        if obj:
            is_candidate = Q(memberships__campaign=obj.campaign) | Q(pk=obj.recorded_by_id)
        else:
            is_candidate = Q(memberships__campaign__in=get_scoped_campaigns(request))
        field = form.base_fields["recorded_by"]
        field.queryset = User.objects.filter(is_candidate).distinct().order_by("username")
        field.label_from_instance = lambda user: f"{user.first_name} ({user})" if user.first_name else str(user)
        return form

    def save_model(self, request: HttpRequest, sample: Sample, form: Any, change: bool) -> None:
        if "position" in form.changed_data:
            sample.located_by = get_curator(request)
        if "recorded_by" in form.changed_data:  # choosing the recorder confirms them
            sample.awaits_confirmation = False
        sample.save()
        sample_services.propagate_sample_change(sample)
        if {"recorded_by", "awaits_confirmation"}.intersection(form.changed_data):
            sample_recorders.announce_access_change([sample.pk])
        if "is_standard" in form.changed_data:
            request_backlog_predictions(sample.campaign.observations.exclude(instrument=""))

    def new_labels_view(self, request: HttpRequest) -> HttpResponse:
        """Render labels for unused bags. The codes are random, so that labels from different days do not collide."""
        form = NewBagLabelsForm(request, request.POST or None)
        if not form.is_valid():
            return self.render_form_page(request, "Labels for new bags", form, "Make labels")
        campaign: Campaign = form.cleaned_data["campaign"]
        codes = [format_code(generate_code(NEW_CODE_LENGTH)) for _ in range(form.cleaned_data["count"])]
        return _render_bag_labels(request, [Sample(campaign=campaign, code=code) for code in codes])

    @admin.display(description="depth", ordering="top_cm")
    def format_depth(self, sample: Sample) -> str | None:
        depths = [sample.top_cm, sample.bottom_cm]
        if depths == [None, None]:
            return None
        return " to ".join("?" if depth is None else f"{depth:g}" for depth in depths) + " cm"

    @admin.display(description="lab", ordering="lab_state")
    def format_lab_state(self, sample: Any) -> str:
        return str(lab.LabState(sample.lab_state).label)

    @admin.display(description="results")
    def render_results(self, sample: Sample) -> str:
        results = (
            get_effective_results(sample.campaign_id)
            .filter(code__iexact=sample.code)
            .select_related("property", "batch")
        )
        rows = (
            (result.property, result.qualifier, f"{result.value:g}", result.property.unit, result.batch)
            for result in results
        )
        return format_html_join("", "<div>{}: {}{} {} ({})</div>", rows)

    @admin.display(description="scans")
    def render_spectrum_links(self, sample: Sample) -> str:
        rows = []
        for observation in sample.observations.all() if sample.pk else []:
            url = reverse("admin:observations_observation_change", args=[observation.pk])
            rows.append((url, observation.uuid.hex[:8], observation.soil_state, observation.status))
        return format_html_join("", '<div><a href="{}">{}</a> {} {}</div>', rows)

    @admin.action(description="Mark as sent to the lab")
    @offer_when(lambda sample: not sample.sent_at)
    def mark_sent(self, request: HttpRequest, samples: QuerySet[Sample]) -> None:
        sent_count = samples.filter(sent_at=None).update(sent_at=timezone.now())
        self.message_user(request, f"Marked as sent: {sent_count}.")

    @admin.action(description="Confirm as their recorders' bags")
    @offer_when(lambda sample: sample.awaits_confirmation)
    def confirm_recorders(self, request: HttpRequest, samples: QuerySet[Sample]) -> None:
        confirmed_count = sample_recorders.confirm_recorders(samples)
        self.message_user(request, f"Confirmed: {confirmed_count}.")

    @admin.action(description="Print bag labels")
    @limit_selection(MAX_LABEL_COUNT)
    def print_labels(self, request: HttpRequest, samples: QuerySet[Sample]) -> HttpResponse:
        return _render_bag_labels(request, samples.select_related("campaign").order_by("code"))


def _render_bag_labels(request: HttpRequest, samples: Iterable[Sample]) -> HttpResponse:
    """Render a printable page with a label for each of `samples`, which need not be saved."""
    labels = [(sample, render_qr_code(segno.make_qr(sample.code, error="q"))) for sample in samples]
    return TemplateResponse(request, "curation/bag_labels.html", {"labels": labels})
