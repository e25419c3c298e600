from typing import Any

from django.core.management.base import CommandParser

from backend.campaigns.commands import CampaignCommand
from backend.curation.cli.arguments import get_member
from backend.spectra.instruments import record_instrument
from ml.spectra.readers.units import AXES, QUANTITIES


class Command(CampaignCommand):
    help = "Register a spectrometer, or update the given fields of a registered spectrometer."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("slug")
        parser.add_argument("code", help="what its scans send as `instrument`")
        parser.add_argument("--range", nargs=2, type=float, metavar=("FROM", "TO"), help="in nm, such as 1750 2150")
        parser.add_argument("--axis-unit", choices=list(AXES), help="for files that do not specify it")
        parser.add_argument("--quantity", choices=list(QUANTITIES), help="for files that do not specify it")
        parser.add_argument("--holder", metavar="USER", help="a member whose scans of a standard count for it")
        parser.add_argument(
            "--reference", action="store_const", const=True, dest="is_reference", help="its standards are the benchmark"
        )

    def handle(self, slug: str, code: str, **options: Any) -> None:
        campaign = self.get_campaign(slug)
        fields = {name: options[name] for name in ("axis_unit", "quantity", "is_reference") if options[name]}
        if options["range"]:
            fields["from_nm"], fields["to_nm"] = options["range"]
        if options["holder"]:
            fields["holder"] = get_member(campaign, options["holder"]).user
        instrument = record_instrument(campaign, code, fields)
        self.stdout.write(f"Registered {instrument}.")
