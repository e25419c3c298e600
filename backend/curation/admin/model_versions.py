"""Admin pages for model versions: their metrics, their datasets, and the choice of the current version."""

from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import ValidationError
from django.db.models import OuterRef, QuerySet
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, path
from django.utils.html import format_html
from django.views.decorators.http import require_POST

from backend.campaigns.models import Term
from backend.curation.admin.base import CampaignFilter, ReadOnlyAdmin
from backend.curation.admin.model_packages import PackageAdmin
from backend.curation.admin.scope import build_campaign_url, get_scoped_campaigns
from backend.curation.model_packages.requests import get_latest_export_job
from backend.curation.reports.class_names import ClassNames
from backend.curation.reports.confusion import build_confusion_matrix
from backend.curation.reports.label_suggestions import suggest_labels
from backend.curation.reports.metrics import build_split_reports, format_headline
from backend.curation.reports.model_summary import build_learning_curve, describe_quality
from backend.learning import serving
from backend.learning.external_models import describe_source
from backend.learning.models import Dataset, DatasetItem, ModelVersion, Split


def _apply_decision(version: ModelVersion, form_data: QueryDict) -> str:
    """Apply the decision that the submit button in `form_data` names, and return a message for the curator."""
    if "unpin" in form_data:
        serving.unpin_version(version)
        return f"{version} is no longer pinned. The next version that is promoted will replace it."
    if "approve" in form_data:
        serving.approve_version(version)
        return f"{version} is approved, and is now the current model."
    if "refuse" in form_data:
        serving.refuse_version(version)
        return f"{version} is refused."
    serving.roll_back_to_version(version)
    return f"{version} is now the current model, and is pinned."


@admin.register(ModelVersion)
class ModelVersionAdmin(PackageAdmin):
    list_display = ["__str__", "campaign", "format_state", "format_accuracy", "created_at"]
    list_filter = [("campaign", CampaignFilter), "promotion_status"]
    list_select_related = ["campaign", "current"]
    fields = ["campaign", "reason", "created_at", "render_dataset_link"]

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(require_POST(self.decision_view))
        return [path("<int:pk>/choose", view, name="modelversion_choose"), *super().get_urls()]

    def decision_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        version = get_object_or_404(self.get_queryset(request), pk=pk)
        try:
            message = _apply_decision(version, request.POST)
        except ValidationError as error:
            self.message_user(request, error.message, messages.ERROR)
        else:
            self.log_change(request, version, message)
            self.message_user(request, message)
        return redirect("admin:learning_modelversion_change", pk)

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        version = context["original"]
        names = ClassNames(version.campaign, version.kind)
        context["quality"] = describe_quality(version, names)
        context["learning_curve"] = build_learning_curve(version, names)
        context["confusion"] = build_confusion_matrix(version, names)
        context["suggestions"] = suggest_labels(version, names)
        context["class_counts"] = [
            (names[code], [counts.get(split, 0) for split in Split])
            for code, counts in sorted(describe_source(version)["class_counts"].items())
        ]
        context["export_job"] = get_latest_export_job(version)
        context["split_reports"] = build_split_reports(version)
        return super().render_change_form(request, context, *args, **kwargs)

    def format_title(self, version: ModelVersion) -> str:
        return f"Model {version}: {self.format_state(version).lower()}"

    @admin.display(description="state")
    def format_state(self, version: ModelVersion) -> str:
        if hasattr(version, "current"):
            return "Current, pinned" if version.current.is_pinned else "Current"
        if version.pruned_at:
            return "Pruned"
        if version.promotion_status == ModelVersion.PromotionStatus.PROMOTED:
            return "Replaced"
        return version.get_promotion_status_display()

    @admin.display(description="accuracy")
    def format_accuracy(self, version: ModelVersion) -> str:
        return format_headline(version)

    @admin.display(description="dataset")
    def render_dataset_link(self, version: ModelVersion) -> str:
        if version.source:
            source = version.source
            description = f"That of {source['version']} in {source['campaign']}, from {source['trained_on']}."
            if source["is_synthetic"]:
                description += " It is synthetic."
            return f"{description} Licence: {source['licence']}" if source["licence"] else description
        if version.pruned_at:
            return "Pruned with this version"
        return format_html(
            '<a href="{}">{} observations</a>, and {} omitted because their group spans two splits',
            build_campaign_url(version.campaign, "admin:learning_datasetitem_changelist", dataset=version.dataset_id),
            version.dataset.items.count(),
            version.dataset.omitted_count,
        )


class DatasetFilter(admin.SimpleListFilter):
    title = parameter_name = "dataset"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        versions = ModelVersion.objects.filter(campaign__in=get_scoped_campaigns(request), pruned_at=None)
        rows = versions.order_by("-id").values_list("dataset", "campaign__slug", "kind", "number")
        return [(str(pk), f"{slug}: {kind}-{number}") for pk, slug, kind, number in rows]

    def queryset(self, request: HttpRequest, items: QuerySet[DatasetItem]) -> QuerySet[DatasetItem]:
        dataset_id = self.value()
        if dataset_id is None:
            return items
        if dataset_id not in dict(self.lookup_choices):
            return items.none()
        return items & Dataset.objects.get(pk=dataset_id).items

    def has_output(self) -> bool:
        return True  # Django ignores the parameter of a filter that has no choices


@admin.register(DatasetItem)
class DatasetItemAdmin(ReadOnlyAdmin):
    campaign_lookup = "added_in__campaign"
    list_display = fields = ("observation", "format_class", "group", "split")
    list_filter = [DatasetFilter, "split", "current_class"]

    def has_module_permission(self, request: HttpRequest) -> bool:
        return False  # hidden from the index, and linked from a version's page

    def get_queryset(self, request: HttpRequest) -> QuerySet[DatasetItem]:
        terms = Term.objects.filter(
            campaign=OuterRef("added_in__campaign"), kind=OuterRef("added_in__kind"), code=OuterRef("current_class")
        )
        return super().get_queryset(request).annotate(class_name=terms.values("name"))

    def format_title(self, item: DatasetItem) -> str:
        return "Dataset item"

    @admin.display(description="class", ordering="current_class")
    def format_class(self, item: Any) -> str:
        return item.class_name or item.current_class
