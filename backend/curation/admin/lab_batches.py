"""Admin pages for uploading, withdrawing and reinstating batches of lab results."""

from typing import Any

from django.contrib import admin
from django.db.models import Func, OuterRef, QuerySet, Subquery
from django.http import HttpRequest, HttpResponse
from django.utils.html import format_html

from backend.curation.admin.actions import offer_when, require_confirmation
from backend.curation.admin.base import CampaignFilter, CuratorAdmin, create_username_display, deny_permission
from backend.curation.admin.scope import build_campaign_url
from backend.curation.admin.uploads import show_upload_form
from backend.curation.imports.requests import LAB_SHEET
from backend.labels.models import LabBatch, LabResult
from backend.spectra import lab


@admin.register(LabBatch)
class LabBatchAdmin(CuratorAdmin):
    add_label = "Upload lab results"
    introduction = "Each batch is one sheet of results from a lab."
    list_display = ["name", "id", "campaign", "state", "render_results_link", "is_library", "created_at"]
    list_filter = [("campaign", CampaignFilter), "state"]
    fields = readonly_fields = (
        "name",
        "id",
        "campaign",
        "state",
        "superseded_by",
        "render_results_link",
        "format_author",
        "is_library",
        "created_at",
    )
    format_author = create_username_display("author")
    actions = ["withdraw_batches", "reinstate_batches"]
    has_change_permission = has_delete_permission = deny_permission

    def get_queryset(self, request: HttpRequest) -> QuerySet[LabBatch]:
        """Count in a subquery, which runs only for the rows that the page shows."""
        results = LabResult.objects.filter(batch=OuterRef("pk"))
        result_count = Subquery(results.values(count=Func("pk", function="count")))
        return super().get_queryset(request).select_related("campaign").annotate(result_count=result_count)

    def add_view(self, request: HttpRequest, form_url: str = "", extra_context: Any = None) -> HttpResponse:
        return show_upload_form(self, request, "Add a lab's results", LAB_SHEET)

    @admin.display(description="results")
    def render_results_link(self, batch: Any) -> str:
        url = build_campaign_url(batch.campaign, "admin:labels_labresult_changelist", batch=batch.pk)
        return format_html('<a href="{}">{}</a>', url, batch.result_count)

    @admin.action(description="Withdraw…")
    @offer_when(lambda batch: batch.state == LabBatch.State.IN_FORCE)
    @require_confirmation("Their results stop counting in labels, maps and reports, until you reinstate them.")
    def withdraw_batches(self, request: HttpRequest, batches: QuerySet[LabBatch]) -> None:
        for batch in batches.order_by("id"):  # oldest first, so that no selected batch is reinstated afterwards
            for predecessor in lab.withdraw_batch(batch):
                self.message_user(request, f"The batch {predecessor.reference} is back in force.")
            self.log_change(request, batch, "Withdrawn.")
        self.message_user(request, "Their results no longer count.")

    @admin.action(description="Reinstate")
    @offer_when(lambda batch: batch.state != LabBatch.State.IN_FORCE)
    def reinstate_batches(self, request: HttpRequest, batches: QuerySet[LabBatch]) -> None:
        for batch in batches:
            lab.reinstate_batch(batch)
            self.log_change(request, batch, "Reinstated.")
        self.message_user(request, "Their results count, except where a newer batch has the same sample and property.")
