"""The parameters and responses of tiles and summaries."""

from typing import Any

from drf_spectacular.utils import extend_schema_serializer
from rest_framework import serializers

from backend.maps.models import ZoneLayer
from mobile_api.serializers.fields import FiniteFloatField


class TileQuerySerializer(serializers.Serializer):
    measure = serializers.RegexField(
        r"^(?!.*__)[^\W_]\w*$", default="", help_text="A soil property's code. Each feature then has its `value`."
    )


class SummaryQuerySerializer(serializers.Serializer):
    grid = FiniteFloatField(
        min_value=0.001, max_value=90, required=False, help_text="Group by grid cells of this size, in degrees."
    )
    layer = serializers.IntegerField(
        min_value=1, max_value=2**62, required=False, help_text="Group by the zones of this layer."
    )

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if "grid" in attrs and "layer" in attrs:
            raise serializers.ValidationError({"layer": "Expected either `grid` or `layer`, got both."})
        return attrs


@extend_schema_serializer(component_name="Share")
class ClassPrevalenceSerializer(serializers.Serializer):
    kind = serializers.CharField()
    label = serializers.CharField()  # type: ignore[assignment]
    places = serializers.IntegerField(help_text="The number of places with this kind, in all classes.")
    share = serializers.FloatField()
    low = serializers.FloatField(allow_null=True, help_text="The lower bound of the 95% interval, if there is one.")
    high = serializers.FloatField(allow_null=True)
    basis = serializers.ChoiceField(
        ["confirmed", "corrected", "predicted"],
        help_text="Labels only; predictions corrected by blind labels; or uncorrected predictions, with no interval.",
    )
    raw_share = serializers.FloatField(help_text="The share with each prediction counted as if it were a label.")
    blind_labels = serializers.IntegerField(help_text="How many are available for the correction, in all classes.")


@extend_schema_serializer(component_name="Spread")
class PropertyStatisticsSerializer(serializers.Serializer):
    property = serializers.CharField()
    unit = serializers.CharField()
    samples = serializers.IntegerField()
    confirmed = serializers.IntegerField()
    mean = serializers.FloatField()
    deviation = serializers.FloatField(allow_null=True)
    lowest = serializers.FloatField()
    highest = serializers.FloatField()


class SummarySerializer(serializers.Serializer):
    bbox = serializers.ListField(child=serializers.FloatField(), required=False)
    zone = serializers.IntegerField(required=False)
    name = serializers.CharField(required=False)
    observations = serializers.IntegerField()
    confirmed = serializers.IntegerField()
    samples = serializers.IntegerField(help_text="The number of analysed samples with no scan.")
    classes = ClassPrevalenceSerializer(many=True)
    properties = PropertyStatisticsSerializer(many=True)


class ZoneLayerSerializer(serializers.ModelSerializer):
    class Meta:
        model = ZoneLayer
        fields = ["id", "name"]


class AnalysedValueSerializer(serializers.Serializer):
    value = serializers.FloatField()
    unit = serializers.CharField(allow_blank=True)
    qualifier = serializers.CharField(allow_blank=True, help_text="< or >, if the value is a limit.")
    method = serializers.CharField(allow_blank=True)


class AnalysedSampleSerializer(serializers.Serializer):
    sample = serializers.CharField(allow_null=True, help_text="Its code, for its recorder and curators.")
    place = serializers.CharField(allow_null=True)
    latitude = serializers.FloatField(allow_null=True)
    longitude = serializers.FloatField(allow_null=True)
    position_is_exact = serializers.BooleanField()
    top_cm = serializers.FloatField(allow_null=True)
    bottom_cm = serializers.FloatField(allow_null=True)
    properties = serializers.DictField(child=AnalysedValueSerializer(), help_text="The lab's, by property code.")
