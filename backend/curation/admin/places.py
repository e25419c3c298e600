"""Admin pages for places: their farmers, their whole records and their reports."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, reverse
from django.utils.html import format_html

from backend.curation.admin.base import CampaignFilter
from backend.curation.admin.data_subjects import DataSubjectAdmin
from backend.curation.admin.place_reports import ReportForm, build_curator_member, list_language_choices
from backend.curation.reports.place_page import build_place_context
from backend.observations.models import Place
from backend.observations.place_positions import propagate_place_position
from backend.places.records import load_place_records
from backend.places.report_content import load_term_names


@admin.register(Place)
class PlaceAdmin(DataSubjectAdmin):
    introduction = "A place is a plot or a pit. Its page has every visit, sample and result."
    list_display = ["render_record_link", "campaign", "farmer", "consented_at"]
    list_display_links = None
    list_filter = [("campaign", CampaignFilter)]
    search_fields = ["code", "farmer"]
    actions = ["print_reports", "download_data", "erase_data"]

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.record_view)
        return [path("<int:pk>/record", view, name="place_record"), *super().get_urls()]

    def view_on_site(self, place: Place) -> str:
        return reverse("admin:place_record", args=[place.pk])

    def record_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        place = get_object_or_404(self.get_queryset(request), pk=pk)
        (record,) = load_place_records(build_curator_member(request, place.campaign), [place])
        context = build_place_context(record, load_term_names(place.campaign))
        context = self.build_context(request, f"Place {place}", languages=list_language_choices(), **context)
        return TemplateResponse(request, "curation/place.html", context)

    @admin.display(description="code", ordering="code")
    def render_record_link(self, place: Place) -> str:
        return format_html('<a href="{}">{}</a>', self.view_on_site(place), place.code)

    @admin.action(description="Print their reports…")
    def print_reports(self, request: HttpRequest, places: QuerySet[Place]) -> HttpResponse:
        form = ReportForm(places, self.get_confirmation_data(request))
        if not form.is_valid():
            return self.render_confirmation_page(request, "Print reports", form, places)
        return form.render_reports(request)

    def save_model(self, request: HttpRequest, place: Place, form: Any, change: bool) -> None:
        place.save()
        if "position" in form.changed_data:
            propagate_place_position(place)
