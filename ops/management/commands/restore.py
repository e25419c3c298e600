from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser

from backend.core.commands import ServiceCommand
from backend.curation.cli.terminal import show_progress_bar
from ops.backups.restoring import restore_backup


class Command(ServiceCommand):
    help = "Fill an empty installation from a backup of this or an earlier release, while the services run."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, file: Path, **options: Any) -> None:
        try:
            with show_progress_bar() as report_progress:
                message = restore_backup(file, report_progress)
        except OSError as error:
            raise CommandError(f"{error}\nNothing was restored.") from error
        self.stdout.write(message)
