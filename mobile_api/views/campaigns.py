"""A campaign's details, its places, and a member's personal data."""

from django.db.models import QuerySet
from django.http import HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.exceptions import ValidationError
from rest_framework.mixins import ListModelMixin
from rest_framework.request import Request
from rest_framework.response import Response

from backend.campaigns.permissions import Action
from backend.core.streaming import create_download_response
from backend.curation.privacy import archive
from backend.curation.privacy.erasure import request_erasure
from backend.observations.models import Place
from backend.observations.services import record_place
from backend.observations.visibility import get_visible_places
from mobile_api.serializers.campaigns import CampaignSerializer, ErasureQuerySerializer
from mobile_api.serializers.places import PlaceDetailsSerializer, PlaceSerializer
from mobile_api.views.base import CampaignViewSet


class CampaignDetailViewSet(CampaignViewSet):
    serializer_class = CampaignSerializer

    def retrieve(self, request: Request, slug: str) -> Response:
        """Get the campaign's classes and questions."""
        return Response(self.get_serializer(self.member.campaign).data)


class PlaceViewSet(ListModelMixin, CampaignViewSet):
    """List the places that you created. A curator gets all places."""

    queryset = Place.objects.none()
    serializer_class = PlaceSerializer

    def get_queryset(self) -> QuerySet[Place]:
        return get_visible_places(self.member)

    @extend_schema(request=PlaceDetailsSerializer, responses={200: PlaceSerializer, 201: PlaceSerializer})
    def create(self, request: Request, slug: str) -> Response:
        """Create a place, or update the given fields of one that you created."""
        self.require_permission(Action.SUBMIT)
        fields = self.validate_body(PlaceDetailsSerializer)
        code = fields.pop("code")
        place, is_new = record_place(self.member, code, fields)
        return Response(self.get_serializer(place).data, 201 if is_new else 200)


class PersonalDataViewSet(CampaignViewSet):
    is_audited = False  # the erasure service records the audit entry

    @extend_schema(responses={(200, "application/zip"): OpenApiTypes.BINARY})
    def download_data(self, request: Request, slug: str) -> HttpResponseBase:
        """Download all observations that you sent, with your places and samples."""
        return create_download_response(archive.stream_archive(self.member), "application/zip", f"{slug}.zip")

    @extend_schema(parameters=[ErasureQuerySerializer], responses={202: None})
    def erase_data(self, request: Request, slug: str) -> Response:
        """Permanently erase your observations, places and samples, and leave the campaign."""
        confirmation = self.validate_query(ErasureQuerySerializer)["confirm"]
        if confirmation != f"erase-{slug}":
            raise ValidationError({"confirm": [f'Expected "erase-{slug}", got "{confirmation}".']})
        request_erasure(self.member, self.member.user)
        return Response(status=202)
