from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser

from backend.campaigns.commands import CampaignCommand
from backend.curation.cli.imports import add_import_options, get_import_options, run_import_command
from backend.curation.imports.requests import LAB_SHEET, ImportRequest
from backend.labels.models import LabBatch
from backend.spectra import lab
from backend.spectra.lab_preview import find_batch


class Command(CampaignCommand):
    help = "Record a lab's sheet of results, as CSV or xlsx; or withdraw or reinstate a recorded batch."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("slug")
        parser.add_argument("path", type=Path, nargs="?")
        add_import_options(parser)
        parser.add_argument("--crs", help="of the columns x and y, such as EPSG:32633")
        parser.add_argument("--name", help="of the batch; the file's by default")
        parser.add_argument("--replaces", default="", metavar="BATCH", help="name or ID of the batch to supersede")
        parser.add_argument("--withdraw", metavar="BATCH", help="name or ID of a batch to take out of force")
        parser.add_argument("--reinstate", metavar="BATCH", help="name or ID of a batch to put back in force")

    def handle(self, slug: str, path: Path | None, withdraw: str | None, reinstate: str | None, **options: Any) -> None:
        if sum(bool(argument) for argument in (path, withdraw, reinstate)) != 1:
            raise CommandError("Expected exactly one of: a sheet's path, --withdraw, --reinstate.")
        if not path and any(options[name] for name in ("preview", "name", "replaces", "columns", "encoding", "crs")):
            raise CommandError("--preview, --name, --replaces, --column, --encoding and --crs require a sheet's path.")
        campaign = self.get_campaign(slug)
        if path:
            request = ImportRequest(
                campaign, LAB_SHEET, path, get_import_options(options), is_preview=options["preview"]
            )
            run_import_command(self, request)
        elif withdraw:
            candidates = campaign.lab_batches.filter(state=LabBatch.State.IN_FORCE)
            batch = find_batch(candidates, withdraw, "in force")
            for predecessor in lab.withdraw_batch(batch):
                self.stdout.write(f"Reinstated the batch {predecessor.reference}.")
            self.stdout.write(f"Withdrew the batch {batch.reference}.")
        elif reinstate:
            candidates = campaign.lab_batches.exclude(state=LabBatch.State.IN_FORCE)
            batch = find_batch(candidates, reinstate, "out of force")
            lab.reinstate_batch(batch)
            self.stdout.write(f"Reinstated the batch {batch.reference}.")
