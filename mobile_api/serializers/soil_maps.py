"""Soil maps and sampling plans."""

from drf_spectacular.utils import extend_schema_serializer
from rest_framework import serializers

from backend.soilmaps.models import SoilMap
from backend.soilmaps.targets import find_property
from mobile_api.serializers.fields import FiniteFloatField


class CoordinatesSerializer(serializers.Serializer):
    latitude = FiniteFloatField(min_value=-90, max_value=90)
    longitude = FiniteFloatField(min_value=-180, max_value=180)


class PointQuerySerializer(CoordinatesSerializer):
    map = serializers.IntegerField(min_value=1, max_value=2**62, required=False, help_text="Only this version, by ID.")


class SoilMapSerializer(serializers.ModelSerializer):
    name = serializers.CharField(source="display_name", help_text="Includes the depth interval, if the map has one.")
    bounds = serializers.ListField(
        source="metrics.bounds", child=serializers.FloatField(), help_text="West, south, east, north."
    )
    accuracy = serializers.CharField(source="metrics.headline")
    unit = serializers.CharField(source="metrics.unit", allow_blank=True)
    legend = serializers.JSONField(
        source="metrics.legend", help_text="`classes` with names and colours, or `stops` with values."
    )

    class Meta:
        model = SoilMap
        fields = ["id", "name", "top_cm", "bottom_cm", "version", "accuracy", "bounds", "unit", "legend"]


class SoilMapVersionSerializer(SoilMapSerializer):
    """Needs the campaign's `properties` in its context."""

    property = serializers.SerializerMethodField(help_text="The mapped soil property's code, if the units are equal.")

    class Meta(SoilMapSerializer.Meta):
        fields = [*SoilMapSerializer.Meta.fields, "property"]

    def get_property(self, soil_map: SoilMap) -> str | None:
        soil_property = find_property(soil_map.settings["target"], self.context["properties"])
        is_numeric = "stops" in soil_map.metrics["legend"]
        return (
            soil_property.code
            if soil_property and is_numeric and soil_property.unit == soil_map.metrics["unit"]
            else None
        )


@extend_schema_serializer(component_name="Mapped")
class PointPredictionSerializer(serializers.Serializer):
    map = serializers.IntegerField()
    name = serializers.CharField()
    top_cm = serializers.FloatField(allow_null=True)
    bottom_cm = serializers.FloatField(allow_null=True)
    is_extrapolated = serializers.BooleanField(help_text="The covariates here are unlike those of the training points.")
    soil = serializers.CharField(required=False)
    probability = serializers.FloatField(required=False)
    value = serializers.FloatField(required=False)
    low = serializers.FloatField(required=False, help_text="The lower bound of the 90% interval.")
    high = serializers.FloatField(required=False)
    unit = serializers.CharField(required=False, allow_blank=True)


class PlannedPointSerializer(CoordinatesSerializer):
    code = serializers.CharField()


class SamplingPlanSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    name = serializers.CharField()
    points = PlannedPointSerializer(many=True)
