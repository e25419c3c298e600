"""Custom serializer fields."""

import json
import math
import reprlib
from contextlib import suppress
from datetime import datetime
from typing import Any

from django.core.files.base import ContentFile
from django.utils.dateparse import parse_datetime
from django.utils.translation import gettext
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from ml.contract import Json

MAX_ATTRIBUTE_BYTES = 16_000


class RepeatedField(serializers.ListField):
    """A list whose error messages are a flat list, as for every other field, and not a dictionary by index."""

    def run_child_validation(self, data: Any) -> list[Any]:
        return [self.child.run_validation(item) for item in data]


class FiniteFloatField(serializers.FloatField):
    def to_internal_value(self, data: Any) -> float:
        number = super().to_internal_value(data)
        if not math.isfinite(number):
            self.fail("invalid")
        return number


class UuidStringField(serializers.UUIDField):
    """A UUID as its canonical string, for values that are stored in JSON."""

    def to_internal_value(self, data: Any) -> Any:
        return str(super().to_internal_value(data))


@extend_schema_field(OpenApiTypes.DATETIME)
class LocalDateTimeField(serializers.Field):
    """An ISO 8601 time that keeps its UTC offset, or its lack of one. `DateTimeField` would convert it to UTC."""

    def to_internal_value(self, data: Any) -> str:
        try:
            time = parse_datetime(data)
        except TypeError, ValueError:
            time = None
        if time is None:
            raise serializers.ValidationError(
                f"Expected ISO 8601, such as 2026-07-31T06:00:00+08:00, got {reprlib.repr(data)}."
            )
        return time.isoformat()

    def to_representation(self, value: datetime) -> str:
        return value.isoformat()


@extend_schema_field(OpenApiTypes.ANY)
class TapeMarksField(serializers.Field):
    """Two marks of a tape, as `[[height fraction, cm], [height fraction, cm]]`. A form sends them as JSON text."""

    def to_internal_value(self, data: Any) -> list[list[float]]:
        with suppress(OverflowError, RecursionError, TypeError, ValueError):
            match json.loads(data) if isinstance(data, str) else data:
                case [[_, _], [_, _]] as marks:
                    return [[float(number) for number in mark] for mark in marks]
        raise serializers.ValidationError(
            "Expected two marks as [[fraction of the height, cm], …], such as [[0.1, 0], [0.9, 100]], "
            f"got {reprlib.repr(data)}."
        )


@extend_schema_field(OpenApiTypes.STR)
class AttributesField(serializers.Field):
    """A JSON object of scalars or lists of scalars, sent as the text of one form field."""

    def to_internal_value(self, data: Any) -> Json:
        if not isinstance(data, str):
            raise serializers.ValidationError(f"Expected JSON as text, got {type(data).__name__}.")
        byte_count = len(data.encode())
        if byte_count > MAX_ATTRIBUTE_BYTES:
            raise serializers.ValidationError(f"Expected at most {MAX_ATTRIBUTE_BYTES:,} bytes, got {byte_count:,}.")
        try:
            attributes = json.loads(data or "{}")
            # This raises for NaN and for lone surrogates, which PostgreSQL cannot store.
            json.dumps(attributes, ensure_ascii=False, allow_nan=False).encode()
        except (ValueError, RecursionError) as error:
            raise serializers.ValidationError(f"This is not valid JSON: {error}.") from error
        if not isinstance(attributes, dict):
            raise serializers.ValidationError(
                f'Expected a JSON object, such as {{"variety": "IR64"}}, got {reprlib.repr(data)}.'
            )
        for key, answer in attributes.items():
            values = answer if isinstance(answer, list) else [answer]
            if not all(_is_storable_scalar(value) for value in [key, *values]):
                raise serializers.ValidationError(
                    f"{key!r}: expected text, a number, true, false or a list of those, got {reprlib.repr(answer)}."
                )
        return attributes


def _is_storable_scalar(value: Any) -> bool:
    """Return False for a container, and for text with a NUL character, which PostgreSQL cannot store."""
    if isinstance(value, str):
        return "\0" not in value
    return not isinstance(value, list | dict)


@extend_schema_field(OpenApiTypes.OBJECT)
class AttributesObjectField(AttributesField):
    """The attributes as an object in a JSON body."""

    def to_internal_value(self, data: Any) -> Json:
        return super().to_internal_value(json.dumps(data))


@extend_schema_field(OpenApiTypes.OBJECT)
class SpectrumField(serializers.Field):
    """A spectrum as JSON arrays. It is converted to a file, and then stored and read like any other."""

    def to_internal_value(self, data: Any) -> list[ContentFile]:
        if not isinstance(data, dict):
            raise serializers.ValidationError(
                f'Expected an object, such as {{"wavelengths_nm": […], "reflectance": […]}}, got {type(data).__name__}.'
            )
        return [ContentFile(json.dumps(data, sort_keys=True).encode(), "scan.json")]


class TranslatedField(serializers.CharField):
    def to_representation(self, value: str) -> str:
        return translate_text(value)


def translate_text(text: str) -> str:
    """Translate `text` into the active language. `gettext("")` would return the catalogue's header."""
    return gettext(text) if text else ""
