"""Admin pages for requesting soil maps."""

from typing import Any

from django.contrib import admin, messages
from django.core.files.storage import default_storage
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse

from backend.curation.admin.actions import offer_when
from backend.curation.admin.base import get_curator
from backend.curation.admin.runs import RunAdmin
from backend.curation.admin.soil_map_form import SoilMapForm
from backend.curation.admin.soil_map_rules import RulesAdmin
from backend.curation.settings_fields import build_settings
from backend.soilmaps import files, services
from backend.soilmaps.models import Layer, Run, SoilMap
from backend.soilmaps.selection import Selection, StandardDepths, get_explicit_depth
from ml.soilmaps.settings import Settings

MAX_LAYER_NAME_LENGTH = 100


def _add_map_as_layer(soil_map: SoilMap) -> Layer:
    is_categorical = "classes" in soil_map.metrics["legend"]
    with (
        default_storage.open(soil_map.get_storage_path("map.tif")) as raster,
        default_storage.open(soil_map.get_storage_path("legend.csv")) as legend,
    ):
        return files.add_layer(
            soil_map.campaign,
            Layer.Role.CATEGORICAL if is_categorical else Layer.Role.COVARIATE,
            raster,
            "map.tif",
            legend if is_categorical else None,
            name=soil_map.display_name[-MAX_LAYER_NAME_LENGTH:],
            unit=soil_map.metrics["unit"],
        )


@admin.register(SoilMap)
class SoilMapAdmin(RulesAdmin):
    introduction = "A soil map predicts a class or a property everywhere, from elevation and other layers."
    add_label = "Make a soil map"
    change_form_template = "curation/soil_map.html"
    list_display = ["__str__", "campaign", "format_state", "get_method", "get_headline", "is_shown", "created_at"]
    readonly_fields = [*RunAdmin.readonly_fields, "parent"]
    fields = [*RunAdmin.fields, "parent"]
    actions = ["add_as_layers"]

    def add_view(self, request: HttpRequest, form_url: str = "", extra_context: Any = None) -> HttpResponse:
        def start_run(values: dict[str, Any]) -> Run:
            selection = build_settings(Selection, values)
            first_map, *other_maps = services.request_maps(
                values["campaign"],
                get_curator(request),
                values["name"],
                values["layers"],
                build_settings(Settings, values),
                selection if values["observations"] else None,
                get_explicit_depth(selection, values),
                build_settings(StandardDepths, values),
            )
            for soil_map in other_maps:
                self.log_addition(request, soil_map, [{"added": {}}])
                self.message_user(request, f"Also queued: {soil_map}.")
            return first_map

        return self.process_run_form(request, "Make a soil map", SoilMapForm(request), start_run)

    @admin.action(description="Use as a covariate")
    @offer_when(lambda soil_map: soil_map.finished_at)
    def add_as_layers(self, request: HttpRequest, soil_maps: QuerySet[SoilMap]) -> None:
        for soil_map in soil_maps:
            if not soil_map.finished_at:
                self.message_user(request, f"{soil_map} has no result, so no layer was added.", messages.WARNING)
                continue
            layer = _add_map_as_layer(soil_map)
            self.message_user(request, f"Added the layer {layer}.")

    @admin.display(description="method")
    def get_method(self, soil_map: SoilMap) -> str:
        return soil_map.metrics.get("method", "")

    @admin.display(description="headline")
    def get_headline(self, soil_map: SoilMap) -> str:
        return soil_map.metrics.get("headline", "")
