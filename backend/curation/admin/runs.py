"""What the admin pages for soil maps and sampling plans share: starting a run and showing its results."""

from collections.abc import Callable, Sequence
from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, path, reverse
from django.utils.csp import CSP
from django.utils.html import format_html, format_html_join
from django.views.decorators.csp import csp_override

from backend.core import storage
from backend.core.streaming import create_download_response
from backend.curation.admin.base import CampaignFilter, CuratorAdmin, create_username_display
from backend.curation.admin.forms import CampaignForm
from backend.curation.admin.jobs import render_job_status
from backend.curation.admin.scope import build_campaign_url, get_campaign, get_scoped_campaigns
from backend.soilmaps import files
from backend.soilmaps.models import Layer, Run

REPORT_NAME = "report.html"
REPORT_CSP: dict[str, Any] = {
    "sandbox": True,
    "default-src": [CSP.NONE],
    "img-src": ["data:"],
    "style-src": [CSP.UNSAFE_INLINE],
}


class LayerCheckboxes(forms.CheckboxSelectMultiple):
    """Checkboxes on whose layers' roles other fields can depend, through `show_when`."""

    def create_option(self, name: str, value: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
        option = super().create_option(name, value, *args, **kwargs)
        option["attrs"]["data-condition-value"] = value.instance.role
        return option


class LayerChoiceField(forms.ModelMultipleChoiceField):
    """Checkboxes for those of `layers` that have one of `roles`."""

    widget = LayerCheckboxes

    def __init__(self, layers: QuerySet[Layer], roles: Sequence[str], help_text: str) -> None:
        super().__init__(layers.filter(role__in=roles).select_related("campaign"), required=False, help_text=help_text)
        self.has_several_campaigns = layers.order_by().values("campaign").distinct().count() > 1

    def label_from_instance(self, layer: Layer) -> str:
        return f"{layer} ({layer.campaign.slug})" if self.has_several_campaigns else str(layer)


class RunForm(CampaignForm):
    """The fields that every new run needs: a campaign, a name, and layers with one of `roles`."""

    name = forms.CharField(max_length=100, help_text="As members will see it.")

    def __init__(self, request: HttpRequest, roles: Sequence[str], layers_help_text: str) -> None:
        super().__init__(request, request.POST or None)
        layers = Layer.objects.filter(campaign__in=get_scoped_campaigns(request))
        upload_url = build_campaign_url(get_campaign(request), "admin:soilmaps_layer_add")
        help_text = format_html('{} <a href="{}">Upload a layer</a>.', layers_help_text, upload_url)
        self.fields["layers"] = LayerChoiceField(layers, roles, help_text)


class RunAdmin(CuratorAdmin):
    change_form_template = "curation/run.html"
    list_filter = [("campaign", CampaignFilter)]
    list_select_related = ["campaign", "job"]
    fields = [
        "campaign",
        "render_outcome",
        "render_download_links",
        "is_shown",
        "format_layers",
        "format_author",
        "created_at",
    ]
    readonly_fields = [
        "campaign",
        "render_outcome",
        "render_download_links",
        "format_layers",
        "format_author",
        "created_at",
    ]
    format_author = create_username_display("author")

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.file_view)
        return [path("<int:pk>/files/<name>", view, name=f"{self.opts.model_name}_file"), *super().get_urls()]

    def file_view(self, request: HttpRequest, pk: int, name: str) -> HttpResponseBase:
        """Serve an output file of a run: the report as a sandboxed page, and any other file as a download."""
        run = get_object_or_404(self.get_queryset(request), pk=pk)
        if name not in run.file_names:
            raise Http404
        if name == REPORT_NAME:
            return _serve_report(request, run)
        return create_download_response(
            storage.read_chunks(run.get_storage_path(name)), "application/octet-stream", name
        )

    def process_run_form(
        self, request: HttpRequest, title: str, form: forms.Form, start_run: Callable[[dict[str, Any]], Run]
    ) -> HttpResponse:
        """Call `start_run` with the cleaned data of a valid `form` and redirect to the run, or else render `form`."""
        if form.is_valid():
            try:
                run = start_run(form.cleaned_data)
            except ValidationError as error:
                form.add_error(None, error)
            else:
                self.log_addition(request, run, [{"added": {}}])
                return redirect(f"admin:soilmaps_{self.opts.model_name}_change", run.pk)
        return self.render_form_page(request, title, form, "Start")

    def save_model(self, request: HttpRequest, run: Run, form: Any, change: bool) -> None:
        run.save(update_fields=["is_shown"])  # its job may have updated the other fields since the row was loaded

    def get_deleted_objects(self, runs: Any, request: HttpRequest) -> Any:
        """List only the runs on the confirmation page, and require no permission for their related rows."""
        return [str(run) for run in runs], {self.opts.verbose_name_plural: len(runs)}, set(), []

    def delete_model(self, request: HttpRequest, run: Run) -> None:
        files.delete_run(run)

    def delete_queryset(self, request: HttpRequest, runs: QuerySet) -> None:
        for run in runs:
            files.delete_run(run)

    @admin.display(description="state")
    def format_state(self, run: Run) -> str:
        if run.finished_at:
            return "Finished"
        return render_job_status(run.job) if run.job else "Failed"

    @admin.display(description="outcome")
    def render_outcome(self, run: Run) -> str:
        if run.finished_at or not run.job:
            return run.summary
        if run.job.is_finished:
            return format_html('<span class="errornote">{}</span>', run.job.message)
        return format_html("<div data-reloads-when-finished>{}</div>", render_job_status(run.job))

    @admin.display(description="downloads")
    def render_download_links(self, run: Run) -> str:
        names = sorted(run.file_names, key=lambda name: name != REPORT_NAME)  # the report comes first
        links = ((reverse(f"admin:{self.opts.model_name}_file", args=[run.pk, name]), name) for name in names)
        return format_html_join(" · ", '<a href="{}">{}</a>', links)

    @admin.display(description="made from")
    def format_layers(self, run: Run) -> str:
        return "\n".join(map(str, run.layers.all()))


@csp_override(REPORT_CSP)
def _serve_report(request: HttpRequest, run: Run) -> HttpResponse:
    return HttpResponse(storage.read_bytes(run.get_storage_path(REPORT_NAME)))
