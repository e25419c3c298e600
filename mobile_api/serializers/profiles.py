"""The OpenAPI schema of a profile's horizons in a response. The values pass through unchanged."""

from rest_framework import serializers

from mobile_api.serializers.descriptions import DescribedHorizonSerializer
from mobile_api.serializers.predictions import HorizonSerializer

SOURCE_HELP = '"stated" or "estimated from the photo".'


class ScanHorizonSerializer(HorizonSerializer):
    top = serializers.FloatField(required=False, help_text="In the photo. Absent for a described horizon.")
    bottom = serializers.FloatField(required=False)


class HorizonValueSerializer(serializers.Serializer):
    value = serializers.FloatField(help_text="The thickness-weighted mean of the horizon's samples.")
    unit = serializers.CharField()
    method = serializers.CharField()
    qualifier = serializers.CharField(help_text="< or >, if the value is a limit.")
    source = serializers.CharField()  # type: ignore[assignment]
    sample_count = serializers.IntegerField()
    top_cm = serializers.FloatField(help_text="Of the shallowest sample.")
    bottom_cm = serializers.FloatField(help_text="Of the deepest sample.")


class ProfileHorizonSerializer(DescribedHorizonSerializer):
    source = serializers.CharField(  # type: ignore[assignment]
        help_text="field for a description, model for a prediction, or else the source of the label."
    )
    name = serializers.CharField(required=False, help_text="Of its class.")
    top_source = serializers.CharField(help_text=SOURCE_HELP)
    bottom_source = serializers.CharField(required=False)
    colour_source = serializers.CharField(required=False)
    properties = serializers.DictField(child=HorizonValueSerializer(), help_text="The lab values of its depth.")
