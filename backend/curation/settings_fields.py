"""Derives a command's options and a form's fields from a dataclass of settings, which thus describes each once."""

from argparse import _ActionsContainer
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils.text import capfirst

from ml.io.errors import InputError

FORM_FIELD_CLASSES: dict[type, type[forms.Field]] = {
    str: forms.CharField,
    int: forms.IntegerField,
    float: forms.FloatField,
    bool: forms.BooleanField,
}


def add_settings_options(parser: _ActionsContainer, settings_class: Any) -> None:
    """Add an option to `parser` for each field of the dataclass `settings_class`."""
    for setting in fields(settings_class):
        option = f"--{setting.name.replace('_', '-')}"
        help_text = setting.metadata["help"]
        if setting.default:
            help_text += f" (default: {setting.default})"
        if setting.default is False:
            parser.add_argument(option, action="store_true", help=help_text)
        else:
            choices = setting.metadata["choices"] or None
            value_type = type(setting.default)
            parser.add_argument(option, type=value_type, choices=choices, default=setting.default, help=help_text)


def build_form_fields(settings_class: Any) -> dict[str, forms.Field]:
    """Return an optional form field for each field of the dataclass `settings_class`, by name."""
    form_fields = {}
    for setting in fields(settings_class):
        field_class = FORM_FIELD_CLASSES[type(setting.default)]
        help_text = f"{capfirst(setting.metadata['help'])}."
        form_field = field_class(required=False, initial=setting.default, help_text=help_text)
        if setting.metadata["choices"]:
            values = dict.fromkeys([setting.default, *setting.metadata["choices"]])
            form_field.widget = forms.Select(choices=[(value, value) for value in values])
        form_fields[setting.name] = form_field
    return form_fields


def build_settings[T](settings_class: type[T], values: Mapping[str, Any]) -> T:
    """Instantiate `settings_class` from parsed options or cleaned form data. An empty value selects the default."""
    names = [setting.name for setting in fields(settings_class)]  # type: ignore[arg-type]
    arguments = {name: values[name] for name in names if values.get(name) not in (None, "")}
    try:
        return settings_class(**arguments)
    except InputError as error:
        raise ValidationError(str(error)) from error
