"""Admin page for the reference photos that the field app shows."""

from typing import Any

from django.contrib import admin
from django.db.models import Exists, OuterRef, QuerySet
from django.http import HttpRequest
from django.template.loader import render_to_string

from backend.curation.admin.base import CuratorAdmin, deny_permission
from backend.curation.models import ReferencePhoto
from backend.curation.reference_photos import MAX_PHOTOS_PER_CLASS


@admin.register(ReferencePhoto)
class ReferencePhotoAdmin(CuratorAdmin):
    introduction = (
        f"The field app shows up to {MAX_PHOTOS_PER_CLASS} photos of each leaf class. "
        "To add one, open a confirmed leaf and choose Use as reference photo."
    )
    campaign_lookup = "term__campaign"
    fields = ["render_thumbnail", "term", "is_published"]
    list_display = ["render_thumbnail", "term", "is_published"]
    list_display_links = None
    ordering = ["term", "pk"]
    has_add_permission = has_change_permission = deny_permission

    def get_queryset(self, request: HttpRequest) -> QuerySet[ReferencePhoto]:
        published_photos = ReferencePhoto.objects.filter_published().filter(pk=OuterRef("pk"))
        return super().get_queryset(request).annotate(is_published=Exists(published_photos))

    @admin.display(description="photo")
    def render_thumbnail(self, photo: ReferencePhoto) -> str:
        context = {"pk": photo.observation_id, "label": photo.term.name, "prediction": ""}
        return render_to_string("curation/photo_link.html", context)

    @admin.display(description="shown in the app", boolean=True)
    def is_published(self, photo: Any) -> bool:
        return photo.is_published
