"""The tiles of the operator's PMTiles file. They need a login, since the file may be imagery of farms."""

from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request

from backend.maps import base_maps
from backend.maps.models import BaseMap
from mobile_api.authentication import MAP_AUTHENTICATION_CLASSES
from mobile_api.views.base import TranslatedViewSet
from mobile_api.views.maps import validate_tile_coordinates

MAX_ZOOM = 24


@extend_schema(exclude=True)  # only the map page knows the key
class BaseMapViewSet(TranslatedViewSet):
    authentication_classes = MAP_AUTHENTICATION_CLASSES

    def get_tile(self, request: Request, id: UUID, z: int, x: int, y: int) -> HttpResponse:
        validate_tile_coordinates(z, x, y, MAX_ZOOM)
        base_map = get_object_or_404(BaseMap.objects.exclude(path=""), key=id)
        tile = base_maps.read_tile(base_map, z, x, y)
        if tile is None:
            return HttpResponse(status=204)
        return HttpResponse(tile.content, headers=tile.headers | {"Cache-Control": "private, max-age=86400"})
