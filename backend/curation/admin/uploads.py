"""The pages between an upload and its import: the upload form, and the preview with its column mapping."""

from typing import NamedTuple

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.response import TemplateResponse

from backend.campaigns.audit import record_audit_entry
from backend.campaigns.permissions import get_curated_campaigns
from backend.curation.admin.base import CuratorAdmin, get_curator
from backend.curation.admin.scope import set_campaign
from backend.curation.admin.upload_forms import PreviewForm, UploadForm
from backend.curation.imports import uploads
from backend.curation.imports.uploads import Preview
from backend.curation.models import Upload
from ml.io.account import ColumnJson, SheetJson, SourceAccountJson, describe_skipped, describe_use


class ColumnRow(NamedTuple):
    column: ColumnJson
    description: str
    fields: list[forms.BoundField]
    cells: list[str]  # of the first rows


class SheetSection(NamedTuple):
    sheet: SheetJson
    column_rows: list[ColumnRow]
    remarks: list[str]


def show_upload_form(model_admin: CuratorAdmin, request: HttpRequest, title: str, fixed_kind: str = "") -> HttpResponse:
    """Take a file, and redirect to its preview."""
    form = UploadForm(request, fixed_kind)
    if not form.is_valid():
        return model_admin.render_form_page(request, title, form, "Preview")
    upload = uploads.create_upload(form.cleaned_data["campaign"], form.cleaned_data["kind"], form.cleaned_data["file"])
    uploads.request_preview(upload)
    return redirect("admin:upload_preview", upload.pk)


def show_preview(model_admin: CuratorAdmin, request: HttpRequest, pk: int) -> HttpResponse:
    """Show how the upload `pk` is read. A POST changes its options, or confirms the preview as it was shown."""
    upload = get_object_or_404(Upload, pk=pk, campaign__in=get_curated_campaigns(request.user))
    set_campaign(request, upload.campaign)
    preview: Preview | None = upload.preview
    context = model_admin.build_context(request, f"Preview of {upload.file_name}", upload=upload)
    if preview is None:
        return TemplateResponse(request, "curation/upload_pending.html", context)
    form = PreviewForm(upload, preview, request.POST or None)
    can_confirm = preview["has_effect"] and not preview["error"]
    if not form.is_valid():
        context |= {
            "form": form,
            "preview": preview,
            "can_confirm": can_confirm,
            "answer_field": form["answer"] if "answer" in form.fields else None,
            "files": _build_file_sections(preview, form),
        }
        return TemplateResponse(request, "curation/upload_preview.html", context)
    if "confirm" in request.POST and can_confirm and not form.has_changed():
        job = uploads.confirm_upload(upload, get_curator(request))
        record_audit_entry(upload.campaign_id, request.user, job, f"Uploaded an import of the kind {upload.kind}.")
        return redirect("admin:jobs_job_change", job.pk)
    if "confirm" in request.POST:
        messages.warning(request, "Nothing is imported yet. Check the preview with your changes, and confirm again.")
    upload.options = form.get_options()
    upload.add_classes = form.cleaned_data.get("add_classes", False)
    uploads.request_preview(upload)
    return redirect(request.path)


def _build_file_sections(preview: Preview, form: PreviewForm) -> list[tuple[SourceAccountJson, list[SheetSection]]]:
    shown_keys: set[str] = set()  # a mapping applies to every sheet with that heading, so it has one field

    def build_section(sheet: SheetJson) -> SheetSection:
        column_rows = []
        for index, column in enumerate(sheet["columns"]):
            is_editable = column["count"] == 1 and column["key"] not in shown_keys
            fields = form.get_column_fields(column["key"]) if is_editable else []
            shown_keys.add(column["key"])
            cells = [row["cells"][index] for row in sheet["first_rows"]]
            column_rows.append(ColumnRow(column, describe_use(column), fields, cells))
        remarks = [f"Rows skipped: {describe_skipped(entry)}" for entry in sheet["skipped_rows"]]
        remarks += [f"Cells left out: {describe_skipped(entry)}" for entry in sheet["skipped_cells"]]
        return SheetSection(sheet, column_rows, remarks)

    return [(account, list(map(build_section, account["sheets"]))) for account in preview["accounts"]]
