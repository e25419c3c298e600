"""A place's whole record, and the report for its farmer."""

from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response

from backend.core.languages import get_active_language, override_language
from backend.observations.metadata import normalise_code
from backend.observations.models import Place
from backend.observations.visibility import get_visible_places
from backend.places.records import load_place_records
from backend.places.reports import render_reports
from mobile_api.serializers.place_records import PlaceRecordSerializer, ReportQuerySerializer
from mobile_api.views.base import CampaignViewSet


class PlaceRecordViewSet(CampaignViewSet):
    serializer_class = PlaceRecordSerializer

    def retrieve(self, request: Request, slug: str, code: str) -> Response:
        """Get the visits, observations, profiles, samples, mapped soils and advice of a place in your list."""
        (record,) = load_place_records(self.member, [self._get_place(code)])
        return Response(self.get_serializer(record).data)

    @extend_schema(parameters=[ReportQuerySerializer], responses={(200, "text/html"): OpenApiTypes.STR})
    def get_report(self, request: Request, slug: str, code: str) -> HttpResponse:
        """Get the report for a place's farmer, as one printable page."""
        language = self.validate_query(ReportQuerySerializer).get("language") or get_active_language()
        with override_language(language):
            return HttpResponse(render_reports(self.member, [self._get_place(code)]))

    def _get_place(self, code: str) -> Place:
        """A place that the member may not view gets the same response as one that does not exist."""
        places = get_visible_places(self.member).filter(code__iexact=normalise_code(code))
        place = None if "\0" in code else places.first()  # PostgreSQL rejects NUL
        if not place:
            raise NotFound("None of the places that you can view has this code.")
        return place
