"""A profile's described horizons in a request."""

import json
from typing import Any

from rest_framework import serializers

from backend.kinds.profile.descriptions import CHOICES, MAX_DESCRIBED_HORIZONS
from mobile_api.serializers.fields import MAX_ATTRIBUTE_BYTES, FiniteFloatField

BOUNDARY_HELP = {key: f"Of the lower boundary: {', '.join(choices)}." for key, choices in CHOICES.items()}


class HorizonListSerializer(serializers.ListSerializer):
    """A JSON array, which a form sends as text. Its error messages are a flat list, as for every other field."""

    def get_value(self, dictionary: Any) -> Any:
        return serializers.Field.get_value(self, dictionary)

    def to_internal_value(self, data: Any) -> list[Any]:
        try:
            horizons = json.loads(data) if isinstance(data, str) else data
        except (ValueError, RecursionError) as error:
            raise serializers.ValidationError(f"This is not valid JSON: {error}.") from error
        if not isinstance(horizons, list) or len(horizons) > MAX_DESCRIBED_HORIZONS:
            raise serializers.ValidationError(
                f'Expected a list of at most {MAX_DESCRIBED_HORIZONS} horizons, such as [{{"top_cm": 0, …}}].'
            )
        return [self._validate_horizon(number, horizon) for number, horizon in enumerate(horizons, start=1)]

    def _validate_horizon(self, number: int, horizon: Any) -> Any:
        if not isinstance(horizon, dict):
            raise serializers.ValidationError(f"Horizon {number}: expected an object, got {type(horizon).__name__}.")
        serializer = DescribedHorizonSerializer(
            data={key: item for key, item in horizon.items() if item not in (None, "")}
        )
        if unknown_keys := sorted(horizon.keys() - serializer.fields.keys()):
            raise serializers.ValidationError(
                f"Horizon {number}: expected any of {', '.join(serializer.fields)}, got {unknown_keys[0]!a}."
            )
        if not serializer.is_valid():
            messages = [f"Horizon {number}, {key}: {_get_first(errors)}" for key, errors in serializer.errors.items()]
            raise serializers.ValidationError(messages)
        return dict(serializer.validated_data)


def _get_first(errors: Any) -> str:
    """Return the first message of a field's errors, which a `DictField` groups by key."""
    return _get_first(next(iter(errors.values()))) if isinstance(errors, dict) else errors[0]


class DescribedHorizonSerializer(serializers.Serializer):
    top_cm = FiniteFloatField()
    bottom_cm = FiniteFloatField(required=False, help_text="Absent if the horizon continues below the pit.")
    designation = serializers.CharField(required=False, help_text="Such as Bt2.")
    label = serializers.CharField(  # type: ignore[assignment]
        required=False, help_text="One of the campaign's horizon classes. By default the designation implies it."
    )
    colour = serializers.CharField(required=False, help_text="Moist, in Munsell notation, such as 10YR 3/2.")
    colour_dry = serializers.CharField(required=False)
    texture = serializers.CharField(required=False)
    structure = serializers.CharField(required=False)
    coarse_fragments_pct = FiniteFloatField(required=False, help_text="By volume.")
    boundary_distinctness = serializers.CharField(required=False, help_text=BOUNDARY_HELP["boundary_distinctness"])
    boundary_topography = serializers.CharField(required=False, help_text=BOUNDARY_HELP["boundary_topography"])
    attributes = serializers.DictField(
        child=serializers.CharField(), required=False, help_text="Anything else, such as roots or mottles."
    )

    class Meta:
        list_serializer_class = HorizonListSerializer

    def validate_attributes(self, attributes: dict[str, str]) -> dict[str, str]:
        for key in attributes:
            serializers.CharField().run_validation(key)  # rejects characters that PostgreSQL cannot store
        byte_count = len(json.dumps(attributes, ensure_ascii=False).encode())
        if byte_count > MAX_ATTRIBUTE_BYTES:
            raise serializers.ValidationError(f"Expected at most {MAX_ATTRIBUTE_BYTES:,} bytes, got {byte_count:,}.")
        return attributes
