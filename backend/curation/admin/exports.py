"""Admin pages that download a campaign's tables, or its dataset for publication."""

from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponseBase
from django.urls import URLPattern, path
from django.utils import timezone

from backend.campaigns.audit import record_audit_entry
from backend.campaigns.models import Member, Role
from backend.core.streaming import create_download_response, stream_zip
from backend.curation.admin.base import CuratorAdmin
from backend.curation.admin.field_groups import FieldGroup
from backend.curation.admin.forms import CampaignForm
from backend.curation.exports.citation import LICENCE_URLS, Citation, parse_doi
from backend.curation.exports.publication import Publication
from backend.maps.downloads import TABLE_FORMATS, create_download
from backend.maps.filters import parse_filter_query

CODE_FILTERS = ("sender", "place", "sample")


class FilterQueryField(forms.CharField):
    def __init__(self, label: str) -> None:
        super().__init__(label=label, required=False, help_text="As in the API: kind=leaf&datetime=2027-01-01/..")

    def clean(self, value: Any) -> dict[str, str]:
        return parse_filter_query(super().clean(value))


class ExportForm(CampaignForm):
    format = forms.ChoiceField(choices=TABLE_FORMATS)
    sender = forms.CharField(required=False, help_text="A user name.")
    place = forms.CharField(required=False, help_text="A code.")
    sample = forms.CharField(required=False, help_text="A code.")
    filters = FilterQueryField("Other filters")
    is_coarse = forms.BooleanField(required=False, label="Only what a viewer sees: coarse positions and no codes")
    field_groups = [FieldGroup("Export only a part", [*CODE_FILTERS, "filters"], is_collapsible=True)]

    def get_filters(self) -> dict[str, str]:
        fields = self.cleaned_data
        return fields["filters"] | {name: fields[name] for name in CODE_FILTERS if fields[name]}

    def clean(self) -> None:
        if not self.errors and self.cleaned_data["is_coarse"] and self.get_filters().keys() & set(CODE_FILTERS):
            raise ValidationError(
                {"is_coarse": "A viewer sees no senders, places or samples, so cannot filter by them."}
            )


class PublicationForm(CampaignForm):
    title = forms.CharField(required=False, max_length=300, help_text="By default, the campaign's name.")
    authors = forms.CharField(
        widget=forms.Textarea(attrs={"rows": 4}), help_text='One on each line: "Family, Given" or an organisation.'
    )
    licence = forms.ChoiceField(
        choices=[("", "Choose a licence"), *((name, name) for name in LICENCE_URLS)],
        help_text="It must also cover imported data. Leave out with a filter what you may not republish.",
    )
    doi = forms.CharField(required=False, label="DOI", max_length=200, help_text="If one has been reserved.")
    filters = FilterQueryField("Filters")

    def clean_doi(self) -> str:
        return parse_doi(self.cleaned_data["doi"])

    def get_citation(self) -> Citation:
        fields = self.cleaned_data
        authors = [line.strip() for line in fields["authors"].splitlines() if line.strip()]
        title = fields["title"] or fields["campaign"].name
        return Citation(title, authors, fields["licence"], timezone.localdate(), fields["doi"])


class ExportAdmin(CuratorAdmin):
    def get_urls(self) -> list[URLPattern]:
        return [
            path("export", self.admin_site.admin_view(self.export_view), name="observation_export"),
            path("publish", self.admin_site.admin_view(self.publication_view), name="observation_publication"),
            *super().get_urls(),
        ]

    def export_view(self, request: HttpRequest) -> HttpResponseBase:
        """The query string presets the fields, so that a filtered list can link here."""
        form = ExportForm(request, request.POST or None)
        form.initial.update({name: request.GET[name] for name in ("format", *CODE_FILTERS) if name in request.GET})
        if form.is_valid():
            try:
                return self._download_table(request, form)
            except ValidationError as error:
                form.add_error("filters", error.messages)
        return self.render_form_page(request, "Export", form, "Download")

    def publication_view(self, request: HttpRequest) -> HttpResponseBase:
        form = PublicationForm(request, request.POST or None)
        if form.is_valid():
            try:
                return self._download_publication(request, form)
            except ValidationError as error:
                form.add_error("filters", error.messages)
        return self.render_form_page(request, "Export for publication", form, "Download")

    def _download_table(self, request: HttpRequest, form: ExportForm) -> HttpResponseBase:
        campaign = form.cleaned_data["campaign"]
        format_name = form.cleaned_data["format"]
        member = Member(
            campaign=campaign, user_id=0, role=Role.VIEWER if form.cleaned_data["is_coarse"] else Role.CURATOR
        )
        download = create_download(member, format_name, form.get_filters())
        record_audit_entry(campaign.pk, request.user, campaign.slug, f"Exported in the format {format_name}.")
        return create_download_response(download.chunks, download.media_type, download.file_name)

    def _download_publication(self, request: HttpRequest, form: PublicationForm) -> HttpResponseBase:
        campaign = form.cleaned_data["campaign"]
        citation = form.get_citation()
        publication = Publication(campaign, citation, form.cleaned_data["filters"])
        record_audit_entry(campaign.pk, request.user, campaign.slug, f"Exported for publication, {citation.licence}.")
        chunks = stream_zip(publication.iter_files())
        return create_download_response(chunks, "application/zip", f"{campaign.slug}-publication.zip")
