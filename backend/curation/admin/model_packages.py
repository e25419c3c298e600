"""The admin views that upload and download model packages."""

from django import forms
from django.core.exceptions import ValidationError
from django.core.files.storage import default_storage
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, path

from backend.campaigns.audit import record_audit_entry
from backend.core import storage
from backend.core.streaming import create_download_response
from backend.curation.admin.base import ReadOnlyAdmin
from backend.curation.admin.forms import CampaignForm
from backend.curation.model_packages import requests
from backend.learning.models import ModelVersion


class PackageUploadForm(CampaignForm):
    file = forms.FileField(help_text="A zip that another campaign exported. Up to 200 MB.")
    mapping = forms.CharField(
        required=False,
        max_length=10_000,
        widget=forms.Textarea({"rows": 4}),
        help_text="Classes and properties are matched by code or name, and the others are added to the campaign. To "
        "match one differently, write a line with the package's name and then yours, such as sulphur=sulfur.",
    )

    def clean_mapping(self) -> dict[str, str]:
        lines = filter(str.strip, self.cleaned_data["mapping"].splitlines())
        try:
            return dict(map(requests.parse_mapping_entry, lines))
        except ValueError as error:
            raise ValidationError(f"Each line: {error}.") from error


class PackageExportForm(forms.Form):
    licence = forms.CharField(
        required=False,
        max_length=requests.MAX_LICENCE_LENGTH,
        help_text="Such as CC-BY-4.0. If it is empty, all rights are reserved, or an imported model keeps its licence.",
    )


class PackageAdmin(ReadOnlyAdmin):
    def get_urls(self) -> list[URLPattern]:
        protect = self.admin_site.admin_view
        return [
            path("import", protect(self.import_view), name="modelversion_import"),
            path("<int:pk>/export", protect(self.export_view), name="modelversion_export"),
            path("<int:pk>/package", protect(self.download_view), name="modelversion_package"),
            *super().get_urls(),
        ]

    def import_view(self, request: HttpRequest) -> HttpResponse:
        form = PackageUploadForm(request, request.POST or None, request.FILES or None)
        if not form.is_valid():
            return self.render_form_page(request, "Import a model", form, "Import")
        campaign = form.cleaned_data["campaign"]
        job = requests.request_model_import(campaign, form.cleaned_data["file"], form.cleaned_data["mapping"])
        record_audit_entry(campaign.pk, request.user, job, "Uploaded a model package.")
        return redirect("admin:jobs_job_change", job.pk)

    def export_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        version = self._get_unpruned_version(request, pk)
        form = PackageExportForm(request.POST or None)
        if form.is_valid():
            try:
                requests.request_model_export(version, form.cleaned_data["licence"])
            except ValidationError as error:
                form.add_error("licence", error)
            else:
                self.log_change(request, version, "Exported as a package.")
                return redirect("admin:learning_modelversion_change", pk)
        return self.render_form_page(request, f"Export {version}", form, "Export")

    def download_view(self, request: HttpRequest, pk: int) -> HttpResponseBase:
        version = self._get_unpruned_version(request, pk)
        package_path = requests.get_package_path(version)
        if not default_storage.exists(package_path):
            return redirect("admin:modelversion_export", pk)
        file_name = f"{version.campaign.slug}-{version}.zip"
        return create_download_response(storage.read_chunks(package_path), "application/zip", file_name)

    def _get_unpruned_version(self, request: HttpRequest, pk: int) -> ModelVersion:
        return get_object_or_404(self.get_queryset(request), pk=pk, pruned_at=None)
