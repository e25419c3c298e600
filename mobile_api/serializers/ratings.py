"""The ratings of a scan's soil values."""

from django.utils.translation import gettext
from rest_framework import serializers

from backend.places.ratings import Level, SoilValue
from backend.places.report_content import format_level


class RatingSerializer(serializers.Serializer):
    property = serializers.CharField(source="code")
    source = serializers.CharField(source="measurement.source", help_text="`lab` or `model`.")  # type: ignore[assignment]
    name = serializers.SerializerMethodField(help_text="The property in plain words.")
    level = serializers.ChoiceField([level.value for level in Level], allow_null=True)
    text = serializers.SerializerMethodField(help_text='The level in words, such as "probably low".')

    def get_name(self, value: SoilValue) -> str:
        assert value.range
        return gettext(value.range.name)

    def get_text(self, value: SoilValue) -> str:
        return format_level(value)
