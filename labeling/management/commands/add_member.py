from typing import Any

from django.core.management.base import CommandError, CommandParser
from django.db import transaction

from backend.campaigns import collect, services
from backend.campaigns.commands import CampaignCommand
from backend.campaigns.models import ACTIVE_ROLES, Member
from backend.campaigns.permissions import Action, has_permission
from labeling import sharing
from labeling.label_studio import accounts
from labeling.models import ReviewAccount


class Command(CampaignCommand):
    help = "Add a person to a campaign, or change their role. The last line printed is a new API token."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("slug")
        parser.add_argument("user", help="a user name or an e-mail address; the user is created if new")
        parser.add_argument("--role", required=True, choices=[role.value for role in ACTIVE_ROLES])
        parser.add_argument("--email", default="", help="the address from which an expert's sign-up address is derived")
        parser.add_argument(
            "--link-account",
            default="",
            type=str.lower,
            metavar="ADDRESS",
            help="an existing Label Studio account, which the expert has confirmed to be theirs",
        )

    @transaction.atomic
    def handle(self, slug: str, user: str, role: str, email: str, link_account: str, **options: Any) -> None:
        campaign = self.get_campaign(slug)
        previous_role = campaign.members.filter(user__username=user).values_list("role", flat=True).first()
        member = services.add_member(campaign, user, role, email)
        if previous_role in (None, role):
            lines = [f"{user} is now {role} in {slug}."]
        else:
            lines = [f"{user} was {previous_role}, and is now {role} in {slug}."]
        if password := services.issue_missing_password(member.user):
            lines.append(f"Password for the admin: {password}")
        if has_permission(member, Action.REVIEW):
            lines.append(_set_up_review(member, link_account))
        elif link_account:
            raise CommandError(f"--link-account: expected the role expert or curator, got {role}.")
        token = services.issue_token(member)
        if has_permission(member, Action.SUBMIT):
            lines.append(f"Server for ODK Collect: {collect.get_server_url(token)}")
        self.stdout.write("\n".join([*lines, "API token:", token]))


def _set_up_review(member: Member, existing_address: str) -> str:
    """Invite the member or link their account at `existing_address`, and return the text to print."""
    from labeling.label_studio.client import CLIENT_ERRORS, describe_error
    from labeling.label_studio.servers import identify_server

    campaign = member.campaign
    try:
        if sharing.can_send_tasks(campaign):
            server_id = identify_server(campaign)
            if sharing.can_send_tasks(campaign):  # identify_server may have found that the server is shared
                return _set_up_account(member, server_id, existing_address)
        error_message = sharing.describe_sharing_request(campaign)
    except CLIENT_ERRORS as error:
        error_message = describe_error(error)
    if existing_address:
        raise CommandError(f"{existing_address} cannot be linked. {error_message}")
    return f"{error_message} The invitation will be under Review, Experts' accounts in the admin."


def _set_up_account(member: Member, server_id: str, existing_address: str) -> str:
    from labeling.label_studio.client import get_client

    client = get_client(member.campaign)
    addresses = client.fetch_account_addresses()
    accounts.invite_reviewers(member.campaign, server_id)
    if existing_address:
        if existing_address not in addresses.values():
            raise CommandError(f"--link-account: Label Studio has no account {existing_address}.")
        accounts.confirm_account(member.review_accounts.get(server_id=server_id), existing_address)
    accounts.link_accounts(member.campaign, server_id, addresses, client.get_token_owner_id(server_id))

    account = member.review_accounts.get(server_id=server_id)
    text = accounts.describe_account(account, client.fetch_invite_url())
    if account.state == ReviewAccount.State.INVITED:
        text += "\nGive that address to nobody else. If they already have an account there, use --link-account."
    return text
