"""The changes to a member's places, for apps that cache them."""

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from backend.observations.change_feed import Cursor
from backend.observations.place_feed import list_key_ranges, read_place_changes
from mobile_api.serializers.sync import CursorQuerySerializer, PlaceChangesSerializer, PlaceKeysSerializer
from mobile_api.views.base import CampaignViewSet


class PlaceFeedViewSet(CampaignViewSet):
    @extend_schema(parameters=[CursorQuerySerializer], responses=PlaceChangesSerializer)
    def list_changes(self, request: Request, slug: str) -> Response:
        """List your places that are new or changed since `cursor`, or all of them without one."""
        cursor = Cursor.parse(self.validate_query(CursorQuerySerializer)["cursor"])
        changes = read_place_changes(self.member, cursor)
        return Response(
            {
                "results": changes.places,
                "count": changes.count,
                "cursor": str(changes.next_cursor),
                "has_more": changes.has_more,
                "is_reset": changes.is_reset,
            }
        )

    @extend_schema(responses=PlaceKeysSerializer)
    def list_keys(self, request: Request, slug: str) -> Response:
        """List the keys of your places. Any other key belongs to a place that has been removed."""
        return Response({"ranges": list_key_ranges(self.member)})
