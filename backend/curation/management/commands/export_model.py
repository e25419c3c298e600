from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser

from backend.campaigns.commands import CampaignCommand
from backend.curation.model_packages.exporting import write_package
from backend.kinds import get_modelled_kinds
from ml.io.files import write_atomically


class Command(CampaignCommand):
    help = "Write a model and its card as one zip, for `import_model` and `predict`."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("slug")
        parser.add_argument("kind", choices=get_modelled_kinds())
        parser.add_argument("--out", required=True, type=Path, dest="output_path", metavar="FILE.zip")
        parser.add_argument("--number", type=int, help="the version, such as 3 for leaf-3; the current one by default")
        parser.add_argument(
            "--licence", "--license", default="", help="such as CC-BY-4.0; all rights reserved by default"
        )

    def handle(self, slug: str, kind: str, output_path: Path, number: int | None, licence: str, **options: Any) -> None:
        versions = self.get_campaign(slug).model_versions.filter(kind=kind)
        version = (versions.filter(current__isnull=False) if number is None else versions.filter(number=number)).first()
        if version is None:
            name = f"current {kind} model" if number is None else f"{kind}-{number}"
            raise CommandError(f"{slug} has no {name}. Run `spadework train {slug} {kind}`.")
        try:
            with write_atomically(output_path) as file:
                summary = write_package(version, file, licence)
        except OSError as error:
            raise CommandError(f"{version} cannot be written to {output_path}: {error}") from error
        self.stdout.write(summary)
