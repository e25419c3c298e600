from argparse import ArgumentTypeError
from typing import Any

from django.contrib.gis.geos import MultiPolygon
from django.core.management.base import CommandError, CommandParser

from backend.campaigns.areas import parse_bounding_box
from backend.campaigns.commands import CampaignCommand
from backend.campaigns.services import create_campaign
from backend.curation.seasons import create_next_season
from backend.kinds import KINDS


class Command(CampaignCommand):
    help = "Start a campaign."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("slug", help="a short name for URLs and commands, such as luzon-2027")
        parser.add_argument("--name", help="the name that people see")
        parser.add_argument(
            "--from", dest="source_slug", metavar="SLUG", help="copy its classes, places, instruments and models"
        )
        for name, kind in KINDS.items():
            help_text = "a list"
            if presets := kind.vocabulary.presets:
                help_text += f", or a preset: {', '.join(presets)} (the first is the default)"
            option = f"--{name}-{kind.vocabulary.noun}"
            parser.add_argument(option, dest=f"{name}_terms", type=_parse_names, metavar="A,B,…", help=help_text)
        parser.add_argument(
            "--area", type=_parse_bounding_box, metavar="W,S,E,N", help="positions outside this box are flagged"
        )
        parser.add_argument("--time-zone", help="assumed for times with no offset, such as Asia/Manila; UTC by default")
        parser.add_argument(
            "--share-label-studio",
            action="store_true",
            help="review in this installation's Label Studio, although other campaigns' experts will see the photos",
        )

    def handle(self, slug: str, **options: Any) -> None:
        vocabularies = {kind: options[f"{kind}_terms"] for kind in KINDS}
        fields = {name: options[name] for name in ("name", "area", "time_zone") if options[name]}
        fields["shares_label_studio"] = options["share_label_studio"]
        if not options["source_slug"]:
            campaign = create_campaign(slug, vocabularies, **fields)
        elif any(vocabularies.values()):
            raise CommandError(
                "--from copies the classes, so it cannot be combined with a list of them. Add others in the admin."
            )
        else:
            campaign = create_next_season(self.get_campaign(options["source_slug"]), slug, **fields)
        self.stdout.write(f"Created the campaign {slug}.")
        for name, kind in KINDS.items():
            if codes := campaign.get_vocabulary(name):
                self.stdout.write(f"Its {name} {kind.vocabulary.noun}: {', '.join(codes)}.")
        if not campaign.shares_label_studio:
            self.stdout.write(
                "It sends no review tasks yet. In this installation's Label Studio, the experts and curators of all "
                "campaigns can see and delete each other's tasks. To allow that, run "
                f"`spadework share_label_studio {slug}`. Or give it a separate Label Studio in the admin."
            )


def _parse_names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _parse_bounding_box(text: str) -> MultiPolygon:
    try:
        return parse_bounding_box(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None
