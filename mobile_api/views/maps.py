"""Tiles, summaries and exports."""

from typing import Any
from uuid import UUID

from django.http import Http404, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404
from django_filters.rest_framework import DjangoFilterBackend
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from backend.core.streaming import create_download_response
from backend.maps import exports, tiles, zone_estimates
from backend.maps.area_grouping import AreaGrouping
from backend.maps.downloads import create_download
from backend.maps.filters import ObservationFilter, get_visible_layers
from backend.maps.selection import get_visible_analyses
from backend.maps.summaries import summarise_observations
from backend.observations.models import Observation
from backend.observations.visibility import redact_sample
from mobile_api.access_queries import build_access_query
from mobile_api.asgi.prepared_tiles import offer_statement
from mobile_api.authentication import MAP_AUTHENTICATION_CLASSES, BearerAuthentication
from mobile_api.serializers.maps import (
    AnalysedSampleSerializer,
    SummaryQuerySerializer,
    SummarySerializer,
    TileQuerySerializer,
    ZoneLayerSerializer,
)
from mobile_api.views.base import CampaignViewSet

MVT_MEDIA_TYPE = "application/vnd.mapbox-vector-tile"


def validate_tile_coordinates(z: int, x: int, y: int, max_zoom: int) -> None:
    """Raise Http404 if the tile lies beyond `max_zoom` or outside the grid of its zoom level."""
    if not tiles.is_valid_tile(z, x, y, max_zoom):
        raise Http404


class MapViewSet(CampaignViewSet):
    authentication_classes = MAP_AUTHENTICATION_CLASSES
    queryset = Observation.objects.none()
    pagination_class = None
    filter_backends = [DjangoFilterBackend]
    filterset_class = ObservationFilter
    filtered_actions = ("get_tile", "get_summary", "export_observations", "export_table", "export_zone_estimates")

    @extend_schema(
        parameters=[TileQuerySerializer], responses={(200, MVT_MEDIA_TYPE): OpenApiTypes.BINARY}, filters=True
    )
    def get_tile(self, request: Request, slug: str, z: int, x: int, y: int) -> HttpResponse:
        """Get a vector tile, with the layer `counts` or `observations`."""
        validate_tile_coordinates(z, x, y, tiles.MAX_ZOOM)
        measure = self.validate_query(TileQuerySerializer)["measure"]
        statement = tiles.compile_tile_statement(self.member, request.query_params.dict(), measure, z)
        tile = statement.render_tile(tiles.compute_tile_key(z, x, y))
        has_token = isinstance(request.successful_authenticator, BearerAuthentication)
        limited_client = self.member.pk if has_token else None
        offer_statement(request._request, statement, build_access_query(request, self.member), limited_client)
        return HttpResponse(tile, MVT_MEDIA_TYPE)

    @extend_schema(parameters=[SummaryQuerySerializer], responses=SummarySerializer(many=True), filters=True)
    def get_summary(self, request: Request, slug: str) -> Response:
        """Get the prevalence of each class and the statistics of each property: overall, by grid cell or by zone."""
        query = self.validate_query(SummaryQuerySerializer)
        layer = get_object_or_404(get_visible_layers(self.member), pk=query["layer"]) if "layer" in query else None
        summaries = summarise_observations(
            self.member,
            request.query_params.dict(),
            AreaGrouping(query.get("grid"), layer),
        )
        return Response(summaries)

    @extend_schema(responses=ZoneLayerSerializer(many=True), filters=False)
    def list_zone_layers(self, request: Request, slug: str) -> Response:
        """List the layers of districts or fields by which a summary can be grouped."""
        return Response(ZoneLayerSerializer(get_visible_layers(self.member), many=True).data)

    @extend_schema(
        parameters=[OpenApiParameter("extension", str, "path", enum=["csv", "geojson"])],
        responses={(200, "text/csv"): OpenApiTypes.BINARY, (200, "application/geo+json"): OpenApiTypes.OBJECT},
        filters=True,
    )
    def export_zone_estimates(self, request: Request, slug: str, layer_id: int, extension: str) -> HttpResponseBase:
        """Get the share of each class in each zone of a layer, with its interval, as a table or with the outlines."""
        if extension not in ("csv", "geojson"):
            raise Http404
        layer = get_object_or_404(get_visible_layers(self.member), pk=layer_id)
        rows = zone_estimates.build_zone_rows(self.member, layer, request.query_params.dict())
        media_type = exports.MEDIA_TYPES[extension]
        if extension == "geojson":
            return HttpResponse(zone_estimates.serialize_zone_features(layer, rows), media_type)
        columns = dict.fromkeys(rows[0] if rows else (), "string")
        return create_download_response(exports.stream_csv(columns, [rows]), media_type, f"{slug}-estimates.csv")

    @extend_schema(
        parameters=[OpenApiParameter("extension", str, "path", enum=list(exports.MEDIA_TYPES))],
        responses={
            (200, media_type.split(";")[0]): OpenApiTypes.OBJECT if "json" in media_type else OpenApiTypes.BINARY
            for media_type in exports.MEDIA_TYPES.values()
        },
        filters=True,
    )
    def export_observations(self, request: Request, slug: str, extension: str, **kwargs: Any) -> HttpResponseBase:
        """Download every observation, and every analysed sample with no scan, that passes the filters, as one file."""
        if extension not in exports.MEDIA_TYPES:
            raise Http404
        return self._create_download_response(extension)

    @extend_schema(responses={(200, "text/csv"): OpenApiTypes.BINARY}, filters=True)
    def export_table(self, request: Request, slug: str, format_name: str) -> HttpResponseBase:
        """Download a row for each sample with its values, or a row for each scan with its bands."""
        return self._create_download_response(format_name)

    @extend_schema(responses=AnalysedSampleSerializer, filters=False)
    def get_sample(self, request: Request, slug: str, id: UUID) -> Response:
        """Get the lab values of a sample, by its `id` in a tile, an export or the OGC service."""
        analysis = get_object_or_404(get_visible_analyses(self.member).select_related("sample__place"), uuid=id)
        sample = analysis.sample
        record = {
            "sample": sample.code,
            "place": sample.place.code if sample.place else None,
            "top_cm": sample.top_cm,
            "bottom_cm": sample.bottom_cm,
            "properties": analysis.properties,
        }
        return Response(AnalysedSampleSerializer(redact_sample(self.member, sample, record)).data)

    def _create_download_response(self, format_name: str) -> HttpResponseBase:
        filters = {
            name: text for name, text in self.request.GET.dict().items() if name in ObservationFilter.base_filters
        }
        download = create_download(self.member, format_name, filters)
        return create_download_response(download.chunks, download.media_type, download.file_name)
