from typing import Any

from django.core.exceptions import ValidationError
from django.core.management.base import BaseCommand, CommandError


class ServiceCommand(BaseCommand):
    """A command that reports a service's ValidationError as a message instead of a traceback."""

    requires_system_checks = []
    suppressed_base_arguments = {
        "--force-color",
        "--no-color",
        "--pythonpath",
        "--settings",
        "--traceback",
        "--verbosity",
        "--version",
    }

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            return super().execute(*args, **options)
        except ValidationError as error:
            raise CommandError(format_validation_error(error)) from error


def format_validation_error(error: ValidationError) -> str:
    """Return the error's messages on one line, each prefixed with its field's name if it has one."""
    if not hasattr(error, "error_dict"):
        return " ".join(error.messages)
    field_messages = (f"{field}: {' '.join(messages)}" for field, messages in error.message_dict.items())
    return " ".join(message.removeprefix("__all__: ") for message in field_messages)
