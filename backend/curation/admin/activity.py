"""The page and the CSV file of members' activity by date."""

from datetime import date, timedelta
from zoneinfo import ZoneInfo

from django import forms
from django.core.paginator import Paginator
from django.core.validators import MaxValueValidator, MinValueValidator
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path
from django.utils import timezone
from django.utils.http import content_disposition_header

from backend.campaigns.models import Campaign
from backend.curation.admin.base import CuratorAdmin
from backend.curation.admin.scope import get_campaign
from backend.curation.reports.activity import DailyActivity, count_daily_activity, sum_activity
from backend.maps.exports import encode_csv_rows

DEFAULT_DAY_COUNT = 30
PAGE_SIZE = 100
DATE_VALIDATORS = [MinValueValidator(date(2000, 1, 1)), MaxValueValidator(date(2999, 12, 31))]
CSV_HEADER = ("date", "user", "name", "role", "observations_sent", "observations_labelled")


class ActivityForm(forms.Form):
    first_day = forms.DateField(label="From", widget=forms.DateInput({"type": "date"}), validators=DATE_VALIDATORS)
    last_day = forms.DateField(label="To", widget=forms.DateInput({"type": "date"}), validators=DATE_VALIDATORS)

    def __init__(self, request: HttpRequest, campaign: Campaign) -> None:
        today = timezone.localdate(timezone=ZoneInfo(campaign.time_zone))
        first_day = today - timedelta(DEFAULT_DAY_COUNT - 1)
        super().__init__({"first_day": str(first_day), "last_day": str(today)} | request.GET.dict())
        self.members = list(campaign.members.select_related("user").order_by("user__first_name", "user__username"))
        choices = [("", "Everyone"), *((member.pk, member.name) for member in self.members)]
        self.fields["member"] = forms.TypedChoiceField(choices=choices, coerce=int, required=False)

    def clean(self) -> None:
        if not self.errors and self.cleaned_data["first_day"] > self.cleaned_data["last_day"]:
            self.add_error("last_day", f"Expected {self.cleaned_data['first_day']} or later.")


class ActivityAdmin(CuratorAdmin):
    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.activity_view)
        return [path("activity", view, name="member_activity"), *super().get_urls()]

    def activity_view(self, request: HttpRequest) -> HttpResponseBase:
        campaign = get_campaign(request)
        if campaign is None:
            return redirect("admin:index")
        form = ActivityForm(request, campaign)
        members = []
        rows = []
        if form.is_valid():
            values = form.cleaned_data
            members = [member for member in form.members if values["member"] in ("", member.pk)]
            rows = count_daily_activity(campaign, members, values["first_day"], values["last_day"])
            if "csv" in request.GET:
                return _build_csv_response(campaign, rows)
        page = Paginator(rows, PAGE_SIZE).get_page(request.GET.get("page"))
        totals = sum_activity(members, rows)
        context = self.build_context(request, "Activity", campaign=campaign, form=form, totals=totals, page=page)
        return TemplateResponse(request, "curation/activity.html", context)


def _build_csv_response(campaign: Campaign, rows: list[DailyActivity]) -> HttpResponse:
    records = [
        (row.day, row.member.user.username, row.member.name, row.member.role, row.sent_count, row.labelled_count)
        for row in rows
    ]
    disposition = content_disposition_header(as_attachment=True, filename=f"{campaign.slug}-activity.csv")
    content = encode_csv_rows([CSV_HEADER, *records])
    return HttpResponse(content, "text/csv; charset=utf-8", headers={"Content-Disposition": disposition})
