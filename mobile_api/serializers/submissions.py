"""The requests that submit or update an observation. They check only types and lengths: the services do the rest."""

from typing import cast

from drf_spectacular.utils import extend_schema_serializer
from rest_framework import serializers

from backend.kinds import KINDS, get_modelled_kinds
from backend.observations.models import SoilState
from ml.contract import Json
from ml.metadata import ObservationMetadata
from ml.spectra.readers.units import AXES, QUANTITIES
from mobile_api.serializers.base import PositionSerializer
from mobile_api.serializers.descriptions import DescribedHorizonSerializer
from mobile_api.serializers.fields import (
    AttributesField,
    AttributesObjectField,
    FiniteFloatField,
    LocalDateTimeField,
    RepeatedField,
    SpectrumField,
    TapeMarksField,
    UuidStringField,
)
from mobile_api.serializers.places import PLACE_ID_HELP


class MetadataSerializer(PositionSerializer):
    accuracy_m = FiniteFloatField(required=False, allow_null=True, help_text="0 means unknown.")
    observed_at = LocalDateTimeField(required=False, allow_null=True, help_text="With the UTC offset, if it is known.")
    place = serializers.CharField(required=False, allow_null=True, help_text="A code. A new code creates the place.")
    place_id = UuidStringField(required=False, allow_null=True, help_text=PLACE_ID_HELP)
    sample = serializers.CharField(required=False, allow_null=True, help_text="A code. A new code creates the sample.")
    depth_cm = FiniteFloatField(
        required=False, allow_null=True, help_text="For a profile: from the surface to the lowest visible soil."
    )
    tape_marks = TapeMarksField(
        required=False,
        allow_null=True,
        help_text="Instead of `depth_cm`: two marks, each `[fraction of the image height, cm]`.",
    )
    top_cm = FiniteFloatField(
        required=False, allow_null=True, help_text="The depth of a spectrum's sample, if it has none yet."
    )
    bottom_cm = FiniteFloatField(required=False, allow_null=True)
    soil_class = serializers.CharField(
        required=False, allow_null=True, help_text="For a profile: the soil's name, in any classification."
    )
    horizons = DescribedHorizonSerializer(
        many=True,
        required=False,
        allow_null=True,
        help_text="For a profile: its description, from the top. A form sends it as JSON text.",
    )
    instrument = serializers.CharField(required=False, allow_null=True, help_text="A spectrometer's code.")
    soil_state = serializers.ChoiceField(
        SoilState.choices, required=False, allow_null=True, help_text="Whether the soil was scanned as found, or dried."
    )


class KindField(serializers.ChoiceField):
    """Reads its choices from the registry each time that a serializer is instantiated."""

    def __init__(self) -> None:
        super().__init__(get_modelled_kinds())


class ObservationFieldsSerializer(MetadataSerializer):
    id = serializers.UUIDField(help_text="Client-generated, and the same for every resend.")
    kind = KindField()
    is_practice = serializers.BooleanField(required=False, help_text="Exclude the observation as practice.")
    axis_unit = serializers.ChoiceField(
        list(AXES), required=False, help_text="For a spectrum file that declares no unit."
    )
    quantity = serializers.ChoiceField(list(QUANTITIES), required=False)


class JsonSubmissionSerializer(ObservationFieldsSerializer):
    scan = SpectrumField(
        source="file",
        default=list,
        help_text="`wavelengths_nm` or `wavenumbers`, and `reflectance` or `absorbance`. A description needs none.",
    )
    attributes = AttributesObjectField(default=dict, help_text="The answers to the campaign's questions.")

    def validate(self, fields: Json) -> Json:
        if not fields["file"] and KINDS[fields["kind"]].files.is_required(cast(ObservationMetadata, fields)):
            raise serializers.ValidationError({"scan": "This field is required, unless a profile is described."})
        return fields


class SubmissionSerializer(ObservationFieldsSerializer):
    file = RepeatedField(
        child=serializers.FileField(), default=list, help_text="Repeat it for each photo or spectrum file."
    )
    announced = RepeatedField(
        child=serializers.CharField(max_length=255),
        default=list,
        help_text="The names of all the files, when they come in several requests. Repeat it for each.",
    )
    attributes = AttributesField(default=dict, help_text="A JSON object: the answers to the campaign's questions.")


class AmendSerializer(MetadataSerializer):
    id = serializers.UUIDField(default=None, help_text="Client-generated. A resend with the same id changes nothing.")
    attributes = AttributesObjectField(required=False, help_text="The answers to change. Null removes one.")
    reason = serializers.CharField(max_length=200, default="", allow_blank=True)


class ExclusionSerializer(serializers.Serializer):
    reason = serializers.CharField(max_length=200)


class FeedbackSerializer(serializers.Serializer):
    agrees = serializers.BooleanField()
    label = serializers.CharField(  # type: ignore[assignment]
        source="suggestion", required=False, allow_blank=True, help_text="The class that the sender believes it is."
    )
    note = serializers.CharField(max_length=2000, required=False, allow_blank=True)


@extend_schema_serializer(component_name="Verdict")
class SoilOverrideSerializer(serializers.Serializer):
    is_soil = serializers.BooleanField()
