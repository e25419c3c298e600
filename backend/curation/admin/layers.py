"""Admin page for the input layers of soil maps and sampling plans."""

from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from backend.curation.admin.base import CampaignFilter, CuratorAdmin
from backend.curation.admin.field_groups import show_when
from backend.curation.imports import uploads
from backend.kinds.imports.items import ImportOptions
from backend.soilmaps import files
from backend.soilmaps.models import COVARIATE_ROLES, POINT_ROLES, Layer
from ml.io.errors import InputError
from ml.io.grid import parse_crs

Role = Layer.Role
ROLES_BY_FIELD = {  # the roles to which each optional field applies
    "legend": (Role.CATEGORICAL,),
    "unit": (Role.COVARIATE,),
    "column": COVARIATE_ROLES,
    "crs": (Role.DEM, *COVARIATE_ROLES, *POINT_ROLES, Role.POLYGONS, Role.ALLOWED),
    "encoding": (*POINT_ROLES, Role.POLYGONS),
}


class LayerForm(forms.ModelForm):
    class Meta:
        widgets = {"crs": forms.TextInput}
        help_texts = {"crs": "If the file does not name its own, such as EPSG:32633."}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name, roles in ROLES_BY_FIELD.items():
            show_when(self, [name], role=roles)
        if self.instance.pk and "name" in self.fields:
            self.fields["name"].required = True

    def clean_crs(self) -> str:
        text = self.cleaned_data["crs"]
        try:
            if text:
                parse_crs(text)
        except InputError as error:
            raise ValidationError(str(error)) from error
        return text


class NewLayerForm(LayerForm):
    file = forms.FileField(help_text="Up to 200 MB. The soil_map command takes larger files.")
    legend = forms.FileField(required=False, help_text="For a GeoTIFF of categories: a table of codes and names.")


@admin.register(Layer)
class LayerAdmin(CuratorAdmin):
    add_label = "Upload a layer"
    introduction = "The inputs of soil maps and sampling plans. A layer can be changed until a map or plan uses it."
    readonly_fields = ["file_name"]
    list_display = ["name", "role", "file_name", "campaign"]
    list_filter = [("campaign", CampaignFilter), "role"]

    def add_view(self, request: HttpRequest, form_url: str = "", extra_context: Any = None) -> HttpResponse:
        """A file of points goes to the import's preview, which stores the layer once its columns are confirmed."""
        if request.POST.get("role") in POINT_ROLES and self.has_add_permission(request):
            form = self.get_form(request)(request.POST, request.FILES)
            if form.is_valid():
                values = form.cleaned_data
                options = ImportOptions(name=values["name"], crs=values["crs"], encoding=values["encoding"])
                upload = uploads.create_upload(values["campaign"], values["role"], values["file"], options)
                uploads.request_preview(upload)
                return redirect("admin:upload_preview", upload.pk)
        return super().add_view(request, form_url, extra_context)

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        return super().get_form(request, obj, change, **kwargs | {"form": LayerForm if obj else NewLayerForm})

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        leading_fields = ["role", "file_name"] if obj else ["campaign", "role", "file", "legend"]
        optional_fields = ["unit", "column", "crs", "encoding"]
        if obj and obj.is_in_use():  # the page is read-only, so no script hides those that do not apply
            optional_fields = [name for name in optional_fields if getattr(obj, name)]
        return [*leading_fields, "name", *optional_fields]

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_view_permission(request) and not (obj and obj.is_in_use())

    has_delete_permission = has_change_permission

    def get_deleted_objects(self, layers: Any, request: HttpRequest) -> Any:
        """List the failed runs that are deleted too, and protect a layer that is in use."""
        runs = [run for layer in layers for run in layer.list_runs()]
        deleted_names = [*map(str, layers), *(f"{run}, which failed" for run in runs if run.has_failed)]
        protected_names = [str(run) for run in runs if not run.has_failed]
        return deleted_names, {self.opts.verbose_name_plural: len(layers)}, set(), protected_names

    def save_model(self, request: HttpRequest, layer: Layer, form: Any, change: bool) -> None:
        if change:
            layer.save()
            return
        layer.pk = files.add_layer(**form.cleaned_data, file_name=form.cleaned_data["file"].name).pk
        layer.refresh_from_db()

    def delete_model(self, request: HttpRequest, layer: Layer) -> None:
        for failed_run in layer.list_runs():  # without the layer, it could not be run again
            files.delete_run(failed_run)
        files.delete_layer(layer)

    def delete_queryset(self, request: HttpRequest, layers: QuerySet[Layer]) -> None:
        for layer in layers:
            self.delete_model(request, layer)
