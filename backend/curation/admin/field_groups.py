"""Grouping the fields of a form, and showing a field only while it applies."""

import json
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from django import forms

CHECKED = "on"  # the value of a checkbox


class FieldGroup(NamedTuple):
    """An entry of a form's `field_groups`. The fields that no group names come first, without a title."""

    title: str
    field_names: Sequence[str]
    is_collapsible: bool = False


class BoundGroup(NamedTuple):
    title: str
    fields: list[forms.BoundField]
    is_collapsible: bool = False

    @property
    def is_open(self) -> bool:
        """Whether a field has an error, or a value other than its default."""
        return any(
            field.errors or field.value() not in (None, "", False, field.field.initial, str(field.field.initial))
            for field in self.fields
        )


def bind_field_groups(form: forms.BaseForm) -> list[BoundGroup]:
    """Return the non-empty groups of the visible fields of `form`."""
    remaining_fields = {field.name: field for field in form.visible_fields()}
    groups = []
    for title, names, is_collapsible in getattr(form, "field_groups", ()):
        fields = [remaining_fields.pop(name) for name in names if name in remaining_fields]
        groups.append(BoundGroup(title, fields, is_collapsible))
    return [group for group in (BoundGroup("", list(remaining_fields.values())), *groups) if group.fields]


def show_when(form: forms.BaseForm, field_names: Iterable[str], **values_by_field: Iterable[str]) -> None:
    """Show `field_names` only while some field in `values_by_field` has one of its values. See conditions.js."""
    condition = json.dumps({name: list(values) for name, values in values_by_field.items()})
    for name in field_names:
        if name in form.fields:
            form.fields[name].widget.attrs["data-shown-when"] = condition
