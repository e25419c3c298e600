"""A reference photo. Every member gets it, so it has nothing that identifies its observation, sender or place."""

from rest_framework import serializers


class ReferencePhotoSerializer(serializers.Serializer):
    id = serializers.UUIDField(source="uuid", help_text="The image is at `reference-photos/ID.jpg`.")
    code = serializers.CharField(source="class_code", help_text="Of the leaf class that it shows.")
