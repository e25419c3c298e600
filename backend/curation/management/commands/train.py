from argparse import ArgumentTypeError
from typing import Any

from django.core.management.base import CommandError, CommandParser

from backend.campaigns.commands import CampaignCommand
from backend.curation.cli.jobs import wait_for_job
from backend.curation.cli.terminal import format_table
from backend.curation.reports.metrics import build_split_reports
from backend.kinds import get_modelled_kinds
from backend.kinds.registry import get_learner
from backend.learning.scheduling import request_training

MAX_MINUTES = 10**6


class Command(CampaignCommand):
    help = "Train a model on the campaign's labels. Returns once it is evaluated and, if promoted, serving."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("slug")
        parser.add_argument("kind", choices=get_modelled_kinds())
        recipes = "; ".join(f"{name}: {', '.join(get_learner(name).recipes)}" for name in get_modelled_kinds())
        parser.add_argument("--recipe", default="quick", help=recipes)
        parser.add_argument("--full", action="store_const", const="full", dest="recipe", help="short for --recipe full")
        parser.add_argument(
            "--minutes", type=_parse_minutes, help="train a network this long, not for its usual number of steps"
        )
        parser.add_argument("--backbone", default="", help="for leaves: any timm network, such as resnet50")

    def handle(self, slug: str, kind: str, recipe: str, minutes: float | None, **options: Any) -> None:
        campaign = self.get_campaign(slug)
        seconds = None if minutes is None else 60 * minutes
        job = request_training(campaign, kind, recipe=recipe, seconds=seconds, backbone=options["backbone"])
        wait_for_job(job)
        if not hasattr(job, "version"):
            raise CommandError(job.message)
        for report in build_split_reports(job.version):
            self.stdout.write(report.title)
            for table in report.tables.values():
                self.stdout.write(format_table(table))
        if omitted_count := job.version.dataset.omitted_count:
            self.stdout.write(f"Omitted: {omitted_count}, because their group has members in another split.")
        self.stdout.write(job.message)


def _parse_minutes(text: str) -> float:
    minutes = float(text)
    if not 0 < minutes < MAX_MINUTES:
        raise ArgumentTypeError(f"expected a number above 0 and below {MAX_MINUTES:,}, got {text}")
    return minutes
