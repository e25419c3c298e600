"""Batch submissions and the change feed."""

from drf_spectacular.utils import extend_schema_field, extend_schema_serializer
from rest_framework import serializers

from backend.observations.change_feed import CURSOR_PATTERN
from mobile_api.serializers.observations import ObservationSerializer
from mobile_api.serializers.submissions import JsonSubmissionSerializer

MAX_BATCH_SIZE = 200


@extend_schema_field(JsonSubmissionSerializer)
class UnvalidatedSubmissionField(serializers.JSONField):
    """An item of a batch. The view validates each item separately, so that an invalid one does not fail the others."""


class BatchSerializer(serializers.Serializer):
    observations = serializers.ListField(child=UnvalidatedSubmissionField(allow_null=True), max_length=MAX_BATCH_SIZE)


@extend_schema_serializer(component_name="Outcome")
class BatchItemResultSerializer(serializers.Serializer):
    status = serializers.IntegerField(help_text="The HTTP status that a separate request would have returned.")
    observation = ObservationSerializer(allow_null=True)
    errors = serializers.DictField(allow_null=True)  # type: ignore[assignment]


@extend_schema_serializer(component_name="Outcomes")
class BatchResultSerializer(serializers.Serializer):
    results = BatchItemResultSerializer(many=True, help_text="In the order of the request.")


class CursorQuerySerializer(serializers.Serializer):
    cursor = serializers.RegexField(CURSOR_PATTERN, default="", help_text="The `cursor` of the previous response.")


class ChangesQuerySerializer(CursorQuerySerializer):
    mine = serializers.BooleanField(
        default=False, help_text="Only observations that you sent. Always true for a contributor."
    )
    page_size = serializers.IntegerField(min_value=1, max_value=500, default=100)


class ChangesSerializer(serializers.Serializer):
    results = ObservationSerializer(many=True, help_text="In their current state. Several pages may repeat one.")
    removed = serializers.ListField(
        child=serializers.UUIDField(), help_text="Erased observations, and other members' excluded observations."
    )
    cursor = serializers.CharField()
    has_more = serializers.BooleanField()
    is_reset = serializers.BooleanField(help_text="The cursor predates a restore, so the feed starts again.")
    is_practice = serializers.BooleanField(help_text="Whether this member's submissions are excluded as practice.")


class PlaceChangesSerializer(serializers.Serializer):
    results = serializers.ListField(
        child=serializers.ListField(), help_text="Each is `[key, code, id, latitude, longitude]`. A key never changes."
    )
    count = serializers.IntegerField(help_text="Of all your places. If you hold more, get `/place-keys`.")
    cursor = serializers.CharField()
    has_more = serializers.BooleanField()
    is_reset = serializers.BooleanField(
        help_text="The cursor predates a restore or a change of your access. Drop the places that you hold."
    )


class PlaceKeysSerializer(serializers.Serializer):
    ranges = serializers.ListField(
        child=serializers.ListField(child=serializers.IntegerField()), help_text="Each is `[first, last]`, ascending."
    )
