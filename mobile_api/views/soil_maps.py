"""Soil maps and sampling plans."""

from django.db.models import QuerySet
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from backend.campaigns.permissions import Action, has_permission
from backend.soilmaps import plan_exports, results
from backend.soilmaps.models import SamplingPlan, SoilMap
from mobile_api.authentication import MAP_AUTHENTICATION_CLASSES
from mobile_api.serializers.soil_maps import (
    PointPredictionSerializer,
    PointQuerySerializer,
    SamplingPlanSerializer,
    SoilMapSerializer,
    SoilMapVersionSerializer,
)
from mobile_api.views.base import CampaignViewSet
from mobile_api.views.maps import validate_tile_coordinates

MAX_ZOOM = 22


class SoilMapViewSet(CampaignViewSet):
    authentication_classes = MAP_AUTHENTICATION_CLASSES
    pagination_class = None
    queryset = SoilMap.objects.none()
    serializer_class = SoilMapSerializer

    def list(self, request: Request, slug: str) -> Response:
        """List the newest shown version of each map."""
        return Response(self.get_serializer(results.get_shown_maps(self.member.campaign), many=True).data)

    @extend_schema(responses=SoilMapVersionSerializer(many=True))
    def list_versions(self, request: Request, slug: str) -> Response:
        """List every shown version of each map, the newest first."""
        campaign = self.member.campaign
        context = {"properties": campaign.get_properties()}
        return Response(SoilMapVersionSerializer(results.get_shown_versions(campaign), many=True, context=context).data)

    @extend_schema(
        operation_id="soil_maps_at", parameters=[PointQuerySerializer], responses=PointPredictionSerializer(many=True)
    )
    def list_point_predictions(self, request: Request, slug: str) -> Response:
        """List the prediction at a position, of each map that covers it."""
        query = self.validate_query(PointQuerySerializer)
        campaign = self.member.campaign
        if "map" in query:
            soil_maps = results.get_shown_versions(campaign).filter(pk=query["map"])
        else:
            soil_maps = results.get_shown_maps(campaign)
        predictions = [
            results.read_point_prediction(soil_map, query["longitude"], query["latitude"]) for soil_map in soil_maps
        ]
        return Response([prediction for prediction in predictions if prediction])

    @extend_schema(responses={(200, "image/png"): OpenApiTypes.BINARY})
    def get_tile(self, request: Request, slug: str, pk: int, z: int, x: int, y: int) -> HttpResponse:
        """Get a raster tile of a map."""
        validate_tile_coordinates(z, x, y, MAX_ZOOM)
        soil_map = get_object_or_404(results.get_shown_versions(self.member.campaign), pk=pk)
        tile = results.render_tile(soil_map, z, x, y)
        return HttpResponse(tile, "image/png", headers={"Cache-Control": "private, max-age=86400"})


class SamplingPlanViewSet(CampaignViewSet):
    """Sampling plans, for field workers. A viewer gets none, since planned points become farms' exact positions."""

    authentication_classes = MAP_AUTHENTICATION_CLASSES
    pagination_class = None
    queryset = SamplingPlan.objects.none()
    serializer_class = SamplingPlanSerializer

    def get_queryset(self) -> QuerySet[SamplingPlan]:
        if has_permission(self.member, Action.SUBMIT) or has_permission(self.member, Action.VIEW_POSITIONS):
            return results.get_shown_plans(self.member.campaign)
        return SamplingPlan.objects.none()

    def list(self, request: Request, slug: str) -> Response:
        plans = self.get_queryset()
        body = [{"id": plan.pk, "name": plan.name, "points": plan_exports.list_plan_points(plan)} for plan in plans]
        return Response(body)

    @extend_schema(
        responses={(200, media_type): OpenApiTypes.BINARY for media_type, _ in plan_exports.EXPORT_FORMATS.values()}
    )
    def export_plan(self, request: Request, slug: str, pk: int, extension: str) -> HttpResponse:
        """Download a plan as `gpx` or `geojson`."""
        if extension not in plan_exports.EXPORT_FORMATS:
            raise Http404
        media_type, serialize = plan_exports.EXPORT_FORMATS[extension]
        plan = get_object_or_404(self.get_queryset(), pk=pk)
        headers = {"Content-Disposition": f'attachment; filename="plan-{pk}.{extension}"'}
        return HttpResponse(serialize(plan), media_type, headers=headers)
