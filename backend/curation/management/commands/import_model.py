from argparse import ArgumentTypeError
from pathlib import Path
from typing import Any

from django.core.files import File
from django.core.management.base import CommandError, CommandParser

from backend.campaigns.commands import CampaignCommand
from backend.curation.cli.jobs import wait_for_job
from backend.curation.model_packages.requests import parse_mapping_entry, request_model_import
from backend.jobs.models import Job


class Command(CampaignCommand):
    help = "Check a package from `export_model`, and add its model to a campaign."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("slug")
        parser.add_argument("path", type=Path, metavar="FILE.zip")
        parser.add_argument(
            "--map",
            type=_parse_map_option,
            action="append",
            default=[],
            dest="mapping",
            metavar="OLD=NEW",
            help="predict the campaign's class or property NEW in place of the package's OLD; repeatable",
        )

    def handle(self, slug: str, path: Path, mapping: list[tuple[str, str]], **options: Any) -> None:
        campaign = self.get_campaign(slug)
        if not path.is_file():
            raise CommandError(f"{path} is not a file.")
        with path.open("rb") as file:
            job = request_model_import(campaign, File(file), dict(mapping))
        wait_for_job(job)
        if job.status == Job.Status.FAILED:
            raise CommandError(job.message)
        self.stdout.write(job.message)


def _parse_map_option(text: str) -> tuple[str, str]:
    try:
        return parse_mapping_entry(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from error
