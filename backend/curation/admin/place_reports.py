"""Printing the reports of several places from the admin."""

from collections.abc import Sequence
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse

from backend.campaigns.models import Campaign, Member, Role
from backend.campaigns.questions.languages import Language
from backend.core.languages import list_languages, override_language
from backend.curation.admin.base import get_curator
from backend.maps.models import Zone, ZoneLayer
from backend.observations.models import Place
from backend.places.reports import MAX_REPORT_COUNT, render_reports


def build_curator_member(request: HttpRequest, campaign: Campaign) -> Member:
    """Return an unsaved membership. The admin's querysets have already limited `campaign` to the user's."""
    return Member(campaign=campaign, user=get_curator(request), role=Role.CURATOR)


def list_language_choices() -> list[tuple[str, str]]:
    return [(code, Language.parse(code).name) for code in list_languages()]


class ReportForm(forms.Form):
    language = forms.ChoiceField(choices=list_language_choices)

    def __init__(self, places: QuerySet[Place], *args: Any) -> None:
        super().__init__(*args)
        self.places = places

    def filter_places(self) -> QuerySet[Place]:
        return self.places

    def clean(self) -> dict[str, Any]:
        if self.errors:
            return self.cleaned_data
        places = self.filter_places().select_related("campaign").order_by("code")
        place_count = places.count()
        if not 1 <= place_count <= MAX_REPORT_COUNT:
            raise ValidationError(f"Expected 1 to {MAX_REPORT_COUNT} places, got {place_count:,}.")
        if len({place.campaign_id for place in places}) > 1:
            raise ValidationError("Choose the places of one campaign.")
        return self.cleaned_data | {"places": list(places)}

    def render_reports(self, request: HttpRequest) -> HttpResponse:
        places: Sequence[Place] = self.cleaned_data["places"]
        with override_language(self.cleaned_data["language"]):
            return HttpResponse(render_reports(build_curator_member(request, places[0].campaign), places))


class ZoneReportForm(ReportForm):
    zone = forms.ModelChoiceField(Zone.objects.none())
    field_order = ["zone"]

    def __init__(self, layer: ZoneLayer, *args: Any) -> None:
        super().__init__(layer.campaign.places.all(), *args)
        self.fields["zone"].queryset = layer.zones.defer("shape").order_by("name")  # type: ignore[attr-defined]

    def filter_places(self) -> QuerySet[Place]:
        return self.places.filter(position__intersects=self.cleaned_data["zone"].shape)
