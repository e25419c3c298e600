"""The operator's page for the base map, which all campaigns share."""

from typing import Any

from django import forms
from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.core.files import File
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, path

from backend.curation.admin.base import CuratorAdmin
from backend.maps import base_maps
from backend.maps.models import BaseMap


class BaseMapForm(forms.Form):
    url = forms.CharField(
        label="A provider's address",
        required=False,
        max_length=500,
        validators=[base_maps.validate_provider_url],
        widget=forms.TextInput({"class": "vLargeTextField"}),
        help_text="Of raster tiles, as https://tiles.example.org/{z}/{x}/{y}.png. The provider sees each viewer's IP "
        "address, this server's name, and which areas they look at and when. That can reveal where farms are. It gets "
        "no observations or tokens. Any key in the address is visible to whoever opens the map page.",
    )
    file = forms.FileField(
        label="Or a PMTiles file",
        required=False,
        help_text="Up to 200 MB of raster or vector tiles. This server serves them, so no third party sees anything. "
        "The members of all campaigns see them.",
    )
    credit = forms.CharField(
        required=False,
        max_length=200,
        widget=forms.TextInput({"class": "vLargeTextField"}),
        help_text="Shown in the map's corner, as the tiles' licence requires: © OpenStreetMap contributors, say.",
    )

    def clean_file(self) -> File | None:
        if file := self.cleaned_data["file"]:
            base_maps.read_tile_set(file)
        return file

    def clean(self) -> dict[str, Any]:
        if not self.errors and bool(self.cleaned_data["url"]) == bool(self.cleaned_data["file"]):
            raise forms.ValidationError("Give either a provider's address or a file.")
        return self.cleaned_data

    def save(self) -> None:
        if file := self.cleaned_data["file"]:
            base_maps.set_file(file, self.cleaned_data["credit"])
        else:
            base_maps.set_provider(self.cleaned_data["url"], self.cleaned_data["credit"])


class BaseMapPageMixin(CuratorAdmin):
    def get_urls(self) -> list[URLPattern]:
        return [path("base-map", self.admin_site.admin_view(self.edit_base_map), name="base_map"), *super().get_urls()]

    def edit_base_map(self, request: HttpRequest) -> HttpResponse:
        if not request.user.is_superuser:
            raise PermissionDenied
        if "remove" in request.POST:
            consequence = "The map of every campaign loses these tiles, and an uploaded file is deleted."
            return self.render_confirmation_page(request, "Remove the base map", forms.Form(), consequence=consequence)
        if self.get_confirmation_data(request):
            base_maps.remove_base_map()
            self.message_user(request, "The base map is removed.")
            return redirect(request.get_full_path())
        form = BaseMapForm(request.POST or None, request.FILES or None)
        if form.is_valid():
            form.save()
            self.message_user(request, "The base map is saved.")
            return redirect(request.get_full_path())
        context = {"base_map": BaseMap.objects.first(), "configured_url": settings.BASE_MAP}
        return self.render_form_page(request, "Base map", form, "Save", "curation/base_map.html", **context)
