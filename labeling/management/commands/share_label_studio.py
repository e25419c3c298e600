from typing import Any

from django.core.management.base import CommandParser

from backend.campaigns.commands import CampaignCommand
from labeling import sharing


class Command(CampaignCommand):
    help = (
        "Let a campaign review in a Label Studio that other campaigns use: the one that it has named, or else the "
        "installation's. The experts and curators of all those campaigns can see and delete each other's tasks."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("slug")
        parser.add_argument("--stop", action="store_true", help="end the sharing, and withdraw the open tasks")

    def handle(self, slug: str, stop: bool, **options: Any) -> None:
        campaign = self.get_campaign(slug)
        if stop:
            sharing.stop_sharing(campaign)
            self.stdout.write(f"{slug} shares no Label Studio. Its experts keep their accounts there.")
        else:
            sharing.allow_sharing(campaign)
            self.stdout.write(f"{slug} may share Label Studio. Its invitations are under Review, Experts' accounts.")
