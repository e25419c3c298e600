"""Serialization of nested dataclasses and arrays to JSON and safetensors.

Stored class and field names come from an explicit table, so that renaming a class or a field does not change a file.
"""

from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

Arrays = dict[str, np.ndarray]

_ARRAY_KEY = "$array"
_CLASS_KEY = "$class"


class StoredClass:
    """The stored names of one dataclass: `StoredClass(Class, "StoredName", field_name="stored_field_name", ...)`."""

    def __init__(self, cls: type, stored_name: str, /, **stored_field_names: str) -> None:
        self.cls = cls
        self.stored_name = stored_name
        self.stored_field_names = stored_field_names

    def get_stored_fields(self, instance: Any) -> dict[str, Any]:
        """Return the fields of `instance` by stored name. Raise TypeError unless the table lists exactly its fields."""
        field_names = {field.name for field in fields(instance)}
        if field_names != self.stored_field_names.keys():
            raise TypeError(
                f"{self.cls.__name__}: expected stored names for the fields {sorted(field_names)}, "
                f"got them for {sorted(self.stored_field_names)}"
            )
        return {stored_name: getattr(instance, name) for name, stored_name in self.stored_field_names.items()}

    def build_instance(self, stored_fields: dict[str, Any]) -> Any:
        """Return an instance from its fields by stored name. A field that the file lacks takes its default."""
        field_names = {stored_name: name for name, stored_name in self.stored_field_names.items()}
        return self.cls(**{field_names[stored_name]: value for stored_name, value in stored_fields.items()})


def serialize(root: Any, stored_classes: Sequence[StoredClass]) -> tuple[Any, Arrays]:
    """Return `root` as a JSON document, and the arrays that the document refers to by name.

    Raises:
        TypeError: A dataclass in `root`, or one of its fields, is missing from `stored_classes`.
    """
    entries_by_class = {entry.cls: entry for entry in stored_classes}
    arrays: Arrays = {}

    def encode_value(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            array_name = str(len(arrays))
            arrays[array_name] = np.ascontiguousarray(value)
            return {_ARRAY_KEY: array_name}
        if is_dataclass(value):
            entry = entries_by_class.get(type(value))
            if entry is None:
                raise TypeError(f"stored_classes: expected an entry for {type(value).__name__}, got none")
            return {_CLASS_KEY: entry.stored_name, **encode_value(entry.get_stored_fields(value))}
        if isinstance(value, dict):
            return {key: encode_value(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [encode_value(item) for item in value]
        return value.item() if isinstance(value, np.generic) else value

    return encode_value(root), arrays


def deserialize(document: Any, arrays: Arrays, stored_classes: Sequence[StoredClass]) -> Any:
    """Rebuild the value for which `serialize` returned `document` and `arrays`. Tuples come back as lists."""
    entries_by_name = {entry.stored_name: entry for entry in stored_classes}

    def decode_value(value: Any) -> Any:
        if isinstance(value, list):
            return [decode_value(item) for item in value]
        if not isinstance(value, dict):
            return value
        if _ARRAY_KEY in value:
            return arrays[value[_ARRAY_KEY]]
        items = {key: decode_value(item) for key, item in value.items() if key != _CLASS_KEY}
        if _CLASS_KEY in value:
            return entries_by_name[value[_CLASS_KEY]].build_instance(items)
        return items

    return decode_value(document)
