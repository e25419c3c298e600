from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser

from backend.campaigns.commands import CampaignCommand
from backend.campaigns.models import Campaign
from backend.curation.cli.imports import (
    add_import_options,
    convert_input_errors,
    get_import_options,
    run_import_command,
)
from backend.curation.cli.terminal import show_progress_bar
from backend.curation.imports.records import LATEST, find_import
from backend.curation.imports.requests import ImportRequest
from backend.curation.imports.withdrawal import withdraw_import
from backend.kinds import KINDS
from backend.kinds.spectrum.labels import NOT_SOIL, SOIL
from backend.observations.models import SoilState
from ml.spectra.readers.units import AXES, QUANTITIES


class Command(CampaignCommand):
    help = "Import labelled or unlabelled data: a directory, a zip of a directory, a table or an annotation file."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("slug")
        parser.add_argument("kind", choices=list(KINDS))
        parser.add_argument("path", type=Path, nargs="?")
        add_import_options(parser)
        parser.add_argument("--name", help="of the import; the file's by default")
        parser.add_argument(
            "--replaces",
            nargs="?",
            const=LATEST,
            metavar="IMPORT",
            help="name or ID of the import that this corrects; by default the last one with this name",
        )
        parser.add_argument("--withdraw", metavar="IMPORT", help="name or ID of an import to undo")
        parser.add_argument("--add-classes", action="store_true", help="add unknown classes to the vocabulary")
        parser.add_argument("--crs", help="of a table's x and y, such as EPSG:32633")
        site_options = parser.add_argument_group("for sites")
        site_options.add_argument(
            "--target", metavar="COLUMN", help="the column that names the soil, if it is not obvious"
        )
        spectrum_options = parser.add_argument_group("for spectra")
        spectrum_options.add_argument(
            "--axis-unit", choices=list(AXES), default="", help="if the file does not specify it"
        )
        spectrum_options.add_argument(
            "--quantity", choices=list(QUANTITIES), default="", help="if the file does not specify it"
        )
        spectrum_options.add_argument("--instrument", metavar="CODE", help="for rows that name none")
        spectrum_options.add_argument("--soil-state", choices=SoilState.values, help="for rows that name none")
        spectrum_options.add_argument(
            "--label", choices=[SOIL, NOT_SOIL], help="label every row, to train the soil classifier"
        )
        spectrum_options.add_argument(
            "--prefix", default="", help="goes before each sample code, to keep it apart from the campaign's"
        )
        spectrum_options.add_argument(
            "--split", choices=["kennard-stone", "grouped"], help="set 30%% aside as a test split"
        )

    def handle(self, slug: str, kind: str, path: Path | None, withdraw: str | None, **options: Any) -> None:
        if bool(path) == bool(withdraw):
            raise CommandError("Expected exactly one of: a path, --withdraw.")
        campaign = self.get_campaign(slug)
        if path:
            self.import_path(campaign, kind, path, options)
        elif options["preview"]:
            raise CommandError("--preview requires a path.")
        elif withdraw:
            with convert_input_errors(), show_progress_bar() as update_progress:
                record = find_import(campaign.imports.filter(kind=kind), withdraw, "withdraw")
                self.stdout.write(withdraw_import(record, lambda fraction: update_progress(fraction, "Withdrawing")))

    def import_path(self, campaign: Campaign, kind: str, path: Path, options: dict[str, Any]) -> None:
        if instrument := campaign.instruments.filter(code__iexact=options["instrument"] or "").first():
            options["axis_unit"] = options["axis_unit"] or instrument.axis_unit
            options["quantity"] = options["quantity"] or instrument.quantity
        request = ImportRequest(
            campaign,
            kind,
            path,
            get_import_options(options),
            add_classes=options["add_classes"],
            is_preview=options["preview"],
        )
        run_import_command(self, request)
