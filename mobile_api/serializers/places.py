"""Places, as requests and as responses."""

from typing import Any

from rest_framework import serializers

from backend.observations.models import CODE_LENGTH, Place
from backend.observations.visibility import redact_place
from mobile_api.serializers.base import CachedModelSerializer, PositionSerializer
from mobile_api.serializers.fields import UuidStringField

PLACE_ID_HELP = "The place's client-generated `id`. It identifies the place even if `place` has since been suffixed."


class PlaceSerializer(CachedModelSerializer):
    id = serializers.UUIDField(source="uuid", allow_null=True, help_text="Null if it was created by naming a code.")
    latitude = serializers.FloatField(source="position.y", allow_null=True)
    longitude = serializers.FloatField(source="position.x", allow_null=True)

    class Meta:
        model = Place
        fields = ["id", "code", "latitude", "longitude", "farmer", "consented_at"]

    def to_representation(self, place: Place) -> dict[str, Any]:
        return redact_place(self.context["member"], place, super().to_representation(place))


class PlaceDetailsSerializer(PositionSerializer):
    id = UuidStringField(
        required=False,
        allow_null=True,
        help_text="Client-generated. A new id creates a place, whose code gets a suffix if it is taken.",
    )
    code = serializers.CharField(max_length=CODE_LENGTH)
    farmer = serializers.CharField(max_length=200, required=False, allow_blank=True)
    consented_at = serializers.DateTimeField(required=False, allow_null=True)
