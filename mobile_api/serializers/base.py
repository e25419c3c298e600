"""Base serializers. They have no docstrings, which the OpenAPI schema would repeat for every subclass."""

from copy import copy, deepcopy
from typing import Any, ClassVar

from django.http import QueryDict
from rest_framework import serializers

from mobile_api.serializers.fields import FiniteFloatField

# These bind a child field, so a shallow copy would share its state between requests.
_CONTAINER_FIELD_TYPES = (serializers.BaseSerializer, serializers.ListField, serializers.ManyRelatedField)


class CachedModelSerializer(serializers.ModelSerializer):
    # Introspects the model once for each class, instead of once for each instance. Measured gain in the CPU time of
    # a request: 13.6 to 12.0 ms to read a campaign, 16.1 to 14.8 ms to read an observation, 23.0 to 21.0 ms to submit.
    _fields_by_class: ClassVar[dict[type, dict[str, serializers.Field]]] = {}

    def get_fields(self) -> dict[str, serializers.Field]:
        if type(self) not in self._fields_by_class:
            self._fields_by_class[type(self)] = super().get_fields()
        return {
            name: deepcopy(field) if isinstance(field, _CONTAINER_FIELD_TYPES) else copy(field)
            for name, field in self._fields_by_class[type(self)].items()
        }


class PositionSerializer(serializers.Serializer):
    latitude = FiniteFloatField(required=False, allow_null=True, help_text="WGS 84 degrees. (0, 0) means unknown.")
    longitude = FiniteFloatField(required=False, allow_null=True)

    def validate_empty_values(self, data: Any) -> tuple[bool, Any]:
        """Also reject a repeated scalar form field, of which DRF would silently use the last value."""
        if isinstance(data, QueryDict):
            for name, field in self.fields.items():
                value_count = len(data.getlist(name))
                if value_count > 1 and not isinstance(field, serializers.ListField):
                    message = f"This field was sent more than once: expected 1 value, got {value_count}."
                    raise serializers.ValidationError({name: [message]})
        return super().validate_empty_values(data)
