"""What the field app needs to download a model, run it, and give its advice."""

from rest_framework import serializers


class PhoneFileSerializer(serializers.Serializer):
    name = serializers.CharField(help_text="A stage of the model, or a file of ONNX Runtime.")
    sha256 = serializers.CharField(help_text="Of the gzip file, which is served at `files/SHA256`.")
    size = serializers.IntegerField(help_text="Of the gzip file, in bytes.")


class AdviceTextsSerializer(serializers.Serializer):
    advice = serializers.CharField(allow_blank=True)
    advice_note = serializers.CharField(allow_blank=True)


class AdviceTableSerializer(serializers.Serializer):
    confident = serializers.DictField(
        child=AdviceTextsSerializer(),
        help_text="By class, for a prediction with no flag and a confidence above `threshold`.",
    )
    otherwise = AdviceTextsSerializer()


class OfflineAdviceSerializer(serializers.Serializer):
    threshold = serializers.FloatField()
    default = AdviceTableSerializer()
    places = serializers.DictField(child=AdviceTableSerializer(), help_text="By code, where a soil test changes it.")
    has_all_places = serializers.BooleanField(help_text="If false, `default` applies only where there is no place.")


class PhoneModelSerializer(serializers.Serializer):
    name = serializers.CharField(help_text="As in a prediction's `model`.")
    number = serializers.IntegerField(help_text="It decreases in a rollback.")
    files = PhoneFileSerializer(many=True)
    classes = serializers.ListField(
        child=serializers.CharField(), help_text="Of each output probability. Merged classes have the same code."
    )
    flags = serializers.ListField(child=serializers.CharField(), help_text="Of each output flag.")
    top_class_count = serializers.IntegerField()
    min_confident_probability = serializers.FloatField(help_text="Merged classes that reach it lose `not_sure`.")
    advice = OfflineAdviceSerializer()


class PhoneModelOfferSerializer(serializers.Serializer):
    model = PhoneModelSerializer(allow_null=True, help_text="Null unless the current model can be downloaded.")
    is_preparing = serializers.BooleanField(help_text="There is a current model, whose files are still being written.")
