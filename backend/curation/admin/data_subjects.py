"""Admin actions that members and places share: downloading and erasing a person's data."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.template.defaultfilters import pluralize

from backend.core.streaming import create_download_response
from backend.curation.admin.base import CuratorAdmin, get_curator
from backend.curation.privacy.archive import stream_archive
from backend.curation.privacy.erasure import request_erasure
from backend.curation.privacy.ownership import get_personal_data


class ErasureForm(forms.Form):
    is_acknowledged = forms.BooleanField(
        label="Erase permanently",
        help_text="Their observations, files, samples, lab results and review tasks. This cannot be undone.",
    )


class DataSubjectAdmin(CuratorAdmin):
    """Base class for a model whose rows stand for a person: a member, or a place with its farmer."""

    @admin.action(description="Download their data")
    def download_data(self, request: HttpRequest, selection: QuerySet[Any]) -> HttpResponseBase | None:
        subject = self.get_single_selection(request, selection)
        if subject is None:
            return None
        return create_download_response(stream_archive(subject), "application/zip", "data.zip")

    @admin.action(description="Erase their data…")
    def erase_data(self, request: HttpRequest, selection: QuerySet[Any]) -> HttpResponse | None:
        subject = self.get_single_selection(request, selection)
        if subject is None:
            return None
        form = ErasureForm(self.get_confirmation_data(request))
        if not form.is_valid():
            observation_count = get_personal_data(subject).observations.count()
            title = f"Erase {subject}, with {observation_count} observation{pluralize(observation_count)}"
            return self.render_confirmation_page(request, title, form)
        try:
            request_erasure(subject, get_curator(request))
        except ValidationError as error:
            self.message_user(request, " ".join(error.messages), messages.ERROR)
        else:
            self.message_user(request, "The erasure is queued. Jobs shows when it is done.")
        return None
