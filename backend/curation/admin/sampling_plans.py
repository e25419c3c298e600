"""Admin pages for sampling plans."""

from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest, HttpResponse

from backend.curation.admin.base import get_curator
from backend.curation.admin.runs import RunAdmin, RunForm
from backend.soilmaps import services
from backend.soilmaps.models import Run, SamplingPlan


class SamplingPlanForm(RunForm):
    def __init__(self, request: HttpRequest) -> None:
        help_text = "What the points should cover. A table of points counts as sampled already."
        super().__init__(request, services.PLAN_LAYER_ROLES, help_text)
        self.fields["count"] = forms.IntegerField(initial=50, help_text="How many new points.")


@admin.register(SamplingPlan)
class SamplingPlanAdmin(RunAdmin):
    add_label = "Plan where to sample"
    introduction = "A plan chooses where to take new samples, so that they cover the terrain."
    list_display = ["name", "campaign", "format_state", "is_shown", "created_at"]

    def add_view(self, request: HttpRequest, form_url: str = "", extra_context: Any = None) -> HttpResponse:
        def start_run(values: dict[str, Any]) -> Run:
            author = get_curator(request)
            return services.request_plan(values["campaign"], author, values["name"], values["layers"], values["count"])

        return self.process_run_form(request, "Plan where to sample", SamplingPlanForm(request), start_run)
