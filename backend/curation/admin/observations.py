"""Admin pages for observations: the list, the images, and the import form."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import URLPattern, path, reverse
from django.utils.html import format_html
from django.utils.text import capfirst

from backend.curation.admin.base import CampaignFilter, ReadOnlyMixin
from backend.curation.admin.exports import ExportAdmin
from backend.curation.admin.gallery import GalleryAdmin
from backend.curation.admin.observation_actions import ObservationActionsAdmin
from backend.curation.admin.observation_filters import (
    ClassFilter,
    WorklistFilter,
    build_search_condition,
    load_class_names,
)
from backend.curation.admin.observation_page import ObservationPageAdmin
from backend.curation.admin.pagination import CappedPaginator
from backend.curation.admin.scope import ScopedChangeList, get_scoped_campaigns
from backend.curation.admin.text_filters import PlaceFilter, SampleFilter, SenderFilter
from backend.curation.admin.uploads import show_upload_form
from backend.curation.reports.worklists import DUPLICATE_WORKLISTS
from backend.kinds import KINDS
from backend.observations import files
from backend.observations.models import Observation


class ObservationChangeList(ScopedChangeList):
    """A change list that defers the large JSON columns, which it does not display."""

    def get_queryset(self, request: HttpRequest, exclude_parameters: Any = None) -> QuerySet:
        return super().get_queryset(request, exclude_parameters).defer("prediction", "label", "metadata", "attributes")

    def get_results(self, request: HttpRequest) -> None:
        """Give each listed observation a `class_name`."""
        super().get_results(request)
        names = load_class_names(get_scoped_campaigns(request))
        for row in self.result_list:
            row.class_name = names.get((row.campaign_id, row.kind, row.current_class), capfirst(row.current_class))


@admin.register(Observation)
class ObservationAdmin(ReadOnlyMixin, ExportAdmin, GalleryAdmin, ObservationPageAdmin, ObservationActionsAdmin):
    list_display = [
        "render_thumbnail",
        "format_short_id",
        "campaign",
        "format_class",
        "is_confirmed",
        "status",
        "format_sender_name",
        "place",
        "format_remarks",
    ]
    list_display_links = ["render_thumbnail", "format_short_id"]
    list_filter = [
        ("campaign", CampaignFilter),
        WorklistFilter,
        "kind",
        "status",
        "is_confirmed",
        SenderFilter,
        PlaceFilter,
        SampleFilter,
        ClassFilter,
    ]
    list_select_related = ["campaign", "sender", "place", "duplicate_group_member"]
    list_per_page = 50
    # Listing all rows, sorting by a column, and counting rows or facets would each scan the whole table.
    list_max_show_all = 0
    sortable_by = ()
    paginator = CappedPaginator
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER
    search_fields = ["uuid"]
    search_help_text = "The start of an ID, a place or sample code, or part of a sender's name. Lists stop at 10,000."

    def get_urls(self) -> list[URLPattern]:
        admin_view = self.admin_site.admin_view
        return [
            path("import", admin_view(self.import_view), name="observation_import"),
            path("<int:pk>/thumbnail", admin_view(self.thumbnail_view, cacheable=True), name="observation_thumbnail"),
            path("<int:pk>/pictures/<int:number>", admin_view(self.image_view), name="observation_picture"),
            path("<int:pk>/drawings/<source>/<name>", admin_view(self.rendering_view), name="observation_drawing"),
            *super().get_urls(),
        ]

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[ObservationChangeList]:
        return ObservationChangeList

    def get_ordering(self, request: HttpRequest) -> list[Any]:
        if request.GET.get(WorklistFilter.parameter_name) in DUPLICATE_WORKLISTS:
            return ["duplicate_group_member__group", "pk"]
        return ["-pk"]

    def get_search_results(self, request: HttpRequest, queryset: QuerySet, search_term: str) -> tuple[QuerySet, bool]:
        text = search_term.strip().replace("\0", "")
        if text:
            queryset = queryset.filter(build_search_condition(text, get_scoped_campaigns(request)))
        return queryset, False

    def import_view(self, request: HttpRequest) -> HttpResponse:
        return show_upload_form(self, request, "Import")

    def thumbnail_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        observation = self._get_observation_with_images(request, pk)
        file = observation.files.filter(media_type__startswith="image/").first()
        if file is None:
            raise Http404
        return HttpResponse(
            files.get_thumbnail(file), "image/jpeg", headers={"Cache-Control": "private, max-age=86400"}
        )

    def image_view(self, request: HttpRequest, pk: int, number: int) -> HttpResponse:
        observation = self._get_observation_with_images(request, pk)
        file = get_object_or_404(observation.files, number=number)
        return HttpResponse(files.get_upright_image(file), "image/jpeg")

    def rendering_view(self, request: HttpRequest, pk: int, source: str, name: str) -> HttpResponse:
        """Serve the rendering `name` of the observation's `source`, which is "prediction" or "label"."""
        observation = get_object_or_404(self.get_queryset(request), pk=pk)
        return files.build_rendering_response(observation, source, name)

    @admin.display(description="image")
    def render_thumbnail(self, observation: Observation) -> str:
        if not files.can_render_images(observation) or KINDS[observation.kind].files.media_range != "image/*":
            return observation.kind
        url = reverse("admin:observation_thumbnail", args=[observation.pk])
        return format_html('<img class="thumbnail" src="{}" alt="{}" loading="lazy">', url, observation.kind)

    @admin.display(description="ID")
    def format_short_id(self, observation: Observation) -> str:
        return observation.uuid.hex[:8]

    @admin.display(description="class")
    def format_class(self, observation: Any) -> str:
        return observation.class_name

    @admin.display(description="sender")
    def format_sender_name(self, observation: Observation) -> str | None:
        sender = observation.sender
        return (sender.get_full_name() or sender.username) if sender else None

    @admin.display(description="remarks")
    def format_remarks(self, observation: Observation) -> str:
        remarks = []
        if observation.excluded:
            remarks.append(f"excluded: {observation.excluded}")
        if hasattr(observation, "duplicate_group_member"):
            remarks.append(f"near-duplicate group {observation.duplicate_group_member.group}")
        return ", ".join([*remarks, *observation.flags]).replace("_", " ")

    def _get_observation_with_images(self, request: HttpRequest, pk: int) -> Observation:
        observation = get_object_or_404(self.get_queryset(request), pk=pk)
        if not files.can_render_images(observation):
            raise Http404
        return observation
