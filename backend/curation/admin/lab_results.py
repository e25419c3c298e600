"""Admin page for single lab results, where a misread sample code is corrected."""

from typing import Any

from django.contrib import admin
from django.db.models import Exists, OuterRef, QuerySet
from django.db.models.functions import Upper
from django.http import HttpRequest

from backend.curation.admin.base import CuratorAdmin, deny_permission
from backend.labels.models import LabBatch, LabResult
from backend.observations.models import Sample
from backend.spectra import lab


class UnmatchedFilter(admin.SimpleListFilter):
    title = "sample"
    parameter_name = "matched"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [("no", "Matches none")]

    def queryset(self, request: HttpRequest, results: QuerySet[Any]) -> QuerySet[Any]:
        return results.filter(is_matched=False) if self.value() else results


@admin.register(LabResult)
class LabResultAdmin(CuratorAdmin):
    campaign_lookup = "batch__campaign"
    list_display = ["code", "is_matched", "property", "format_result", "method", "batch", "is_in_force"]
    list_filter = [UnmatchedFilter, "batch__state"]
    list_select_related = ["batch", "property"]
    show_full_result_count = False
    search_fields = ["code"]
    readonly_fields = ["property", "format_result", "stated_value", "stated_unit", "stated_text", "method", "batch"]
    fields = ["code", *readonly_fields]
    has_add_permission = has_delete_permission = deny_permission

    def get_queryset(self, request: HttpRequest) -> QuerySet[LabResult]:
        matching_samples = Sample.objects.annotate(key=Upper("code")).filter(
            campaign=OuterRef("batch__campaign"), key=OuterRef("key")
        )
        return super().get_queryset(request).annotate(is_matched=Exists(matching_samples))

    def save_model(self, request: HttpRequest, result: LabResult, form: Any, change: bool) -> None:
        lab.correct_code(result, result.code)

    @admin.display(description="matched", boolean=True)
    def is_matched(self, result: Any) -> bool:
        return result.is_matched

    @admin.display(description="in force", boolean=True)
    def is_in_force(self, result: LabResult) -> bool:
        return result.batch.state == LabBatch.State.IN_FORCE

    @admin.display(description="result")
    def format_result(self, result: LabResult) -> str:
        return f"{result.qualifier}{result.value:g} {result.property.unit}"
