from typing import Any

from django.core.management.base import CommandParser

from backend.campaigns.commands import CampaignCommand
from backend.campaigns.services import revoke_tokens
from backend.curation.cli.arguments import get_member


class Command(CampaignCommand):
    help = "Revoke all of a member's API tokens, as for a lost phone. add_member issues a new one."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("slug")
        parser.add_argument("user")

    def handle(self, slug: str, user: str, **options: Any) -> None:
        member = get_member(self.get_campaign(slug), user)
        revoked_count = revoke_tokens(member.tokens.all())
        self.stdout.write(f"Tokens revoked: {revoked_count}.")
