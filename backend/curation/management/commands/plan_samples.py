from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser
from django.utils import timezone

from backend.curation.cli.mapping import MappingCommand
from backend.soilmaps import services


class Command(MappingCommand):
    help = "Choose where to sample next, so that new and existing points together cover the covariates."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--count", type=int, default=50, help="how many new points (default: 50)")
        parser.add_argument(
            "--scenes", metavar="DIR", help="Sentinel-2 GeoTIFFs, in a directory or zip; only bare soil is sampled"
        )
        parser.add_argument("--allowed", metavar="F", help="polygons within which the points must lie")
        parser.add_argument("--points", metavar="F", help="a table of existing points, besides the campaign's")

    def handle(self, slug: str, name: str, count: int, out: Path, **options: Any) -> None:
        campaign = self.get_campaign(slug)
        self.check_points(campaign, options)
        if options["preview"]:
            return
        name = name or f"Plan of {timezone.localdate()}"
        with self.prepare_run(campaign, services.PLAN_LAYER_ROLES, options, out) as layers:
            plan = services.request_plan(campaign, None, name, layers, count)
            self.collect_results(plan, out)
