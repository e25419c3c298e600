"""A place's whole record as a response."""

from uuid import UUID

from django.utils import translation
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from backend.observations.visibility import redact_sample
from backend.places.ratings import Level
from backend.places.records import PlaceRecord, SampleRecord, Visit
from backend.soilmaps.results import MapPrediction
from ml.contract import Json
from mobile_api.serializers.observations import ObservationSerializer
from mobile_api.serializers.places import PlaceSerializer
from mobile_api.serializers.profiles import ProfileHorizonSerializer
from mobile_api.serializers.soil_maps import PointPredictionSerializer


class ReportQuerySerializer(serializers.Serializer):
    language = serializers.CharField(
        required=False, help_text="A language code. By default, that of `Accept-Language`."
    )

    def validate_language(self, code: str) -> str:
        try:
            return translation.get_supported_language_variant(code)
        except LookupError:
            raise serializers.ValidationError(f'There is no translation into "{code}".') from None


class VisitSerializer(serializers.Serializer):
    date = serializers.DateField(source="day", help_text="In the campaign's time zone.")
    observations = serializers.SerializerMethodField(help_text="Their ids.")

    def get_observations(self, visit: Visit) -> list[UUID]:
        return [observation.uuid for observation in visit.observations]


class RatedValueSerializer(serializers.Serializer):
    value = serializers.FloatField(source="measurement.value")
    unit = serializers.CharField(source="measurement.unit", allow_blank=True)
    method = serializers.CharField(source="measurement.method", allow_blank=True)
    qualifier = serializers.CharField(source="measurement.qualifier", allow_blank=True)
    source = serializers.CharField(source="measurement.source", help_text="`lab` or `model`.")  # type: ignore[assignment]
    low = serializers.FloatField(source="measurement.low", allow_null=True, help_text="Of a prediction's 90% interval.")
    high = serializers.FloatField(source="measurement.high", allow_null=True)
    flags = serializers.ListField(source="measurement.flags", child=serializers.CharField())
    model = serializers.CharField(source="measurement.model", allow_blank=True)
    level = serializers.ChoiceField([level.value for level in Level], allow_null=True)


class PlaceSampleSerializer(serializers.Serializer):
    code = serializers.CharField(source="sample.code", allow_null=True)
    top_cm = serializers.FloatField(source="sample.top_cm", allow_null=True)
    bottom_cm = serializers.FloatField(source="sample.bottom_cm", allow_null=True)
    sent_at = serializers.DateTimeField(source="sample.sent_at", allow_null=True)
    properties = serializers.SerializerMethodField()
    # `redact_sample` sets these three.
    latitude = serializers.FloatField(default=None, allow_null=True)
    longitude = serializers.FloatField(default=None, allow_null=True)
    position_is_exact = serializers.BooleanField(default=False)

    @extend_schema_field(serializers.DictField(child=RatedValueSerializer()))
    def get_properties(self, record: SampleRecord) -> Json:
        serializer = RatedValueSerializer()
        return {value.code: serializer.to_representation(value) for value in record.values}

    def to_representation(self, record: SampleRecord) -> Json:
        return redact_sample(self.context["member"], record.sample, super().to_representation(record))


class PlaceProfileSerializer(serializers.Serializer):
    id = serializers.UUIDField(help_text="Of its observation.")
    soil_class = serializers.CharField(allow_blank=True)
    horizons = ProfileHorizonSerializer(many=True)


class PlaceRecordSerializer(serializers.Serializer):
    # As in the list of places: `to_representation` sets them.
    id = serializers.UUIDField(default=None, allow_null=True)
    code = serializers.CharField(default="")
    latitude = serializers.FloatField(default=None, allow_null=True)
    longitude = serializers.FloatField(default=None, allow_null=True)
    farmer = serializers.CharField(default="", allow_blank=True)
    consented_at = serializers.DateTimeField(default=None, allow_null=True)

    advice = serializers.ListField(source="advice.steps", child=serializers.CharField())
    advice_notes = serializers.ListField(
        source="advice.notes", child=serializers.CharField(), help_text="Why a class's advice is withheld."
    )
    visits = VisitSerializer(many=True, help_text="The newest first.")
    observations = serializers.SerializerMethodField()
    profiles = serializers.SerializerMethodField()
    samples = PlaceSampleSerializer(many=True, help_text="From the surface down.")
    mapped_soils = serializers.SerializerMethodField()

    @extend_schema_field(ObservationSerializer(many=True))
    def get_observations(self, record: PlaceRecord) -> list[Json]:
        return list(ObservationSerializer(record.observations, many=True, context=self.context).data)

    @extend_schema_field(PlaceProfileSerializer(many=True))
    def get_profiles(self, record: PlaceRecord) -> list[Json]:
        return [
            {"id": observation.uuid, "soil_class": profile.soil_class, "horizons": profile.horizons}
            for observation, profile in record.profiles.items()
        ]

    @extend_schema_field(PointPredictionSerializer(many=True))
    def get_mapped_soils(self, record: PlaceRecord) -> list[MapPrediction]:
        return [mapped_soil.prediction for mapped_soil in record.mapped_soils]

    def to_representation(self, record: PlaceRecord) -> Json:
        return super().to_representation(record) | PlaceSerializer(record.place, context=self.context).data
