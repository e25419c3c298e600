"""What the commands that import share: their options, and printing the result."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, cast

from django.core.management.base import BaseCommand, CommandError, CommandParser

from backend.curation.cli.arguments import add_column_option
from backend.curation.cli.terminal import show_progress_bar
from backend.curation.imports.pipeline import run_import
from backend.curation.imports.requests import ImportRequest, format_source
from backend.kinds.imports.items import ImportOptions
from ml.io.errors import ColumnQuestionError, InputError


def add_import_options(parser: CommandParser) -> None:
    parser.add_argument("--preview", action="store_true", help="report how the input would be read, and store nothing")
    add_column_option(parser)
    parser.add_argument("--encoding", help="of a text file, such as GBK or Windows-1252; detected by default")


def get_import_options(arguments: Mapping[str, Any]) -> ImportOptions:
    """Return those of a command's parsed `arguments` that are import options and are set."""
    options = {name: arguments[name] for name in ImportOptions.__annotations__ if arguments.get(name)}
    return cast(ImportOptions, options | {"columns": dict(arguments["columns"])})


@contextmanager
def convert_input_errors(outcome: str = "") -> Iterator[None]:
    """Raise an InputError as a CommandError, with the option that resolves it and the sentence `outcome`."""
    try:
        yield
    except InputError as error:
        raise CommandError(" ".join(filter(None, [str(error), _format_hint(error), outcome]))) from error


def _format_hint(error: InputError) -> str:
    if isinstance(error, ColumnQuestionError) and error.role:
        return f'Name the column with --column "HEADING={error.role}".'
    return f"See --{error.option}." if error.option else ""


def run_import_command(command: BaseCommand, request: ImportRequest) -> None:
    """Run `request`, and print the account of its source and its summary. Problems go to stderr."""
    activity = "Checking" if request.is_preview else "Importing"
    with convert_input_errors("Nothing was imported."), show_progress_bar() as update_progress:
        request = replace(request, progress=lambda fraction: update_progress(fraction, activity))
        summary = run_import(request)
    for line in summary.problems:
        command.stderr.write(line)
    for line in format_source(request.source):
        command.stdout.write(line)
    if summary.error:
        raise CommandError(summary.error)
    for line in summary.lines:
        command.stdout.write(line)
    if request.is_preview:
        command.stdout.write("This is a preview. Nothing was recorded.")
