import io
from datetime import timedelta
from typing import Any

import segno
from django.core.management.base import CommandParser
from django.utils import timezone

from backend.campaigns import invitations
from backend.campaigns.commands import CampaignCommand
from backend.campaigns.models import Invitation
from backend.curation.cli.arguments import get_member


class Command(CampaignCommand):
    help = "Invite surveyors to the field app. The last line printed is the link."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("slug")
        parser.add_argument(
            "--uses", type=int, default=Invitation().max_uses, help="how many may join (default: %(default)s)"
        )
        parser.add_argument(
            "--days", type=int, choices=range(1, 3651), metavar="N", help="how long it stays open (default: 30)"
        )
        parser.add_argument("--practice", action="store_true", help="exclude whatever they send")
        parser.add_argument(
            "--rejoin",
            metavar="USER",
            help="instead, revoke the tokens of a member who lost a phone, and invite them again",
        )

    def handle(
        self, slug: str, uses: int, days: int | None, practice: bool, rejoin: str | None, **options: Any
    ) -> None:
        campaign = self.get_campaign(slug)
        if rejoin:
            invitation = invitations.create_rejoin_invitation(get_member(campaign, rejoin), None)
        else:
            title = "Practice" if practice else "Surveyors"
            invitation = Invitation(campaign=campaign, title=title, max_uses=uses, is_practice=practice)
            if days:
                invitation.expires_at = timezone.now() + timedelta(days)
            invitation.full_clean()
            invitation.save()
        join_url = invitations.get_invitation_url(invitation)
        qr_code = io.StringIO()
        segno.make_qr(join_url).terminal(qr_code, compact=True)
        self.stdout.write(f"{qr_code.getvalue()}Code: {invitation}\n{join_url}")
