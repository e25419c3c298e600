"""The OpenAPI schema of predictions and labels. These serializers only describe: the values pass through unchanged.

`tests/mobile_api/test_schema_types.py` checks them against the TypedDicts in `ml.types`.
"""

from rest_framework import serializers

from backend.labels.models import Vote

LABEL_SOURCES = [source for source in Vote.Source.values if source != Vote.Source.CONTRIBUTOR]


class RankedClassSerializer(serializers.Serializer):
    label = serializers.CharField()  # type: ignore[assignment]
    probability = serializers.FloatField()


class MunsellSerializer(serializers.Serializer):
    colour = serializers.CharField(allow_null=True)
    source = serializers.CharField(help_text='"stated" or "estimated from the photo".')  # type: ignore[assignment]


class BoundarySerializer(serializers.Serializer):
    shape = serializers.CharField(help_text="smooth, wavy or irregular.")
    transition = serializers.FloatField(help_text="The height of the transition, as a fraction of the image's height.")
    distinctness = serializers.CharField(
        required=False, help_text="abrupt, clear, gradual or diffuse. Present only with a depth scale."
    )


class HorizonSerializer(serializers.Serializer):
    label = serializers.CharField(allow_null=True)  # type: ignore[assignment]
    designation = serializers.CharField(required=False)
    probability = serializers.FloatField(required=False)
    top = serializers.FloatField(help_text="As a fraction of the upright image's height.")
    bottom = serializers.FloatField()
    top_cm = serializers.FloatField(required=False)
    bottom_cm = serializers.FloatField(required=False)
    top_source = serializers.CharField(required=False, help_text='"stated" or "estimated from the photo".')
    bottom_source = serializers.CharField(required=False)
    munsell = MunsellSerializer(required=False)
    munsell_dry = MunsellSerializer(required=False)
    boundary = BoundarySerializer(required=False, allow_null=True, help_text="The horizon's lower boundary.")


class ProfileFieldsSerializer(serializers.Serializer):
    horizons = HorizonSerializer(many=True, required=False, help_text="For a profile: from the top.")
    width = serializers.IntegerField(required=False, help_text="Of the upright image, in pixels.")
    height = serializers.IntegerField(required=False)
    mask_url = serializers.CharField(required=False)
    overlay_url = serializers.CharField(required=False)


class EstimateSerializer(serializers.Serializer):
    value = serializers.FloatField()
    low = serializers.FloatField(help_text="The lower bound of the 90% interval.")
    high = serializers.FloatField()
    unit = serializers.CharField()


class LabValueSerializer(serializers.Serializer):
    value = serializers.FloatField()
    unit = serializers.CharField()
    qualifier = serializers.CharField(help_text="< or >, if the value is a limit.")
    method = serializers.CharField()
    batch = serializers.CharField()


class ScanStageSerializer(serializers.Serializer):
    range_nm = serializers.ListField(child=serializers.IntegerField())
    replicates = serializers.IntegerField()
    strays = serializers.ListField(
        child=serializers.IntegerField(), help_text="The excluded replicates, numbered from 1."
    )


class GateStageSerializer(serializers.Serializer):
    is_soil = serializers.BooleanField()
    cause = serializers.CharField(allow_null=True)
    by = serializers.CharField(help_text="rules, model, precedent, import or curator.")


class StagesSerializer(serializers.Serializer):
    scan = ScanStageSerializer()
    standardised_on = serializers.DateField(allow_null=True, help_text="The date of the correction factors.")
    gate = GateStageSerializer()
    state = serializers.CharField(allow_null=True, help_text="field or dried: as submitted, or else as classified.")
    transfer = serializers.CharField(
        allow_null=True, help_text="The method that mapped a field spectrum to a dried one."
    )
    model_range_nm = serializers.ListField(child=serializers.IntegerField(), allow_null=True)


class PredictionSerializer(ProfileFieldsSerializer):
    model = serializers.CharField(help_text="The model version, such as leaf-3, or untrained.")
    flags = serializers.ListField(child=serializers.CharField())
    confidence = serializers.FloatField()
    top = RankedClassSerializer(
        many=True, required=False, help_text="For a leaf: at most three classes, the most probable first."
    )
    likely = serializers.ListField(
        child=serializers.CharField(),
        required=False,
        help_text="For a leaf: the prediction set, which contains the true class in 90% of cases.",
    )
    box = serializers.ListField(
        child=serializers.FloatField(),
        required=False,
        help_text="The leaf's left, top, right and bottom, as fractions of the upright image.",
    )
    heat = serializers.ListField(
        child=serializers.CharField(),
        required=False,
        help_text="The saliency map over `box`, as rows of digits. 9 is the most salient.",
    )
    properties = serializers.DictField(child=EstimateSerializer(), required=False, help_text="For a spectrum.")
    stages = StagesSerializer(required=False)
    advice = serializers.CharField(required=False, help_text="What to do about a spectrum that may not be of soil.")
    curves_url = serializers.CharField(required=False)
    not_learned = serializers.ListField(
        child=serializers.CharField(), required=False, help_text="Vocabulary codes that the model cannot predict."
    )


class LabelSerializer(ProfileFieldsSerializer):
    label = serializers.CharField(required=False)  # type: ignore[assignment]
    second = serializers.CharField(required=False, allow_null=True)
    agreement = serializers.FloatField(required=False, help_text="Between several experts' masks, from 0 to 1.")
    properties = serializers.DictField(child=LabValueSerializer(), required=False, help_text="The lab results.")
    is_library = serializers.BooleanField(required=False)
    note = serializers.CharField(help_text="The expert's note to the sender.")
    source = serializers.CharField(help_text=f"One of: {', '.join(LABEL_SOURCES)}.")  # type: ignore[assignment]
