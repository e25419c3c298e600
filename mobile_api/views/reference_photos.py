"""The reference photos of a campaign's leaf classes."""

from uuid import UUID

from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.mixins import ListModelMixin
from rest_framework.request import Request

from backend.curation.models import ReferencePhoto
from backend.curation.reference_photos import get_published_photos, get_reference_image
from mobile_api.serializers.reference_photos import ReferencePhotoSerializer
from mobile_api.views.base import CampaignViewSet


class ReferencePhotoViewSet(ListModelMixin, CampaignViewSet):
    """List all reference photos. A client must delete its copy of a photo that is no longer listed."""

    queryset = ReferencePhoto.objects.none()
    serializer_class = ReferencePhotoSerializer
    pagination_class = None

    def get_queryset(self) -> QuerySet[ReferencePhoto]:
        return get_published_photos(self.member.campaign_id).order_by("pk")

    @extend_schema(responses={(200, "image/jpeg"): OpenApiTypes.BINARY})
    def get_image(self, request: Request, slug: str, id: UUID) -> HttpResponse:
        """Get a reference photo as a small JPEG without metadata."""
        photo = get_object_or_404(self.get_queryset(), uuid=id)
        return HttpResponse(get_reference_image(photo), "image/jpeg", headers={"Cache-Control": "no-store"})
