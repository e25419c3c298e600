"""Admin page for layers of zones, by which the map summarises observations."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse

from backend.curation.admin.base import CampaignFilter, CuratorAdmin
from backend.curation.admin.base_maps import BaseMapPageMixin
from backend.curation.admin.place_reports import ZoneReportForm
from backend.maps.models import Zone, ZoneLayer
from backend.maps.zones import MAX_ZONE_FILE_BYTES, read_zones

INSERT_BATCH_SIZE = 500


class ZoneLayerForm(forms.ModelForm):
    file = forms.FileField(
        required=False, help_text="GeoJSON, a GeoPackage or a zipped shapefile. It replaces the zones."
    )
    name_column = forms.CharField(required=False, help_text='By default "name", or else the first column of text.')

    def clean(self) -> dict[str, Any]:
        if upload := self.cleaned_data.get("file"):
            self.cleaned_data["zones"] = read_zones(
                upload.read(MAX_ZONE_FILE_BYTES + 1), self.cleaned_data["name_column"]
            )
        elif not self.instance.pk:
            self.add_error("file", "Choose a file.")
        return self.cleaned_data


@admin.register(ZoneLayer)
class ZoneLayerAdmin(BaseMapPageMixin, CuratorAdmin):
    add_label = "Upload boundaries"
    introduction = "Boundaries, such as districts, by which the map summarises the observations."
    form = ZoneLayerForm
    list_display = ["name", "id", "campaign", "is_shared", "count_zones"]
    list_filter = [("campaign", CampaignFilter)]
    actions = ["print_reports"]

    def save_model(self, request: HttpRequest, layer: ZoneLayer, form: Any, change: bool) -> None:
        layer.save()
        if named_shapes := form.cleaned_data.get("zones"):
            layer.zones.all().delete()
            zones = [Zone(layer=layer, name=name, shape=shape) for name, shape in named_shapes]
            Zone.objects.bulk_create(zones, batch_size=INSERT_BATCH_SIZE)

    @admin.action(description="Print the reports of a zone's places…")
    def print_reports(self, request: HttpRequest, selection: QuerySet[ZoneLayer]) -> HttpResponse | None:
        layer = self.get_single_selection(request, selection)
        if layer is None:
            return None
        form = ZoneReportForm(layer, self.get_confirmation_data(request))
        if not form.is_valid():
            return self.render_confirmation_page(request, f"Print reports for a zone of {layer}", form)
        return form.render_reports(request)

    @admin.display(description="zones")
    def count_zones(self, layer: ZoneLayer) -> int:
        return layer.zones.count()
