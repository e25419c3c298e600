"""Admin pages for imports: their list and reports, withdrawing one, and the preview of an upload."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, path
from django.utils.html import format_html

from backend.curation.admin.actions import offer_when
from backend.curation.admin.base import CampaignFilter, CuratorAdmin, create_username_display, deny_permission
from backend.curation.admin.uploads import show_preview, show_upload_form
from backend.curation.imports.withdrawal import request_withdrawal
from backend.curation.models import Import


@admin.register(Import)
class ImportAdmin(CuratorAdmin):
    add_label = "Import a file"
    list_display = ["name", "id", "campaign", "kind", "state", "format_totals", "created_at"]
    list_filter = [("campaign", CampaignFilter), "kind", "state"]
    list_select_related = ["campaign"]
    fields = readonly_fields = (
        *("name", "id", "campaign", "kind", "state", "replaces", "lab_batch"),
        *("format_author", "created_at", "render_report"),
    )
    format_author = create_username_display("author")
    actions = ["withdraw_import"]
    has_change_permission = has_delete_permission = deny_permission

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.preview_view)
        return [path("uploads/<int:upload_id>", view, name="upload_preview"), *super().get_urls()]

    def add_view(self, request: HttpRequest, form_url: str = "", extra_context: Any = None) -> HttpResponse:
        return show_upload_form(self, request, "Import")

    def preview_view(self, request: HttpRequest, upload_id: int) -> HttpResponse:
        return show_preview(self, request, upload_id)

    def format_title(self, record: Import) -> str:
        return f"Import of {record.name}"

    @admin.display(description="result")
    def format_totals(self, record: Import) -> str:
        return record.report.partition("\n")[0]

    @admin.display(description="report")
    def render_report(self, record: Import) -> str:
        return format_html('<div class="import-report">{}</div>', record.report)

    @admin.action(description="Withdraw…")
    @offer_when(lambda record: record.state == Import.State.IN_FORCE)
    def withdraw_import(self, request: HttpRequest, records: QuerySet[Import]) -> HttpResponse | None:
        record = self.get_single_selection(request, records)
        if record is None:
            return None
        form = forms.Form(self.get_confirmation_data(request))
        if form.is_valid():
            return redirect("admin:jobs_job_change", request_withdrawal(record).pk)
        consequence = "What it added is excluded, and what it corrected is restored."
        return self.render_confirmation_page(request, f"Withdraw {record.reference}", form, consequence=consequence)
